// A patient's page opens in a frame that runs no script.

if (byId("patient")) {
  const dialog = byId("patient");
  const frame = dialog.querySelector("iframe");
  const unpacked = {};

  for (const button of all("[data-opens]:not([data-opens=viewer])")) {
    button.addEventListener("click", async () => {
      const { opens, index } = button.dataset;
      unpacked[opens] ??= inflated(byId(`pages-${opens}`).textContent).json();
      const { chart, pages } = await unpacked[opens];
      frame.srcdoc = pages[index].join(chart);
      dialog.showModal();
    });
  }
  byId("print-patient").addEventListener("click", () => frame.contentWindow.print());
  byId("close-patient").addEventListener("click", () => dialog.close());
}
