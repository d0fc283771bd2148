// The table's rows decide what is shown, and the drawing follows them. Names are only ever text.
(() => {
  const $ = (id) => document.getElementById(id);
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const pane = $("pane"), rows = all("#edges tbody tr");
  const stored = (key) => all(`template[data-${key}]`).map((each) => [each.dataset[key], each.content.firstElementChild]);
  const pictures = new Map(stored("name")), wholes = [[0, pane.firstElementChild], ...stored("least")];
  const pair = ({ dataset }) => JSON.stringify([dataset.source, dataset.target]);
  const touches = ({ dataset }, name) => dataset.source === name || dataset.target === name;
  const rowOf = new Map(rows.map((row) => [pair(row), row]));
  let chosen = null, drawn = null;

  // A plain wheel or finger still scrolls the page, until the drawing is zoomed.
  const zoom = d3.zoom().scaleExtent([1, 40]).clickDistance(4)
    .filter(() => {
      const { type, ctrlKey, metaKey, button, touches } = d3.event;
      if (type === "wheel") return ctrlKey || metaKey;
      return !button && (!touches || touches.length > 1 || pane.matches(".zoomed"));
    })
    .on("zoom", () => {
      d3.select(pane).classed("zoomed", d3.event.transform.k > 1).select(".zoom").attr("transform", d3.event.transform);
    });
  const drawing = () => d3.select(pane).select("svg");

  // The part of the drawing that is in sight, in its own units.
  function inSight() {
    const { left, top, right, bottom } = pane.getBoundingClientRect(), back = this.getScreenCTM().inverse();
    const { width, height } = this.viewBox.baseVal;
    return [[left, top], [right, bottom]]
      .map((corner) => new DOMPoint(...corner).matrixTransform(back))
      .map(({ x, y }) => [Math.min(Math.max(x, 0), width), Math.min(Math.max(y, 0), height)]);
  }

  function draw(picture) {
    if (picture === drawn) return;
    pane.replaceChildren((drawn = picture).cloneNode(true));
    pane.classList.remove("zoomed");
    pane.scrollTop = $("edges").scrollTop = 0;
    drawing().each(function () {
      const { width, height } = this.viewBox.baseVal, graph = this.firstElementChild;
      d3.select(this).append("g").attr("class", "zoom").append(() => graph);
      d3.select(this).call(zoom.extent(inSight).translateExtent([[0, 0], [width, height]]));
      // It shrinks to fit the pane only while its names stay legible; past that, it scrolls.
      this.style.maxHeight = `max(81vh, ${0.85 * height}px)`;
      d3.select(this).style("touch-action", "pan-y").on("dblclick.zoom", null);
    });
  }

  function choose(name) {
    chosen = name;
    filter();
  }

  function filter() {
    const [least, most] = ["least", "most"].map((id) => $(id).valueAsNumber);
    all("#controls output").forEach((output, k) => (output.value = [least, most][k].toFixed(2)));
    draw(pictures.get(chosen) ?? wholes.findLast(([from]) => from <= least)[1]);
    for (const row of rows) {
      // An unscored edge is NaN, and passes only while nothing is asked of it.
      const edge = Number(row.dataset.edge), fits = (least <= edge && edge <= most) || most - least === 1;
      const wanted = $("missed").checked || !row.matches(".missed");
      row.hidden = !(fits && wanted && (chosen === null || touches(row, chosen)));
    }
    const shown = rows.filter((row) => !row.hidden);
    const joined = new Set([chosen, ...shown.flatMap(({ dataset }) => [dataset.source, dataset.target])]);
    for (const edge of all(".edge", pane)) edge.classList.toggle("filtered", rowOf.get(pair(edge)).hidden);
    for (const node of all(".node", pane)) node.classList.toggle("idle", !joined.has(node.dataset.name));
    const count = (some) => some.filter((row) => !row.matches(".missed")).length;
    const missed = shown.length - count(shown);
    $("status").textContent =
      `${count(shown) < count(rows) ? `${count(shown)} of the` : "The"} graph's ${count(rows)} edge${count(rows) === 1 ? "" : "s"}` +
      (missed ? `, and ${missed} probably missed` : "") +
      (chosen === null ? "" : `, at ${chosen}`) +
      (most - least < 1 ? `, rated from ${least.toFixed(2)} to ${most.toFixed(2)}` : "");
  }

  function go(name) {
    $("find").value = name ?? "";
    choose(name);
  }

  // Pointing at a variable, an edge or a row marks the same edges in the drawing and the table.
  function mark(pointed) {
    const name = pointed?.dataset.name, key = pointed && pair(pointed);
    for (const each of [...rows, ...all(".edge", pane)]) {
      each.classList.toggle("marked", name === undefined ? pair(each) === key : touches(each, name));
    }
  }

  function sort(heading) {
    const column = heading.cellIndex, was = heading.getAttribute("aria-sort");
    const sign = was === "ascending" ? -1 : 1, text = (row) => row.cells[column].textContent;
    const value = (row) => (isNaN(parseFloat(text(row))) ? Infinity : sign * parseFloat(text(row)));
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    rows.sort((a, b) => (heading.matches(".figure") ? value(a) - value(b) || 0 : sign * compare(text(a), text(b))));
    rows.forEach((row) => row.parentNode.append(row));
    all("#edges th").forEach((each) => each.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  }

  function save() {
    const copy = drawing().node()?.cloneNode(true);
    if (!copy) return;
    all(".filtered", copy).forEach((edge) => edge.remove());
    copy.querySelector(".zoom").removeAttribute("transform");
    const file = new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: `${chosen ?? "graph"}.svg` }).click();
  }

  $("find").oninput = ({ target: { value } }) => {
    if (pictures.has(value) || !value) choose(value || null);
  };
  // Enter takes the shortest name that holds the text.
  $("controls").onsubmit = (event) => {
    event.preventDefault();
    const text = $("find").value, part = text.trim().toLowerCase();
    if (!part || pictures.has(text)) return;
    const found = [...pictures.keys()].filter((name) => name.toLowerCase().includes(part));
    if (found.length) go(found.sort((a, b) => a.length - b.length)[0]);
    else $("status").textContent = `No variable's name holds “${text}”`;
  };
  $("least").oninput = () => (($("most").value = Math.max($("least").value, $("most").value)), filter());
  $("most").oninput = () => (($("least").value = Math.min($("least").value, $("most").value)), filter());
  $("missed").oninput = filter;
  $("all").onclick = () => ($("controls").reset(), choose(null));
  $("in").onclick = () => drawing().call(zoom.scaleBy, 1.5);
  $("out").onclick = () => drawing().call(zoom.scaleBy, 1 / 1.5);
  $("fit").onclick = () => drawing().call(zoom.transform, d3.zoomIdentity);
  $("save").onclick = save;
  $("explorer").onpointerover = ({ target, pointerType }) =>
    mark(pointerType === "touch" ? null : target.closest(".node, .edge, tbody tr"));
  $("explorer").onpointerleave = () => mark(null);
  pane.onclick = ({ target }) => {
    const name = target.closest(".node")?.dataset.name, edge = target.closest(".edge");
    if (name !== undefined) go(name === chosen ? null : name);
    else if (edge) rowOf.get(pair(edge)).scrollIntoView({ block: "nearest" });
  };
  $("edges").onclick = ({ target }) => {
    if (target.closest("th")) sort(target.closest("th"));
    else if (target.closest(".name")) go(target.closest(".name").textContent);
  };
  choose(null);
})();
