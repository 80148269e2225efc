// Pan and zoom, by Leaflet. Its latitude and longitude are the image's y and x.
"use strict";

const TILE = 512, CLOSEST = 48, CLICK_REACH = 8; // In screen pixels.
const cornersOf = ([left, top, right, bottom]) => L.latLngBounds([top, left], [bottom, right]);

function distanceToShape({ kind, places, starts, bounds }, shape, point) {
  const box = bounds.subarray(4 * shape, 4 * shape + 4), at = (number) => L.point(places[2 * number], places[2 * number + 1]);
  if (kind !== "paths") return Math.hypot(...[point.x, point.y].map((own, axis) => Math.max(box[axis] - own, own - box[axis + 2], 0)));
  let least = point.distanceTo(at(starts[shape]));
  for (let number = starts[shape] + 1; number < starts[shape + 1]; number++) {
    least = Math.min(least, L.LineUtil.pointToSegmentDistance(point, at(number - 1), at(number)));
  }
  return least;
}

/** The row with a shape nearest to a point, within a reach. Of nested boxes, the smallest. */
function rowNear({ batches }, point, reach) {
  const near = grown([point.x, point.y, point.x, point.y], reach);
  let best = null;
  for (const batch of batches) {
    batch.rows.forEach((row, shape) => {
      const box = batch.bounds.subarray(4 * shape, 4 * shape + 4);
      if (row < 0 || !overlap(box, near)) return;
      const distance = distanceToShape(batch, shape, point), rank = distance + 1e-6 * (box[2] - box[0] + box[3] - box[1]);
      if (distance <= reach && !(best?.rank <= rank)) best = { row, rank };
    });
  }
  return best;
}

class ImageMap {
  /** `events` has `pick(layer, row)` and `fail(error)`. */
  constructor(container, events) {
    Object.assign(this, { container, events, map: null, extent: null, layers: [], ground: null });
  }

  /** At zoom 0 the extent just fits. The view is kept as long as the extent is the same. */
  open(extent) {
    if (String(extent) === String(this.extent)) return;
    this.map?.remove();
    const fit = viewAround(extent, (this.container.clientWidth || TILE) - 8, (this.container.clientHeight || TILE) - 8).scale;
    const crs = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(fit, 0, fit, 0) });
    const closest = this.container.classList.contains("pixels") ? Math.ceil(Math.log2(CLOSEST / fit)) : 16;
    this.map = L.map(this.container, { crs, minZoom: -3, maxZoom: Math.max(closest, 3), attributionControl: false, fadeAnimation: false });
    Object.assign(this, { extent, fit, shown: L.layerGroup().addTo(this.map), chosen: L.layerGroup().addTo(this.map) });
    const home = () => this.map.setView(cornersOf(extent).getCenter(), 0, { animate: false });
    const button = element("a", { href: "#", title: "Show all", role: "button", onclick: () => !home() }, "⌂");
    L.DomEvent.disableClickPropagation(button);
    this.map.zoomControl.getContainer().append(button);
    this.map.on("click", ({ latlng }) => this.pick(L.point(latlng.lng, latlng.lat)).catch(this.events.fail));
    this.map.on("mousemove", ({ latlng }) => {
      find("#position").textContent = `x ${latlng.lng.toFixed(1)}, y ${latlng.lat.toFixed(1)}`;
    });
    home();
  }

  get scale() {
    return this.fit * 2 ** this.map.getZoom();
  }

  tiles(painter, zIndex) {
    const layer = L.gridLayer({ tileSize: TILE, minZoom: -Infinity, maxZoom: Infinity, updateWhenZooming: false, zIndex });
    const fit = this.fit;
    layer.createTile = ({ x, y, z }, done) => {
      const side = TILE / (fit * 2 ** z), canvas = canvasOf(TILE, TILE);
      const view = viewOf([x * side, y * side, (x + 1) * side, (y + 1) * side], TILE, TILE);
      painter(canvas, view).catch(this.events.fail).then(() => done(null, canvas));
      return canvas;
    };
    return layer;
  }

  /** The first of `layers` is on top. */
  show(ground, layers) {
    this.container.classList.toggle("pixels", ground.pictures.length > 0);
    this.open(ground.extent);
    this.map.invalidateSize(); // The window may have changed while the map was hidden.
    Object.assign(this, { ground, layers });
    this.shown.clearLayers().addLayer(this.tiles((canvas, view) => paint(canvas, view, ground, layers.toReversed()), 1));
    for (const box of layers.flatMap((layer) => layer.covered)) {
      this.shown.addLayer(L.rectangle(cornersOf(box), { color: "white", weight: 1, dashArray: "5", fill: false, interactive: false }));
    }
  }

  /** Mark one row of a layer, or none. */
  choose(rows, row, shouldZoom) {
    this.chosen?.clearLayers();
    this.map?.closePopup();
    const box = rows && !rows.axes && boundsOf(rows, row);
    if (!box || !this.map) return;
    this.chosen.addLayer(this.tiles(async (canvas, view) => paintRows(canvas.getContext("2d"), view, rows, { row, halo: true, weight: 1.3 }), 2));
    this.chosen.addLayer(L.rectangle(cornersOf(grown(box, 2)), { color: "white", weight: 1.5, fill: false, interactive: false }));
    if (!shouldZoom) return;
    const maxZoom = this.ground.pictures.length ? Math.max(Math.floor(Math.log2(6 / this.fit)), 0) : 3;
    this.map.fitBounds(cornersOf(box), { padding: [50, 50], maxZoom, animate: false });
  }

  async pick(point) {
    const reach = CLICK_REACH / this.scale;
    const view = viewOf(grown([point.x, point.y, point.x, point.y], reach), 2 * CLICK_REACH, 2 * CLICK_REACH);
    for (const layer of this.layers.filter((each) => !each.axes)) {
      const found = [...new Set([layer, ...await rowsIn(layer, view)])]
        .map((rows) => ({ rows, ...rowNear(rows, point, reach) })).filter((each) => "row" in each);
      const listed = found.filter(({ rows, row }) => row < rows.listed);
      // The sample and the files may both hold the row; the table lists the sample's.
      const rankOf = ({ rows, rank }) => rank - (rows === layer ? reach / 50 : 0);
      const best = (layer.chunks.length && listed.length ? listed : found).sort((a, b) => rankOf(a) - rankOf(b))[0];
      if (!best) continue;
      if (best.rows === layer && best.row < layer.listed) return this.events.pick(layer, best.row);
      this.choose(best.rows, best.row, false);
      const lines = best.row < best.rows.listed
        ? [...best.rows.columns].map(([name, column]) => `${name}: ${cellText(column[best.row])}`)
        : ["This row is not among those listed."];
      return this.map.openPopup(element("div", {}, ...lines.map((line) => element("div", {}, line))), [point.y, point.x], { maxHeight: 240 });
    }
    return this.events.pick(null, null);
  }
}
