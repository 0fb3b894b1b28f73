// A heading sorts its table, and again reverses it. Empty cells stay last.

const collator = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const rows = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, text: cell.textContent, key: cell.dataset.key };
  });
  rows.sort(
    (a, b) =>
      !a.text - !b.text || sign * (a.key && b.key ? a.key - b.key : collator.compare(a.text, b.text)),
  );
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  body.replaceChildren(...rows.map(({ row }) => row));
}

for (const heading of all("th")) heading.addEventListener("click", () => sortBy(heading));
