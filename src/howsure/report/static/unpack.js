"use strict";
// The data lie in the page as text, and are unpacked only when asked for.

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function blobOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Blob([bytes]);
}

function inflated(base64) {
  return new Response(blobOf(base64).stream().pipeThrough(new DecompressionStream("deflate")));
}

// Planes of (height, width) levels, two to a byte. Gives a function from a plane's number to it.
async function planesOf(base64, [height, width]) {
  const bytes = new Uint8Array(await inflated(base64).arrayBuffer());
  return (plane) => ({
    height,
    width,
    at(x, y) {
      if (x < 0 || y < 0 || x >= width || y >= height) return 0;
      const i = (plane * height + y) * width + x;
      return i % 2 ? bytes[(i - 1) / 2] & 15 : bytes[i / 2] >> 4;
    },
  });
}
