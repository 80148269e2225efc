// The tables, the crops and the gallery.
"use strict";

const CARD = 160, CROP_MARGIN = 0.15, LEAST_CROP_MARGIN = 16;
const collator = new Intl.Collator("en", { numeric: true });

/** The numbers of a column's cells, in order. Missing ones come last either way. */
function ordered(column, direction) {
  const compare = Array.isArray(column) ? collator.compare : (a, b) => (a < b ? -1 : a > b ? 1 : 0);
  return upTo(column.length).sort((a, b) =>
    Number.isNaN(column[a]) - Number.isNaN(column[b]) || direction * compare(column[a], column[b]));
}

/** `columns` is a Map of arrays; plain ones hold text. A click on a heading sorts. */
class SortableTable {
  constructor(container, columns, onChoose = null, size = 12) {
    Object.assign(this, { columns, onChoose, sortedBy: null, direction: 1, chosen: null });
    this.pager = new Pager(container, size, (rows) => this.render(rows));
    this.pager.fill(upTo([...columns.values()][0]?.length ?? 0));
  }

  sortBy(name) {
    this.direction = name === this.sortedBy ? -this.direction : 1;
    this.sortedBy = name;
    this.pager.fill(ordered(this.columns.get(name), this.direction));
  }

  choose(row) {
    this.chosen = row;
    if (row === null) this.pager.turnTo(this.pager.page);
    else this.pager.reveal(row);
  }

  render(rows) {
    const columns = [...this.columns], classOf = (column) => (Array.isArray(column) ? "text" : "");
    const headings = columns.map(([name, column]) => element("th",
      { className: classOf(column), ariaSort: name !== this.sortedBy ? "none" : this.direction > 0 ? "ascending" : "descending" },
      element("button", { onclick: () => this.sortBy(name) }, name)));
    const lines = rows.map((row) => element("tr",
      { className: row === this.chosen ? "active" : "", onclick: () => this.onChoose?.(row) },
      ...columns.map(([, column]) => element("td", { className: classOf(column) }, cellText(column[row])))));
    const head = element("thead", {}, element("tr", {}, ...headings));
    return element("div", { className: "scroll" }, element("table", {}, head, element("tbody", {}, ...lines)));
  }
}

function card(canvas, title, lines, onclick) {
  return element("button", { className: "card", onclick }, canvas, element("b", {}, title), ...lines.map((line) => element("span", {}, line)));
}

const cards = (children) => element("div", { className: "cards" }, ...children);
const meritOf = (layer) => RUN.merits.find((name) => ArrayBuffer.isView(layer.columns.get(name)));

/** The rows of some layers that have shapes, as `[layer, row]`, best first in each. */
function croppable(layers) {
  return layers.filter((layer) => layer.ground && !layer.axes).flatMap((layer) => {
    const drawn = new Set(layer.batches.flatMap((batch) => [...new Set(batch.rows)])), merit = meritOf(layer);
    const rows = merit ? ordered(layer.columns.get(merit), -1) : upTo(layer.listed);
    return rows.filter((row) => drawn.has(row)).map((row) => [layer, row]);
  });
}

function cropCard(layer, row, events) {
  const canvas = canvasOf(CARD, CARD), box = boundsOf(layer, row), cell = (name) => layer.columns.get(name)?.[row];
  const side = Math.max(box[2] - box[0], box[3] - box[1]), { extent, pictures } = layer.ground;
  const margin = Math.max(CROP_MARGIN * side, pictures.length ? LEAST_CROP_MARGIN : (extent[2] - extent[0]) / 8 - side / 2);
  const style = { row, texts: false, weight: layer.role === "rejected" ? 0.9 : 0.7 }, merit = meritOf(layer);
  paint(canvas, viewAround(grown(box, margin), CARD, CARD), layer.ground, [layer], style).catch(events.fail);
  const lines = [merit && `${merit} ${cellText(Number.isInteger(cell(merit)) ? cell(merit) : Number(cell(merit).toFixed(3)))}`, cell("reason")];
  if (String(lines[1]).startsWith(merit)) lines.shift();
  return card(canvas, cellText(cell("model") ?? cell("label") ?? layer.title), lines.filter(Boolean), () => events.visit(layer, row));
}

function showCrops(section, layers, events) {
  const crops = croppable(layers);
  section.hidden = !crops.length;
  new Pager(section.querySelector(".body"), 24, (some) => cards(some.map((crop) => cropCard(...crop, events)))).fill(crops);
}

/** The layers that an image opens with: its outputs, or else the image itself. */
function openingLayers(layers, run) {
  const outputs = layers.filter((layer) => layer.role === "output" && run.opening.includes(layer.title));
  return outputs.length ? outputs : layers.filter((layer) => layer.ground === layer).slice(0, 1);
}

async function paintThumbnail(canvas, entry, run) {
  const layers = openingLayers(await loadSheet(entry.sheet), run), ground = layers.find((layer) => layer.ground)?.ground;
  if (!ground) return;
  const shown = layers.filter((layer) => layer.ground === ground);
  await paint(canvas, viewAround(ground.extent, CARD, 0.75 * CARD), ground, shown, { texts: false, weight: 0.45 });
}

function commonFolder(names) {
  const parent = (path) => path.slice(0, -1).replace(/[^/\\]*$/, "");
  let folder = parent(names[0] ?? "");
  while (!names.every((name) => name.startsWith(folder))) folder = parent(folder);
  return folder;
}

class Gallery {
  constructor(run, events) {
    Object.assign(this, { run, events, chosen: null, entries: run.entries.filter((entry) => entry.status !== "failed") });
    this.folder = commonFolder(this.entries.map((entry) => entry.name));
    this.pager = new Pager(find("#gallery .body"), 14, (entries) => cards(entries.map((entry) => this.card(entry))));
    this.orders = new Map([["In the order of the run", () => 0]]);
    if (run.unexpected) this.orders.set("Unexpected first", (entry) => (entry.status === "ok" ? 1 : 0));
    run.counted.forEach((name, number) => {
      this.orders.set(`Fewest ${name} first`, (entry) => entry.counts[number]);
      this.orders.set(`Most ${name} first`, (entry) => -entry.counts[number]);
    });
    find("#order").append(...[...this.orders.keys()].map((text) => element("option", { value: text }, text)));
    find("#order").onchange = find("#filter").oninput = () => this.arrange();
    const unlisted = run.images - run.failed - this.entries.length;
    find("#unlisted").textContent = unlisted ? `images.csv lists ${grouped(unlisted)} more.` : "";
    find("#gallery").hidden = run.images < 2 || !this.entries.length;
    if (run.images > 1) this.arrange();
  }

  arrange() {
    const key = this.orders.get(find("#order").value), part = find("#filter").value.toLowerCase();
    this.pager.fill(this.entries.filter((entry) => entry.name.toLowerCase().includes(part)).sort((a, b) => key(a) - key(b)));
  }

  card(entry) {
    const canvas = entry.sheet === null ? null : canvasOf(CARD, 0.75 * CARD);
    if (canvas) paintThumbnail(canvas, entry, this.run).catch(this.events.fail);
    const counts = this.run.counted.map((name, number) => `${name} ${grouped(entry.counts[number])}`).join(", ");
    const made = card(canvas, entry.name.slice(this.folder.length), [counts, entry.remark].filter(Boolean), () => {
      find("#gallery .active")?.classList.remove("active");
      made.classList.add("active");
      this.chosen = entry;
      this.events.open(entry);
    });
    made.classList.add(entry.status);
    made.classList.toggle("active", entry === (this.chosen ?? this.entries[0]));
    return made;
  }
}
