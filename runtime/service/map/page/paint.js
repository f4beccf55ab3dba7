// Layers of many marks on one canvas, which stay quick with thousands of cabs.

import { SYMBOLS } from "./symbols.js";

const PATHS = Object.fromEntries(Object.entries(SYMBOLS).map(([kind, { path }]) => [kind, new Path2D(path)]));
const GLOW_M = 650;
const FAR_ZOOM = 12.5;

export const palette = new Map();

export function colour(name) {
  if (!palette.has(name)) palette.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`));
  return palette.get(name);
}

// Each mark has a position `at`, and `paint` draws it about the pen's origin.
export const Marks = L.Path.extend({
  options: { interactive: false },
  initialize(renderer, paint) {
    L.setOptions(this, { renderer });
    Object.assign(this, { paint, marks: [] });
  },
  show(marks) {
    this.marks = marks;
    this.redraw();
  },
  _project() {
    for (const mark of this.marks) mark.point = this._map.latLngToLayerPoint(mark.at);
  },
  _update() {
    this._pxBounds = this._renderer._bounds;
    this._updatePath();
  },
  _updatePath() {
    const { _ctx: pen, _drawing: isDrawing, _bounds: bounds } = this._renderer;
    if (!isDrawing) return;
    const inSight = bounds.pad(0.25);
    for (const mark of this.marks) {
      if (!inSight.contains(mark.point)) continue;
      pen.save();
      pen.translate(mark.point.x, mark.point.y);
      this.paint(pen, mark, this._map);
      pen.restore();
    }
  },
});

export function sign(pen, { kind, tally, heading = 0, scale = 1, isFaint }, map) {
  const size = map.getZoom() < FAR_ZOOM ? 0.8 * scale : scale;
  pen.rotate(heading);
  pen.scale(size, size);
  pen.setLineDash([]);
  Object.assign(pen, { globalAlpha: isFaint ? 0.45 : 1, lineWidth: 2.5, lineJoin: "round" });
  Object.assign(pen, { strokeStyle: colour("land"), fillStyle: colour(kind ?? "idle") });
  if (tally) {
    pen.font = "bold 12px system-ui";
    pen.strokeText(tally, 12, 4);
    return pen.fillText(tally, 12, 4);
  }
  if (kind !== "place") pen.stroke(PATHS[kind]);
  pen.fill(PATHS[kind]);
}

export function glow(pen, { at, strength }, map) {
  const radius = map.project(at.toBounds(2 * GLOW_M).getNorthEast()).x - map.project(at).x;
  const fade = pen.createRadialGradient(0, 0, 0, 0, 0, radius);
  for (const [share, alpha] of [[0, "ff"], [0.3, "b0"], [0.65, "38"], [1, "00"]]) fade.addColorStop(share, colour("demand") + alpha);
  Object.assign(pen, { globalAlpha: strength, fillStyle: fade });
  pen.fillRect(-radius, -radius, 2 * radius, 2 * radius);
}
