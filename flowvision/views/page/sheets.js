// Reading the sheets that packing.py wrote, from the page or from the files beside it.
"use strict";

const RUN = JSON.parse(find("#data").textContent);
const ARRAYS = { u1: Uint8Array, u2: Uint16Array, i4: Int32Array, f4: Float32Array, f8: Float64Array };

function unpackArray(packed) {
  if (Array.isArray(packed)) return packed;
  if (!packed.type) return Int32Array.from(packed, (_, number) => packed.first + number * packed.step);
  const text = atob(packed.data), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new ARRAYS[packed.type](bytes.buffer);
}

/** Adds each shape's first place, `starts`, and its left, top, right and bottom, `bounds`. */
function unpackBatch(packed) {
  const counts = unpackArray(packed.counts);
  const places = Float64Array.from(unpackArray(packed.places), (part, at) => packed.origin[at % 2] + part * packed.step);
  const starts = new Int32Array(counts.length + 1), bounds = new Float64Array(4 * counts.length);
  counts.forEach((count, shape) => {
    starts[shape + 1] = starts[shape] + count;
    let [left, top, right, bottom] = NOWHERE;
    for (let at = 2 * starts[shape]; at < 2 * starts[shape + 1]; at += 2) {
      left = Math.min(left, places[at]);
      right = Math.max(right, places[at]);
      top = Math.min(top, places[at + 1]);
      bottom = Math.max(bottom, places[at + 1]);
    }
    bounds.set([left, top, right, bottom], 4 * shape);
  });
  return { ...packed, places, starts, bounds, colours: unpackArray(packed.colours), rows: unpackArray(packed.rows) };
}

function unpackRows(packed) {
  const columns = new Map(packed.columns.map(([name, column]) => [name, unpackArray(column)]));
  return { batches: packed.batches.map(unpackBatch), columns, listed: [...columns.values()][0]?.length ?? 0 };
}

const NOWHERE = [Infinity, Infinity, -Infinity, -Infinity];
const overlap = (a, b) => a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3];
const union = (a, b) => [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[2], b[2]), Math.max(a[3], b[3])];
const grown = (box, margin) => [box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin];

/** The box around the shapes of one row, or of all; null if there are none. */
function boundsOf({ batches }, row = null) {
  let box = NOWHERE;
  for (const { rows, bounds } of batches) {
    rows.forEach((own, shape) => {
      if (row === null || own === row) box = union(box, bounds.subarray(4 * shape, 4 * shape + 4));
    });
  }
  return box === NOWHERE ? null : box;
}

/** Remembers the results for the keys that were last used. */
function remembering(most, make) {
  const known = new Map();
  return (key) => {
    const value = known.get(key) ?? make(key);
    known.delete(key);
    known.set(key, value);
    if (known.size > most) known.delete(known.keys().next().value);
    return value;
  };
}

function loaded(made, source) {
  return new Promise((resolve, reject) => {
    made.onload = () => resolve(made);
    made.onerror = () => reject(new Error(`${source.slice(0, 80)} is missing; keep that folder beside this page.`));
    made.src = source;
  });
}

// Each file calls this, since a page from disk may load scripts but not fetch data.
function flowvisionLoaded(data) {
  document.currentScript.data = data;
}

async function loadScript(source) {
  const script = element("script"), loading = loaded(script, source);
  document.head.append(script);
  return (await loading.finally(() => script.remove())).data;
}

const loadTile = remembering(96, (source) => loaded(new Image(), source));
const loadChunk = remembering(200, async (source) => unpackRows(await loadScript(source)));

/** `place` is a sheet's number in the page, or its folder. */
const loadSheet = remembering(32, async (place) => {
  const packed = typeof place === "number"
    ? JSON.parse(find(`#sheet-${place}`).textContent)
    : await loadScript(`${place}/sheet.js`);
  const layers = packed.layers.map((layer) => ({ ...layer, ...unpackRows(layer), folder: place }));
  for (const layer of layers) {
    layer.ground = layers.find((each) => each.title === layer.ground && each.extent) ?? (layer.extent && layer);
  }
  return layers;
});

/** A layer's pictures as images, each with its extent. */
function loadPictures(layer) {
  layer.decoded ??= Promise.all(layer.pictures.map(async ([url, extent]) => [await loaded(new Image(), url), extent]));
  return layer.decoded;
}
