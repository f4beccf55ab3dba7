// Draw a trace and its answer, in a view that follows them.
import { toDegrees, toMetres } from "./trace.js";

const PLACES = {
  Boavista: [-8.6291, 41.1579], Aliados: [-8.611, 41.1485], Campanhã: [-8.5857, 41.1488], Foz: [-8.674, 41.151],
  Gaia: [-8.607, 41.13], Matosinhos: [-8.689, 41.183], "São João": [-8.602, 41.182], Airport: [-8.67, 41.237],
};
const LEAST_SPAN_M = 2500;

const map = document.getElementById("map");
const set = (selector, attributes) =>
  Object.entries(attributes).forEach(([name, value]) => map.querySelector(selector).setAttribute(name, value));
let size; // In pixels. Asking for it at every fix would make a long trace slow.
const measure = () => (size = [map.clientWidth, map.clientHeight]);
let view = { centre: [0, 0], metresPerPixel: 15 };

const toPixels = (fix) => toMetres(fix).map((m, axis) => (m - view.centre[axis]) / view.metresPerPixel + size[axis] / 2);

export function placeOf({ clientX, clientY }) {
  const { x, y } = map.getBoundingClientRect();
  return toDegrees([clientX - x, clientY - y].map((px, axis) => view.centre[axis] + (px - size[axis] / 2) * view.metresPerPixel));
}

// Keep a cab and a ring in sight. The view moves only when they leave it, or have become small in it.
export function follow(cab, end, radiusM, keepsWide = false) {
  measure();
  const [cabM, endM] = [cab, end].map(toMetres);
  const ranges = [0, 1].map((axis) => [Math.min(cabM[axis], endM[axis] - radiusM), Math.max(cabM[axis], endM[axis] + radiusM)]);
  const tightest = Math.max(...ranges.map(([low, high], axis) => Math.max(high - low, LEAST_SPAN_M) / size[axis]));
  const inSight = ranges.every((range, axis) =>
    range.every((m) => Math.abs(m - view.centre[axis]) / view.metresPerPixel < size[axis] / 2 - 10));
  if (inSight && (keepsWide || view.metresPerPixel < 2.2 * tightest)) return;
  view = { centre: ranges.map(([low, high]) => (low + high) / 2), metresPerPixel: Math.max(1.35 * tightest, keepsWide ? view.metresPerPixel : 0) };
}

export function draw(fixes, answer) {
  measure();
  set("#trace", { points: fixes.map(toPixels).join(" ") });
  set("#cab", fixes.length ? { display: "inline", transform: `translate(${toPixels(fixes.at(-1))})` } : { display: "none" });
  set("#forecast", { display: answer ? "inline" : "none" });
  if (answer) {
    set("#forecast", { transform: `translate(${toPixels([answer.longitude, answer.latitude])})` });
    set("#ring", { r: answer.radius_m / view.metresPerPixel });
  }
  map.querySelector("#places").replaceChildren(...Object.entries(PLACES).map(([name, place]) => {
    const label = document.createElementNS(map.namespaceURI, "text");
    label.setAttribute("transform", `translate(${toPixels(place)}) translate(0 20)`);
    label.textContent = name;
    return label;
  }));
  const mostM = 120 * view.metresPerPixel;
  const barM = [5, 2, 1].map((digit) => digit * 10 ** Math.floor(Math.log10(mostM))).find((m) => m <= mostM);
  set("#scale path", { d: `M14 27v5h${barM / view.metresPerPixel}v-5` });
  map.querySelector("#scale text").textContent = barM < 1000 ? `${barM} m` : `${barM / 1000} km`;
}
