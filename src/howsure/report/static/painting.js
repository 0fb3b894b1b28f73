// Drawing a slice. Places are in the scan's voxels, and a view is the part of them that is shown.

const PREDICTED = 1;
const TRUE = 2;

// A map as a picture with a pixel for each value. `colours` has [r, g, b] for each level above 0.
function tinted(map, colours) {
  const picture = new ImageData(map.width, map.height);
  for (let y = 0, i = 0; y < map.height; y++) {
    for (let x = 0; x < map.width; x++, i += 4) {
      const level = map.at(x, y);
      if (!level) continue;
      picture.data.set(colours[level - 1], i);
      picture.data[i + 3] = 255;
    }
  }
  const canvas = new OffscreenCanvas(map.width, map.height);
  canvas.getContext("2d").putImageData(picture, 0, 0);
  return canvas;
}

// The voxels' edges around one bit of a mask, each as [x, y, x, y].
function edgesOf(mask, bit) {
  const edges = [];
  for (let y = 0; y <= mask.height; y++) {
    for (let x = 0; x <= mask.width; x++) {
      const inside = mask.at(x, y) & bit;
      if (inside !== (mask.at(x - 1, y) & bit)) edges.push([x, y, x, y + 1]);
      if (inside !== (mask.at(x, y - 1) & bit)) edges.push([x, y, x + 1, y]);
    }
  }
  return edges;
}

// A view around the edges with the whole one's proportions, so that the panels keep their size.
function viewAround(edges, whole) {
  if (!edges.length) return whole;
  const range = (axis) =>
    edges.reduce(
      ([low, high], edge) => [Math.min(low, edge[axis]), Math.max(high, edge[axis + 2])],
      [Infinity, 0],
    );
  const [[left, right], [top, bottom]] = [range(0), range(1)];
  const filled = Math.max((right - left) / whole.width, (bottom - top) / whole.height);
  const share = Math.min(1, Math.max(0.25, 1.25 * filled));
  const [width, height] = [share * whole.width, share * whole.height];
  const start = (middle, side, most) => Math.max(0, Math.min(middle - side / 2, most - side));
  return {
    x: start((left + right) / 2, width, whole.width),
    y: start((top + bottom) / 2, height, whole.height),
    width,
    height,
  };
}

// `aspect` is the view's height over its width in millimetres, and `block` a map's pixel, (y, x).
function paint(canvas, { view, aspect, scan, map, block, opacity, lines }) {
  const density = Math.max(2, devicePixelRatio);
  canvas.width = Math.round((canvas.parentNode.clientWidth || 300) * density);
  canvas.height = Math.round(canvas.width * aspect);
  const pen = canvas.getContext("2d");
  const [across, down] = [canvas.width / view.width, canvas.height / view.height];
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.setTransform(across, 0, 0, down, -view.x * across, -view.y * down);
  pen.globalAlpha = map ? 0.9 - 0.3 * opacity : 0.9; // dimmed, so that maps and lines stand out
  pen.drawImage(scan, 0, 0);
  if (map) {
    pen.globalAlpha = opacity;
    pen.imageSmoothingEnabled = false;
    pen.drawImage(map, 0, 0, map.width * block[1], map.height * block[0]);
  }
  pen.globalAlpha = 1;
  pen.lineCap = "square";
  for (const { edges, colour, width } of lines) {
    pen.setTransform(across, 0, 0, down, -view.x * across, -view.y * down);
    pen.beginPath();
    for (const [x, y, toX, toY] of edges) {
      pen.moveTo(x, y);
      pen.lineTo(toX, toY);
    }
    pen.resetTransform();
    pen.strokeStyle = colour;
    pen.lineWidth = width * density;
    pen.stroke();
  }
}
