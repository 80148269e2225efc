// The page: which image, node and row are chosen, and all that follows from those.
"use strict";

const NO_SHEET = "This image is not shown, to keep the report small. Run again with --report full, or on this image alone; either takes its results from the cache.";

class Report {
  constructor(run) {
    const fail = (error) => { find("#note").textContent = error.message; };
    this.events = {
      fail,
      open: (entry) => this.open(entry).catch(fail),
      pick: (layer, row) => this.choose(layer, row, false),
      visit: (layer, row) => {
        find("#viewer").scrollIntoView({ block: "nearest" });
        this.choose(layer, row, true);
      },
    };
    Object.assign(this, { run, entry: null, layers: [], node: null, active: null, visible: new Set(), table: null });
    this.map = new ImageMap(find("#map"), this.events);
    this.describe();
    this.wireGraph();
    this.gallery = new Gallery(run, this.events);
    this.events.open(this.gallery.entries[0] ?? null);
  }

  describe() {
    const { run } = this, table = (rows, names) => new Map(Object.entries(names).map(([title, key]) => [title, rows.map((row) => row[key])]));
    if (run.description) document.title = `flowvision: ${find("#title").textContent = run.description}`;
    const flaws = ["failed", "unexpected"].filter((kind) => run[kind]);
    find("#summary").append(
      counted(run.images, "image"),
      ...flaws.flatMap((kind) => [", ", element("span", { className: kind }, `${grouped(run[kind])} ${kind}`)]),
      ...Object.entries(run.rows).map(([name, count]) => ` · ${name}: ${counted(count, "row")}`),
      ` · ${run.time}`);
    const failures = run.entries.filter((entry) => entry.status === "failed");
    find("#failures").hidden = !failures.length;
    new SortableTable(find("#failures .body"), table(failures, { image: "name", cause: "remark" }), null, 6);
    find("#command").textContent = run.command;
    find("#versions").textContent = Object.entries(run.versions).map((pair) => pair.join(" ")).join(", ");
    const nodes = table(run.nodes, { node: "name", op: "op", computed: "computed", cached: "cached", seconds: "seconds", bytes: "size" });
    for (const name of ["computed", "cached", "seconds", "bytes"]) nodes.set(name, Float64Array.from(nodes.get(name)));
    new SortableTable(find("#run .body"), nodes, null, 50);
  }

  wireGraph() {
    const drawing = find("#graph svg");
    drawing.style.width = `${drawing.viewBox.baseVal.width}px`;
    find("#enlarge").onclick = ({ target }) => {
      target.ariaPressed = find("main").classList.toggle("wide");
      target.textContent = target.ariaPressed === "true" ? "Shrink" : "Enlarge";
      this.map.map?.invalidateSize();
    };
    for (const [id, name] of Object.entries(this.run.ids)) {
      const shape = drawing.getElementById(id), select = () => this.showNode(name);
      shape.setAttribute("tabindex", 0);
      shape.setAttribute("role", "button");
      shape.addEventListener("click", select);
      shape.addEventListener("keydown", ({ key }) => key === "Enter" && select());
    }
  }

  /** The chosen node stays the same from image to image. */
  async open(entry) {
    this.entry = entry;
    const [own, shared] = await Promise.all([entry?.sheet ?? null, this.run.shared].map((place) => (place === null ? [] : loadSheet(place))));
    if (this.entry !== entry) return;
    this.layers = [...own, ...shared];
    find("#image").textContent = entry?.name ?? "";
    showCrops(find("#rejected"), this.layers.filter((layer) => layer.role === "rejected"), this.events);
    if (this.node !== null) return this.showNode(this.node);
    const opening = openingLayers(this.layers, this.run);
    const isEmpty = opening.every((layer) => layer.total === 0);
    this.show([...opening, ...this.layers.filter((layer) => isEmpty && layer.role === "rejected")]);
  }

  showNode(name) {
    this.node = name;
    const own = this.layers.filter((layer) => layer.node === name), results = own.filter((layer) => layer.role !== "rejected");
    this.show(results.length ? results : own);
  }

  show(layers) {
    this.visible = new Set(layers);
    this.activate(layers[0] ?? null);
  }

  /** The active layer has the table and the crops. */
  activate(layer) {
    this.active = layer;
    const node = layer?.node ?? this.node, hasCrops = layer && layer.role !== "rejected" && meritOf(layer);
    for (const [id, name] of Object.entries(this.run.ids)) find(`#${id}`).classList.toggle("active", name === node);
    find("#note").textContent = layer ? this.noteOn(layer) : this.excuse();
    this.table = new SortableTable(find("#table"), layer?.columns ?? new Map(), (row) => this.choose(layer, row, true));
    find("#crops h2").textContent = hasCrops ? `${layer.title}, by ${meritOf(layer)}` : "";
    showCrops(find("#crops"), hasCrops ? [layer] : [], this.events);
    this.draw();
    this.map.choose(null);
  }

  noteOn(layer) {
    const isCut = layer.total > layer.listed && layer.listed > 0;
    const listing = isCut ? `The table lists ${grouped(layer.listed)} of ${counted(layer.total, "row")}.` : "";
    const isBare = !layer.listed && !layer.pictures.length && !layer.batches.length && !layer.chart;
    const emptiness = isBare && !layer.note ? (layer.total === 0 ? `${layer.title} has no rows.` : `${layer.title} has neither a picture nor a table.`) : "";
    return [listing, emptiness, layer.note].filter(Boolean).join(" ");
  }

  excuse() {
    if (this.entry?.sheet === null) return NO_SHEET;
    if (this.node === null) return "";
    return this.run.per_image.includes(this.node)
      ? "Only the outputs of this image are shown; --report full has every node."
      : "This runs once for each model, and has no place in the image.";
  }

  draw() {
    const { active } = this, image = this.layers.find((layer) => layer.ground)?.ground;
    const chart = active?.chart ? element("img", { src: active.chart, alt: active.title }) : active?.axes && active.batches.length ? chartOf(active) : null;
    const ground = active?.ground ?? (active?.folder === this.run.shared ? null : image);
    find("#chart").replaceChildren(chart ?? "");
    Object.assign(find("#chart"), { hidden: !chart, className: ground ? "" : "alone" });
    find("#map").hidden = !ground;
    const shown = [...new Set([active, ...this.visible])].filter((layer) => this.visible.has(layer) && layer.ground === ground);
    if (ground) this.map.show(ground, shown);
    const offered = this.layers.filter((layer) => layer.role === "rejected" ? layer.total !== 0
      : layer.role === "output" || layer.node === this.node || this.visible.has(layer));
    find("#layers").replaceChildren(...offered.map((layer) => this.chip(layer)));
  }

  chip(layer) {
    const toggle = () => {
      if (!this.visible.delete(layer)) this.visible.add(layer);
      this.draw();
    };
    const box = element("input", { type: "checkbox", checked: this.visible.has(layer), ariaLabel: `Show ${layer.title}`, onchange: toggle });
    const onclick = () => {
      this.visible.add(layer);
      this.activate(layer);
    };
    const text = layer.total === null ? layer.title : `${layer.title} (${grouped(layer.total)})`;
    return element("span", { className: layer === this.active ? "chip active" : "chip" }, box, element("button", { onclick }, text));
  }

  choose(layer, row, shouldZoom) {
    if (layer && (layer !== this.active || !this.visible.has(layer))) {
      this.visible.add(layer);
      this.activate(layer);
    }
    this.table.choose(row);
    this.map.choose(layer?.ground ? layer : null, row, shouldZoom);
  }
}

const report = new Report(RUN);
