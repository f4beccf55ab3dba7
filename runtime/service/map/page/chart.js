// The map itself: what is drawn where, what a tap means, and what is in view.

import { element } from "./dom.js";
import { colour, glow, Marks, palette, sign } from "./paint.js";
import { cabKey, forecastOf, isPlaced, jobIn, jobKey, pair } from "./scene.js";
import { SYMBOLS } from "./symbols.js";
import * as words from "./words.js";

const LEAST_MOVE_M = 15; // Less is the drift of a standing receiver, and gives no heading.
const WILD_BEYOND_M = 600_000;
const CROWD = 1000; // More cabs than this are drawn small.
const MOST_LINES = 300; // Of one kind. More would hide the cabs, so only a chosen one's is drawn.
const MOST_LABELLED_ZONES = 40;
const OUTLYING_SHARE = 0.04; // At each side.
const REACH_PX = { mouse: 12, touch: 22 };
const CLEAR = { paddingTopLeft: [70, 95], paddingBottomRight: [70, 40], animate: false }; // Of the buttons and the edges.
const DOTTED = "2 6";
const WAYS = { move: { weight: 1.2, dashArray: "5 4" }, sent: { weight: 1 }, send: {}, hold: { dashArray: DOTTED } };

const latLng = ({ latitude, longitude }) => L.latLng(latitude, longitude);
const flipped = (point) => latLng(pair(point));
const position = (at) => ({ latitude: at.wrap().lat, longitude: at.wrap().lng });

function label(at, text, className, { dropPx = 0, ...options } = {}) {
  const icon = L.divIcon({ html: element("span", {}, text), className: `label ${className}`, iconSize: [0, 0], iconAnchor: [0, -dropPx] });
  return L.marker(at, { icon, interactive: false, keyboard: false, ...options });
}

export class Chart {
  #map;
  #canvas;
  #layers;
  #painted;
  #marks = new Map(); // The cabs and the jobs, by key.
  #stands = [];
  #demand;
  #chosenKeys = [];
  #fleet = [];
  #isFollowing = true; // Until the dispatcher takes the view over.
  #revealed = [];

  constructor(container, { onMark, onPlace, onPoint }) {
    const map = (this.#map = L.map(container, { zoomSnap: 0.25, minZoom: 3, maxZoom: 19 }).setView([0, 0], 3));
    map.attributionControl.setPrefix(false);
    L.control.scale({ imperial: false, position: "bottomright" }).addTo(map);
    const panes = ["ground", "demand", "names", "lines", "signs"]; // From the bottom up.
    panes.forEach((name, level) => Object.assign(map.createPane(name).style, { zIndex: 400 + 10 * level, pointerEvents: "none" }));
    this.#canvas = Object.fromEntries(panes.map((pane) => [pane, L.canvas({ pane })]));
    this.#layers = Object.fromEntries(["ground", "plan", "chosen", "pointed"].map((name) => [name, L.layerGroup().addTo(map)]));
    this.#painted = Object.fromEntries(
      Object.entries({ demand: glow, names: sign, signs: sign }).map(([pane, paint]) => [pane, new Marks(this.#canvas[pane], paint).addTo(map)]),
    );

    map.on("click", (event) => {
      const mark = this.#nearest(this.#marks.values(), event);
      if (mark) onMark(mark.key, position(event.latlng));
      else onPlace(position(event.latlng));
    });
    map.on("contextmenu", (event) => onPlace(position(event.latlng)));
    container.addEventListener("pointermove", (event) => {
      if (event.pointerType !== "mouse") return;
      const mark = this.#nearest([...this.#stands, ...this.#marks.values()], { layerPoint: map.mouseEventToLayerPoint(event), originalEvent: event });
      container.classList.toggle("on-mark", this.#marks.has(mark?.key));
      onPoint(mark?.key);
    });
    container.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target === container) onPlace(position(map.getCenter()));
    });
    const takeOver = () => ([this.#isFollowing, this.#revealed] = [false, []]);
    for (const type of ["pointerdown", "wheel"]) container.addEventListener(type, takeOver, { capture: true, passive: true });
    container.addEventListener("keydown", ({ key }) => /^(Arrow.*|[-+=_])$/.test(key) && takeOver());
    new ResizeObserver(() => (this.#isFollowing ? this.#follow() : this.reveal(this.#revealed))).observe(container);
  }

  #nearest(marks, { layerPoint, originalEvent }) {
    let [nearest, leastPx] = [null, REACH_PX[originalEvent.pointerType] ?? REACH_PX.touch];
    for (const mark of marks) {
      const gapPx = mark.point.distanceTo(layerPoint);
      if (gapPx <= leastPx) [nearest, leastPx] = [mark, gapPx];
    }
    return nearest;
  }

  drawGround(settings, zones) {
    palette.clear(); // The colour scheme may have changed.
    this.#demand = undefined;
    const ground = this.#layers.ground.clearLayers();
    if (settings.tiles) {
      const attribution = element("span", {}, settings.tiles_credit).innerHTML;
      L.tileLayer(settings.tiles, { attribution, maxZoom: 19 }).addTo(ground);
    }
    const outline = { renderer: this.#canvas.ground, interactive: false, color: colour("border"), weight: 1.2 };
    const outlines = L.geoJSON(zones, { ...outline, fill: !settings.tiles, fillColor: colour("land"), fillOpacity: 1 }).addTo(ground);
    if (zones.features.length <= MOST_LABELLED_ZONES) {
      outlines.eachLayer((zone) => label(zone.getCenter(), zone.feature.properties.name, "zone", { pane: "names" }).addTo(ground));
    }
    const places = (settings.tiles ? [] : settings.places).map((point) => ({ at: flipped(point), kind: "place", scale: 0.7 }));
    this.#stands = Object.entries(settings.stands).map(([name, point]) => ({ key: `stand:${name}`, name, at: flipped(point), kind: "stand", scale: 1.25 }));
    this.#painted.names.show([...places, ...this.#stands]);
    if (this.#isFollowing && !this.#fleet.length) this.#map.setView(flipped(settings.centre), 12.5, { animate: false });
  }

  drawDemand(rows) {
    if (rows === this.#demand) return;
    this.#demand = rows;
    const most = Math.max(...(rows ?? []).map((row) => row[2]));
    this.#painted.demand.show((rows ?? []).map((row) => ({ at: flipped(row), strength: (row[2] / most) ** 0.75 })));
  }

  drawFleet({ cabs, jobs, advice }, standsOut, showsAdvice, hasChoice) {
    const placed = [...cabs.values()].filter(isPlaced);
    const scale = placed.length > CROWD ? 0.55 : 1;
    const marks = placed.map((cab) => {
      const [key, at] = [cabKey(cab.taxi_id), latLng(cab)];
      const before = this.#marks.get(key);
      const aim = forecastOf(cab) ?? jobs.get(cab.job_id);
      const hasMoved = before && before.at.distanceTo(at) >= LEAST_MOVE_M;
      const course = hasMoved ? heading(before.at, at) : (before?.course ?? (isPlaced(aim) ? heading(at, latLng(aim)) : undefined));
      const name = `${cab.taxi_id}: ${SYMBOLS[cab.state].label.toLowerCase()}`;
      const isMoving = cab.state === "busy" || cab.state === "en_route";
      return { key, name, at, kind: cab.state, course, heading: isMoving ? course : 0, scale, isFaint: !standsOut(cab) };
    });
    const ways = { sent: [], send: [], hold: [], move: [] };
    for (const job of [...jobs.values()].filter(isPlaced)) {
      const [cab, isSent] = [cabs.get(job.taxi_id), job.action === "sent"];
      const look = isSent ? { kind: "pickup", scale, isFaint: hasChoice } : { kind: "job", scale: 1.2 * scale };
      marks.push({ key: jobKey(job.job_id), name: `Job ${job.job_id}`, at: latLng(job), ...look });
      if (isPlaced(cab)) ways[job.action].push([cab, job]);
    }
    const queues = new Map(); // The cabs at a stand hide each other, so it says how many they are.
    for (const each of advice.values()) {
      if (each.action === "stay") queues.set(each.stand, (queues.get(each.stand) ?? 0) + 1);
      else if (showsAdvice) ways.move.push([cabs.get(each.taxi_id), each]);
    }
    const tallies = this.#stands.filter(({ name }) => queues.get(name) > 1).map(({ at, name }) => ({ at, tally: queues.get(name) }));
    this.#marks = new Map(marks.map((mark) => [mark.key, mark]));
    marks.sort((one, other) => Boolean(other.isFaint) - Boolean(one.isFaint));
    this.#painted.signs.show([...marks, ...(hasChoice ? [] : tallies)]);

    const layer = this.#layers.plan.clearLayers();
    const opacity = hasChoice || scale < 1 ? 0.45 : 0.9;
    for (const [kind, style] of Object.entries(WAYS)) {
      if (ways[kind].length <= MOST_LINES) this.#lines(ways[kind], kind === "move" ? "idle" : "job", { opacity, ...style }).addTo(layer);
    }

    this.#fleet = placed.filter((cab) => !cab.troubles.includes("outside_area"));
    if (this.#isFollowing) this.#follow();
  }

  drawChosen(scene, { cab, place }) {
    const layer = this.#layers.chosen.clearLayers();
    this.#chosenKeys = [cab && cabKey(cab.taxiId), place && jobKey(place.jobId)];
    const ownCab = (each) => scene.cabs.get(each?.taxi_id);
    // A cab on a fare comes by way of that fare's end.
    const way = (from, to, colourName, weight) => {
      const style = { weight, dashArray: from.prediction ? DOTTED : null };
      if (isPlaced(from)) this.#lines([[from, forecastOf(from), to]], colourName, style).addTo(layer);
    };
    if (isPlaced(place)) {
      const badges = []; // Cabs at one stand share one.
      place.answer?.cabs?.map(ownCab).forEach((ranked, rank) => {
        if (!isPlaced(ranked)) return;
        way(ranked, place, "ink", 1.2);
        const point = this.#map.project(latLng(ranked));
        const shared = badges.find((badge) => badge.point.distanceTo(point) < REACH_PX.touch);
        if (shared) shared.text += ` ${rank + 1}`;
        else badges.push({ point, at: latLng(ranked), text: `${rank + 1}` });
      });
      for (const { at, text } of badges) label(at, text, "ranked").addTo(layer);
      const own = place.jobId !== undefined && ownCab(jobIn(scene, place.jobId));
      if (own && scene.jobs.has(place.jobId)) way(own, place, "job", 3.5);
      label(latLng(place), place.jobId ?? "Caller", "ringed below caller").addTo(layer);
    }
    if (isPlaced(cab?.answer)) {
      const { answer } = cab;
      const advice = scene.advice.get(answer.taxi_id);
      if (answer.pickup) way(answer, pair(answer.pickup), "job", 3.5);
      if (advice?.action === "move") this.#lines([[answer, advice]], "idle", { weight: 3, dashArray: "5 6" }).addTo(layer);
      this.#drawTrip(answer, layer);
      const side = !place && forecastOf(answer)?.latitude > answer.latitude ? "below" : ""; // Clear of its likely end.
      label(latLng(answer), answer.taxi_id, `ringed ${side}`, { zIndexOffset: 1000 }).addTo(layer);
    }
  }

  #drawTrip(cab, layer) {
    const trace = cab.trace.map(pair).filter((fix) => isPlaced(fix) && latLng(fix).distanceTo(latLng(cab)) < WILD_BEYOND_M);
    this.#lines([trace], "land", { weight: 7 }).addTo(layer);
    this.#lines([trace], "busy", { weight: 3.5 }).addTo(layer);
    const forecast = forecastOf(cab);
    if (!forecast) return;
    if (forecast.radius_m) {
      const disc = { renderer: this.#canvas.lines, interactive: false, color: colour("busy"), weight: 1.5 };
      L.circle(latLng(forecast), { ...disc, radius: forecast.radius_m, fillOpacity: 0.06 }).addTo(layer);
      for (const area of cab.likely_areas) {
        const radius = 8 + 36 * Math.sqrt(area.probability);
        L.circleMarker(latLng(area), { ...disc, radius, stroke: false, fillOpacity: 0.22 }).addTo(layer);
        label(latLng(area), words.percent(area.probability), "chance", { zIndexOffset: -1000, dropPx: radius }).addTo(layer);
      }
    }
    this.#lines([[cab, forecast]], "busy", { dashArray: "6 6" }).addTo(layer);
    label(latLng(forecast), "", "end", { zIndexOffset: 2000 }).addTo(layer);
  }

  #lines(ways, colourName, style = {}) {
    const stops = ways.map((way) => way.filter(isPlaced).map(latLng));
    return L.polyline(stops, { renderer: this.#canvas.lines, interactive: false, color: colour(colourName), weight: 2, ...style });
  }

  point(key) {
    const mark = this.#marks.get(key) ?? this.#stands.find((stand) => stand.key === key);
    const layer = this.#layers.pointed.clearLayers();
    if (mark && !this.#chosenKeys.includes(key)) label(mark.at, mark.name, "ringed pointed", { zIndexOffset: 500 }).addTo(layer);
  }

  // Brings these into view, clear of the buttons, and keeps them there if the map changes size.
  reveal(things) {
    const map = this.#map.invalidateSize({ pan: false });
    this.#revealed = things.filter(isPlaced);
    if (!this.#revealed.length) return;
    this.#isFollowing = false;
    const places = this.#revealed.map(latLng);
    const clear = L.bounds(CLEAR.paddingTopLeft, map.getSize().subtract(CLEAR.paddingBottomRight));
    if (places.every((at) => clear.contains(map.latLngToContainerPoint(at)))) return;
    map.fitBounds(places, { ...CLEAR, maxZoom: map.getZoom() });
  }

  frameAll() {
    [this.#isFollowing, this.#revealed] = [false, []];
    if (this.#fleet.length) this.#map.fitBounds(this.#fleet.map(latLng), { ...CLEAR, maxZoom: 14 });
  }

  // The bulk of the fleet, as it signs on: one cab out of town must not shrink the city to a dot.
  #follow() {
    const [map, cabs] = [this.#map.invalidateSize({ pan: false }), this.#fleet];
    if (!cabs.length) return;
    const trim = Math.floor(cabs.length * OUTLYING_SHARE);
    const [latitudes, longitudes] = ["latitude", "longitude"].map((axis) => cabs.map((cab) => cab[axis]).sort((a, b) => a - b));
    const bulk = L.latLngBounds([trim, cabs.length - 1 - trim].map((place) => [latitudes[place], longitudes[place]]));
    const zoom = Math.min(14, map.getBoundsZoom(bulk.pad(0.12)));
    if (!map.getBounds().contains(bulk) || zoom - map.getZoom() > 0.5) map.setView(bulk.getCenter(), zoom, { animate: false });
  }
}

// Radians clockwise from north.
function heading(from, to) {
  return Math.atan2((to.lng - from.lng) * Math.cos((from.lat * Math.PI) / 180), to.lat - from.lat);
}
