// The map itself. It is drawn on canvases, which stay quick with thousands of cabs.

import { element } from "./dom.js";
import { SYMBOLS } from "./symbols.js";
import * as words from "./words.js";

const PATHS = Object.fromEntries(Object.entries(SYMBOLS).map(([kind, { path }]) => [kind, new Path2D(path)]));
const LEAST_MOVE_M = 15; // Less is the drift of a standing receiver, and gives no heading.
const WILD_BEYOND_M = 600_000;
const CROWD = 1000; // More cabs than this are drawn small.
const MOST_LABELLED_ZONES = 40;
const OUTLYING_SHARE = 0.04; // At each side.

const latLng = ({ latitude, longitude }) => L.latLng(latitude, longitude);
const flipped = ([longitude, latitude]) => L.latLng(latitude, longitude);
const isPlaced = (thing) => Math.abs(thing?.latitude ?? NaN) <= 90 && Math.abs(thing.longitude ?? NaN) <= 180;

let palette = new Map();
function colour(name) {
  if (!palette.has(name)) palette.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`));
  return palette.get(name);
}

// Leaflet's circle, with its hit testing, drawn as one of the symbols.
const Sign = L.CircleMarker.extend({
  options: { radius: 9, bubblingMouseEvents: false, heading: 0, scale: 1, isFaint: false },
  _updatePath() {
    const { _ctx: pen, _drawing: isDrawing } = this._renderer;
    if (!isDrawing || this._empty()) return;
    const { kind, heading, scale, isFaint } = this.options;
    pen.save();
    pen.translate(this._point.x, this._point.y);
    pen.rotate(kind === "busy" ? heading : 0);
    pen.scale(scale, scale);
    pen.setLineDash([]);
    Object.assign(pen, { globalAlpha: isFaint ? 0.5 : 1, lineWidth: 2.5, lineJoin: "round" });
    Object.assign(pen, { strokeStyle: colour("ground"), fillStyle: colour(kind) });
    if (kind !== "place") pen.stroke(PATHS[kind]);
    pen.fill(PATHS[kind]);
    pen.restore();
  },
});

function label(place, text, className, options = {}) {
  const html = element("span", {}, text);
  const icon = L.divIcon({ html, className: `label ${className}`, iconSize: [0, 0] });
  return L.marker(place, { icon, interactive: false, keyboard: false, ...options });
}

export class Chart {
  #map;
  #canvas;
  #onCab;
  #signs = new Map();
  #layers;
  #isFramed = false;

  constructor(container, { onCab, onPlace }) {
    const map = (this.#map = L.map(container, { zoomSnap: 0.25, minZoom: 3, maxZoom: 19 }).setView([0, 0], 3));
    map.attributionControl.setPrefix(false);
    L.control.scale({ imperial: false, position: "bottomright" }).addTo(map);
    this.#onCab = onCab;
    // From the bottom up. Only the cabs' canvas takes the pointer.
    this.#canvas = Object.fromEntries(
      ["ground", "names", "lines", "cabs", "marks"].map((name, level) => {
        Object.assign(map.createPane(name).style, { zIndex: 400 + 10 * level, pointerEvents: name === "cabs" ? "" : "none" });
        return [name, L.canvas({ pane: name, tolerance: L.Browser.mobile ? 8 : 2 })];
      }),
    );
    this.#layers = Object.fromEntries(["ground", "plan", "chosen"].map((name) => [name, L.layerGroup().addTo(map)]));

    const choose = ({ lat, lng }) => onPlace({ latitude: lat, longitude: lng });
    map.on("click", (event) => choose(event.latlng.wrap()));
    container.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target === container) choose(map.getCenter().wrap());
    });
    new ResizeObserver(() => map.invalidateSize()).observe(container);
  }

  forgetColours() {
    palette = new Map();
  }

  drawGround(settings, zones) {
    const ground = this.#layers.ground.clearLayers();
    const style = { renderer: this.#canvas.ground, interactive: false };
    if (settings.tiles) {
      const attribution = element("span", {}, settings.tiles_credit).innerHTML;
      L.tileLayer(settings.tiles, { attribution, maxZoom: 19 }).addTo(ground);
    }
    const outline = { ...style, color: colour("border"), weight: 1.2, fillColor: colour("land") };
    const outlines = L.geoJSON(zones, { ...outline, fill: !settings.tiles, fillOpacity: 1 }).addTo(ground);
    if (!settings.tiles) {
      for (const place of settings.places) new Sign(flipped(place), { ...style, kind: "place" }).addTo(ground);
    }
    if (zones.features.length <= MOST_LABELLED_ZONES) {
      outlines.eachLayer((zone) => label(zone.getCenter(), zone.feature.properties.name, "zone", { pane: "names" }).addTo(ground));
    }
    if (!this.#isFramed) this.#map.setView(flipped(settings.centre), 12.5, { animate: false });
  }

  drawCabs(cabs, standsOut) {
    const placed = cabs.filter(isPlaced);
    const scale = placed.length > CROWD ? 0.55 : 1;
    const gone = new Set(this.#signs.keys());
    for (const cab of placed) {
      gone.delete(cab.taxi_id);
      const place = latLng(cab);
      const sign = this.#signs.get(cab.taxi_id) ?? this.#addSign(cab, place);
      const before = sign.getLatLng();
      if (before.distanceTo(place) >= LEAST_MOVE_M) sign.options.heading = heading(before, place);
      Object.assign(sign.options, { kind: cab.state, scale, isFaint: !standsOut(cab) });
      sign.setLatLng(place);
    }
    for (const taxiId of gone) {
      this.#signs.get(taxiId).remove();
      this.#signs.delete(taxiId);
    }
    // At first on the bulk of the fleet: one cab out of town must not shrink the city to a dot.
    if (!this.#isFramed) this.frame(cabs, OUTLYING_SHARE);
  }

  drawPlan(plan, cabs) {
    const layer = this.#layers.plan.clearLayers();
    const cabOf = new Map(cabs.map((cab) => [cab.taxi_id, cab]));
    plan.jobs.forEach((job, place) => {
      if (!isPlaced(job)) return;
      new Sign(latLng(job), { renderer: this.#canvas.marks, interactive: false, kind: "job", scale: 1.15 }).addTo(layer);
      const { taxi_id, action } = plan.steps[place];
      const cab = cabOf.get(taxi_id);
      if (isPlaced(cab)) this.#line([cab, job].map(latLng), "job", { dashArray: action === "hold" ? "2 6" : null }).addTo(layer);
    });
  }

  drawChosen(choice, answer, cabs) {
    const layer = this.#layers.chosen.clearLayers();
    if (choice && "taxiId" in choice && isPlaced(answer)) this.#drawTrip(answer, layer);
    if (choice && "latitude" in choice) {
      answer?.cabs?.forEach(({ taxi_id, busy }, place) => {
        const cab = cabs.find((each) => each.taxi_id === taxi_id);
        if (!isPlaced(cab)) return;
        const stops = busy && isPlaced(cab.prediction) ? [cab, cab.prediction, choice] : [cab, choice];
        this.#line(stops.map(latLng), "ink", { weight: 1.5, dashArray: busy ? "2 6" : null }).addTo(layer);
        label(latLng(cab), String(place + 1), "ranked", { zIndexOffset: -100 * place }).addTo(layer);
      });
      this.#dot(choice, 6).addTo(layer);
    }
  }

  // Brings a cab and its likely end into view, if they are not there already.
  reveal(cab) {
    const bounds = L.latLngBounds([cab, cab.prediction].filter(isPlaced).map(latLng));
    if (bounds.isValid() && !this.#map.getBounds().contains(bounds)) {
      this.#map.fitBounds(bounds.pad(0.3), { maxZoom: this.#map.getZoom() });
    }
  }

  #drawTrip(cab, layer) {
    const { prediction } = cab;
    const trace = cab.trace.map(flipped).filter((place) => place.distanceTo(latLng(cab)) < WILD_BEYOND_M);
    this.#line(trace, "ground", { weight: 7 }).addTo(layer);
    this.#line(trace, "busy", { weight: 3.5 }).addTo(layer);
    if (isPlaced(prediction)) {
      const disc = { renderer: this.#canvas.lines, interactive: false, color: colour("busy"), weight: 1.5 };
      if (prediction.radius_m) {
        L.circle(latLng(prediction), { ...disc, radius: prediction.radius_m, fillOpacity: 0.07 }).addTo(layer);
        for (const area of cab.likely_areas) {
          const radius = 8 + 36 * Math.sqrt(area.probability);
          L.circleMarker(latLng(area), { ...disc, radius, stroke: false, fillOpacity: 0.22 }).addTo(layer);
          label(latLng(area), words.percent(area.probability), "chance", { pane: "cabs" }).addTo(layer); // Under the dot.
        }
      }
      this.#line([cab, prediction].map(latLng), "busy", { dashArray: "6 6" }).addTo(layer);
      this.#dot(prediction, 5).addTo(layer);
    }
    const ring = { renderer: this.#canvas.marks, interactive: false, color: colour("ink"), weight: 2, fill: false };
    L.circleMarker(latLng(cab), { ...ring, radius: 13 }).addTo(layer);
    label(latLng(cab), cab.taxi_id, "chosen").addTo(layer);
  }

  #addSign(cab, place) {
    const towards = isPlaced(cab.prediction) ? heading(place, latLng(cab.prediction)) : 0;
    const sign = new Sign(place, { renderer: this.#canvas.cabs, kind: cab.state, heading: towards });
    sign.bindTooltip(() => element("span", {}, `${cab.taxi_id}: ${sign.options.kind}`), { direction: "top", offset: [0, -8] });
    sign.on("click", () => {
      sign.closeTooltip(); // It would hide the chosen cab's label, and after a tap it would stay.
      this.#onCab(cab.taxi_id);
    });
    this.#signs.set(cab.taxi_id, sign.addTo(this.#map));
    return sign;
  }

  #line(places, colourName, style = {}) {
    return L.polyline(places, { renderer: this.#canvas.lines, interactive: false, color: colour(colourName), weight: 2, ...style });
  }

  #dot(place, radius) {
    const style = { color: colour("ground"), fillColor: colour("ink"), fillOpacity: 1, weight: 2 };
    return L.circleMarker(latLng(place), { renderer: this.#canvas.marks, interactive: false, radius, ...style });
  }

  frame(fleet, shareLeftOut = 0) {
    const cabs = fleet.filter(isPlaced);
    if (!cabs.length) return;
    const trim = Math.floor(cabs.length * shareLeftOut);
    const [latitudes, longitudes] = ["latitude", "longitude"].map((axis) => cabs.map((cab) => cab[axis]).sort((a, b) => a - b));
    const corners = [trim, cabs.length - 1 - trim].map((place) => [latitudes[place], longitudes[place]]);
    this.#map.fitBounds(L.latLngBounds(corners).pad(0.12), { maxZoom: 14, animate: false });
    this.#isFramed = true;
  }
}

// Radians clockwise from north.
function heading(from, to) {
  return Math.atan2((to.lng - from.lng) * Math.cos((from.lat * Math.PI) / 180), to.lat - from.lat);
}
