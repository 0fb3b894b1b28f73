// The viewer. Its state is that of its controls, and `draw` shows whatever they say. The controls
// have `autocomplete="off"`, since a browser restores their values on Back without any event.

if (byId("viewer")) {
  const viewer = byId("viewer");
  const [subjects, regions, measures, slider] = ["subject", "region", "measure", "slice"].map(byId);
  const cases = all("#cases label");
  const panels = all(".panel", viewer);
  const style = getComputedStyle(viewer);
  const colours = all("#steps i").map(({ dataset }) =>
    dataset.colour.match(/\w\w/g).map((pair) => parseInt(pair, 16)),
  );
  let subject; // only the open one is parsed, and only its slice in view is unpacked
  let unpacked;
  let inView;
  let pointer; // the last pointer event over a panel, while it is there
  let requests = 0;

  function open(index) {
    subjects.selectedIndex = (index + subjects.length) % subjects.length;
    subject = JSON.parse(byId(`subject-${subjects.selectedIndex}`).textContent);
    for (const option of regions.options) {
      option.text = `${option.dataset.name} (${subject.verdicts[option.index][0]})`;
    }
    regions.selectedIndex = subject.start.region;
    slider.max = subject.slices.length - 1;
    slider.value = subject.start.slice;
    draw();
  }

  async function unpack(slice, backdrop) {
    const { shape, block } = subject;
    const [scan, masks, maps] = await Promise.all([
      createImageBitmap(blobOf(slice[backdrop])),
      planesOf(slice.contours, shape),
      planesOf(slice.maps, [0, 1].map((axis) => Math.ceil(shape[axis] / block[axis]))),
    ]);
    return { scan, masks, maps };
  }

  async function draw() {
    const request = ++requests;
    viewer.setAttribute("aria-busy", "true");
    const [region, measure] = [regions.selectedIndex, measures.selectedIndex];
    const slice = subject.slices[slider.value];
    const [backdrop, modality] = subject.backdrops[region];
    if (unpacked?.slice !== slice || unpacked.backdrop !== backdrop) {
      unpacked = { slice, backdrop, parts: unpack(slice, backdrop) };
    }
    const { scan, masks, maps } = await unpacked.parts;
    if (request !== requests) return;

    const [height, width] = subject.shape;
    const [predicted, truth] = [PREDICTED, TRUE].map((bit) => edgesOf(masks(region), bit));
    const whole = { x: 0, y: 0, width, height };
    const view = byId("zoom").checked ? viewAround([...predicted, ...truth], whole) : whole;
    const scene = {
      view,
      scan,
      aspect: (height * subject.spacing[0]) / (width * subject.spacing[1]),
      block: subject.block,
      opacity: byId("opacity").value / 100,
    };
    const lines = (weight) => [
      { edges: predicted, colour: "#0009", width: 2 * weight }, // so that it shows on white
      { edges: truth, colour: style.getPropertyValue("--true"), width: 1.5 * weight },
      { edges: predicted, colour: style.getPropertyValue("--predicted"), width: weight },
    ];

    const count = cases.length + 2; // then the median and the IQR
    const first = (measure * regions.length + region) * count;
    const levels = Array.from({ length: count }, (_, map) => maps(first + map));
    const pictures = levels.map((map) => tinted(map, colours));
    const chosen = cases.findIndex((label) => label.control.checked);
    const shown = [undefined, chosen, count - 2, count - 1];
    panels.forEach((panel, i) => {
      const outlined = i === 0 ? lines(1.3) : byId("contours").checked ? lines(0.7) : [];
      paint(panel.querySelector("canvas"), { ...scene, map: pictures[shown[i]], lines: outlined });
    });
    cases.forEach((label, i) =>
      paint(label.querySelector("canvas"), { ...scene, map: pictures[i], lines: [] }),
    );
    inView = { view, maps: shown.map((map) => levels[map]), top: subject.tops[measure] };

    const [light, text] = byId("verdict").children;
    [light.textContent, text.textContent] = subject.verdicts[region];
    light.className = `light ${light.textContent}`;
    byId("scan-title").textContent = `Scan (${modality})`;
    byId("case-title").textContent = cases[chosen].textContent;
    byId("place").textContent = `Slice ${slice.number} of ${subject.depth}`;
    slider.setAttribute("aria-valuetext", byId("place").textContent);
    byId("true-key").hidden = !subject.labelled;
    byId("unit").textContent = measures.selectedOptions[0].dataset.unit;
    byId("top").textContent = inView.top;
    showValues(pointer);
    viewer.setAttribute("aria-busy", "false");
  }

  // Each map's value at the voxel under the pointer, or nothing.
  function showValues(event) {
    pointer = event;
    const box = event?.target.getBoundingClientRect();
    panels.forEach((panel, i) => {
      let text = "";
      if (event && inView?.maps[i]) {
        const { view, maps, top } = inView;
        const x = view.x + (view.width * (event.clientX - box.left)) / box.width;
        const y = view.y + (view.height * (event.clientY - box.top)) / box.height;
        const level = maps[i].at(Math.floor(x / subject.block[1]), Math.floor(y / subject.block[0]));
        text = `≈ ${Number(((level * top) / colours.length).toPrecision(2))}`;
      }
      panel.querySelector(".value").textContent = text;
    });
  }

  // A touchpad sends many small turns. At the last slice the page scrolls on.
  let turned = 0;
  function scrollSlices(event) {
    const next = Number(slider.value) - Math.sign(event.deltaY);
    if (event.ctrlKey || !event.deltaY || !subject.slices[next]) return;
    event.preventDefault();
    turned += event.deltaMode ? Infinity : Math.abs(event.deltaY);
    if (turned < 40) return;
    turned = 0;
    slider.value = next;
    draw();
  }

  viewer.addEventListener("input", ({ target }) =>
    target === subjects ? open(subjects.selectedIndex) : draw(),
  );
  byId("previous").addEventListener("click", () => open(subjects.selectedIndex - 1));
  byId("next").addEventListener("click", () => open(subjects.selectedIndex + 1));
  for (const canvas of all(".panel canvas", viewer)) {
    canvas.addEventListener("wheel", scrollSlices, { passive: false });
    canvas.addEventListener("pointermove", showValues);
    canvas.addEventListener("pointerleave", () => showValues());
  }
  for (const button of all("[data-opens=viewer]")) {
    button.addEventListener("click", () => {
      open(Number(button.dataset.index));
      viewer.scrollIntoView();
      subjects.focus({ preventScroll: true });
    });
  }
  addEventListener("resize", draw);
  open(0);
}
