// Choosing among figures of one kind, and copying the methods.

document.documentElement.classList.add("scripted");

for (const select of all("select.variants")) {
  const pictures = all("img", select.closest("figure"));
  const show = () =>
    pictures.forEach((picture, i) => picture.classList.toggle("other", i !== select.selectedIndex));
  select.addEventListener("change", show);
  show();
}

byId("copy").addEventListener("click", async ({ target }) => {
  const text = byId("methods-text");
  getSelection().selectAllChildren(text);
  try {
    await navigator.clipboard.writeText(text.innerText);
    target.textContent = "Copied";
  } catch {
    target.textContent = "Selected: press Ctrl+C";
  }
});
