// Drawing layers on a canvas: for the map's tiles, the crops, the gallery and charts alike.
"use strict";

const TINT = 0.43, GREY = "#a0a6b0", TEXT_REACH = 160, MARK_REACH = 16;
const MOST_CHUNKS = 4; // Across a view. Farther out, the sample stands in for them.

/** The part `box` of the image on `width` by `height` screen pixels. */
function viewOf(box, width, height) {
  const across = width / (box[2] - box[0]), down = height / (box[3] - box[1]);
  return { box, width, height, scale: across, x: (x) => (x - box[0]) * across, y: (y) => (y - box[1]) * down };
}

/** The least view of this size that holds a box. */
function viewAround(box, width, height) {
  const unit = Math.max((box[2] - box[0]) / width, (box[3] - box[1]) / height);
  const left = (box[0] + box[2] - unit * width) / 2, top = (box[1] + box[3] - unit * height) / 2;
  return viewOf([left, top, left + unit * width, top + unit * height], width, height);
}

function paintPicture(pen, view, image, extent, replaces) {
  // Only whole pixels of the part in view are drawn: browsers misplace a picture that is far larger.
  const [[left, width, x, across], [top, height, y, down]] = [image.width, image.height].map((pixels, axis) => {
    const step = (extent[axis + 2] - extent[axis]) / pixels, toScreen = axis ? view.y : view.x;
    const first = Math.max(Math.floor((view.box[axis] - extent[axis]) / step) - 1, 0);
    const last = Math.min(Math.ceil((view.box[axis + 2] - extent[axis]) / step) + 1, pixels);
    const [from, to] = [first, last].map((pixel) => Math.round(toScreen(extent[axis] + pixel * step)));
    return [first, last - first, from, to - from];
  });
  if (width <= 0 || height <= 0) return;
  pen.imageSmoothingEnabled = across < 2.5 * width;
  pen.imageSmoothingQuality = "medium";
  if (replaces) pen.clearRect(x, y, across, down);
  pen.drawImage(image, left, top, width, height, x, y, across, down);
}

/** The files of the coarsest level that is sharp in this view. */
function tilesIn(layer, view) {
  if (!layer.tiles || layer.tiles.step * view.scale <= 1) return [];
  const { levels, folder, suffix } = layer.tiles, [left, top, right, bottom] = layer.extent;
  const [level, span] = levels.findLast(([each]) => each * view.scale <= 2) ?? levels[0], wanted = [];
  const range = (from, to, origin, end) => [
    Math.max(Math.floor((from - origin) / span), 0), Math.ceil((Math.min(to, end) - origin) / span)];
  const columns = range(view.box[0], view.box[2], left, right), rows = range(view.box[1], view.box[3], top, bottom);
  if (level * view.scale < 0.25) return [];
  for (let row = rows[0]; row < rows[1]; row++) {
    for (let column = columns[0]; column < columns[1]; column++) {
      const x = left + column * span, y = top + row * span;
      wanted.push(loadTile(`${layer.folder}/${folder}/${level}-${column}-${row}.${suffix}`)
        .then((image) => [image, [x, y, x + image.width * level, y + image.height * level]]));
    }
  }
  return wanted;
}

/** The sets of rows to draw in a view: the layer's sample, or close up the files with every row. */
async function rowsIn(layer, view) {
  if (!layer.chunks.length || view.scale < 1 / MOST_CHUNKS) return [layer];
  const near = layer.chunks.filter(([, extent]) => overlap(extent, grown(view.box, MARK_REACH / view.scale)));
  return Promise.all(near.map(([name]) => loadChunk(`${layer.folder}/${name}`)));
}

function trace(path, view, { kind, places, starts, size }, shape) {
  const at = 2 * starts[shape], x = view.x(places[at]), y = view.y(places[at + 1]);
  if (kind === "dots" && size <= 1.25) {
    path.rect(x - size, y - size, 2 * size, 2 * size);
  } else if (kind === "dots" || kind === "rings") {
    path.moveTo(x + size, y);
    path.arc(x, y, size, 0, 2 * Math.PI);
  } else if (kind === "boxes" || kind === "tints") {
    path.rect(x, y, view.x(places[at + 2]) - x, view.y(places[at + 3]) - y);
  } else {
    path.moveTo(x, y);
    for (let next = at + 2; next < 2 * starts[shape + 1]; next += 2) {
      path.lineTo(view.x(places[next]), view.y(places[next + 1]));
    }
  }
}

/** `style` may choose one `row`, one `colour`, no `texts`, a `weight` for all widths, or a white `halo`. */
function paintBatch(pen, view, batch, { row = null, colour = null, texts = true, weight = 1, halo = false }) {
  const { kind, bounds, rows, colours, palette, places } = batch, isText = kind === "texts";
  if (isText && (!texts || halo)) return;
  const reach = (isText ? TEXT_REACH : MARK_REACH) / view.scale, paths = palette.map(() => new Path2D());
  const [left, top, right, bottom] = view.box[1] < view.box[3] ? grown(view.box, reach) : [-Infinity, -Infinity, Infinity, Infinity];
  const sized = { ...batch, size: batch.size * weight };
  Object.assign(pen, { lineJoin: "round", lineCap: "round", textAlign: "center", textBaseline: "middle" });
  if (isText) Object.assign(pen, { font: `${batch.size}px system-ui, sans-serif`, lineWidth: 3, strokeStyle: "black" });
  for (let shape = 0, at = 0; shape < rows.length; shape++, at += 4) {
    if (bounds[at] > right || bounds[at + 1] > bottom || bounds[at + 2] < left || bounds[at + 3] < top) continue;
    if (row !== null && rows[shape] !== row) continue;
    if (isText) {
      const place = [view.x(places[2 * shape]), view.y(places[2 * shape + 1]) - batch.lift, 2 * TEXT_REACH];
      pen.fillStyle = colour ?? palette[colours[shape]];
      pen.strokeText(batch.texts[shape], ...place);
      pen.fillText(batch.texts[shape], ...place);
    } else {
      trace(paths[colours[shape]], view, sized, shape);
    }
  }
  const isTint = kind === "areas" || kind === "tints", width = kind === "rings" ? 1.5 : kind === "dots" ? 0 : sized.size;
  paths.forEach((path, number) => {
    if (halo && !isTint) {
      Object.assign(pen, { strokeStyle: "white", lineWidth: width + 3 });
      pen.stroke(path);
    }
    pen.fillStyle = pen.strokeStyle = colour ?? palette[number];
    Object.assign(pen, { lineWidth: width, globalAlpha: isTint ? TINT : 1 });
    if (isTint || kind === "dots") pen.fill(path);
    else pen.stroke(path);
    pen.globalAlpha = 1;
  });
}

function paintRows(pen, view, { batches }, style = {}) {
  for (const batch of batches) paintBatch(pen, view, batch, style);
}

/** The ground and the layers over it. */
async function paint(canvas, view, ground, layers, style = {}) {
  const stack = await Promise.all([...new Set([ground, ...layers])].map(async (layer) => ({
    layer,
    pictures: [...await loadPictures(layer), ...await Promise.all(tilesIn(layer, view))],
    sets: layer.axes ? [] : (style.row ?? null) === null || layer === ground ? await rowsIn(layer, view) : [layer],
  })));
  const pen = canvas.getContext("2d");
  for (const { layer, pictures, sets } of stack) {
    // A finer picture of a tint takes the place of the coarser one, and must not add to it.
    const own = pictures.length > 1 && layer !== ground ? canvasOf(view.width, view.height) : canvas;
    for (const [image, extent] of pictures) paintPicture(own.getContext("2d"), view, image, extent, own !== canvas);
    if (own !== canvas) pen.drawImage(own, 0, 0, view.width, view.height);
    const isBeneath = !layers.includes(layer);
    for (const set of sets) paintRows(pen, view, set, isBeneath ? { weight: style.weight, colour: GREY } : style);
  }
}

function ticks(low, high) {
  const rough = (high - low) / 5, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough), first = Math.ceil(low / step);
  return upTo(Math.floor(high / step) - first + 1).map((number) => Number(((first + number) * step).toPrecision(12)));
}

/** Marks that lie on axes, such as a histogram with its level. */
function chartOf(layer) {
  const [width, height, left, bottom, margin] = [560, 300, 72, 44, 30], canvas = canvasOf(width, height);
  const [x0, y0, x1, y1] = boundsOf(layer), box = [x0, y1 > y0 ? y1 : y0 + 1, x1 > x0 ? x1 : x0 + 1, y0];
  const view = viewOf(box, width - left - margin, height - bottom - margin), pen = canvas.getContext("2d");
  Object.assign(pen, { fillStyle: "#232a36", font: "12px system-ui, sans-serif", textBaseline: "middle" });
  pen.fillRect(0, 0, width, height);
  pen.translate(left, margin);
  Object.assign(pen, { fillStyle: "#dfe3ea", strokeStyle: "#ffffff22", textAlign: "right" });
  pen.fillText(layer.axes[1], -8, -18);
  for (const tick of ticks(box[3], box[1])) {
    pen.fillText(tick.toLocaleString("en", { notation: "compact" }), -8, view.y(tick));
    pen.strokeRect(0, view.y(tick), view.width, 0);
  }
  pen.textAlign = "center";
  pen.fillText(layer.axes[0], view.width / 2, view.height + 32);
  for (const tick of ticks(box[0], box[2])) pen.fillText(cellText(tick), view.x(tick), view.height + 14);
  paintRows(pen, view, layer);
  return canvas;
}
