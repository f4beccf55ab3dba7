// A trace is a list of fixes, [longitude, latitude] or [longitude, latitude, Unix seconds].
const STEP_M = 120; // A drawn cab does 29 km/h: the model takes fixes with no times as 15 s apart.

// Metres east and south of Porto's centre, and back.
export const toMetres = ([longitude, latitude]) => [(longitude + 8.611) * 83_730, (41.152 - latitude) * 111_195];
export const toDegrees = ([x, y]) => [x / 83_730 - 8.611, 41.152 - y / 111_195].map((angle) => +angle.toFixed(5));

// The trace, carried on in a straight line to within a step of the goal.
export function driveTo(fixes, goal) {
  if (!fixes.length) return [goal];
  const [from, to] = [fixes.at(-1), goal].map(toMetres);
  const steps = Math.hypot(to[0] - from[0], to[1] - from[1]) / STEP_M;
  const after = (step) => toDegrees(from.map((start, axis) => start + ((to[axis] - start) * step) / steps));
  return [...fixes, ...Array.from({ length: steps }, (_, step) => after(step + 1))];
}

// Lines of numbers, which may have a header; JSON pairs; or a GeoJSON line. Anything else throws.
export function parse(text) {
  const fixes = /^\s*[[{]/.test(text) ? fromJson(JSON.parse(text)) : fromLines(text);
  const width = fixes[0]?.length === 3 ? 3 : 2;
  const bad = fixes.findIndex((fix) => fix?.length !== width || !Array.from(fix).every(Number.isFinite));
  if (bad >= 0) throw new Error(`fix ${bad + 1} is not a longitude${width === 3 ? ", a latitude and a Unix time" : " and a latitude"}`);
  return width === 3 ? fixes.sort((a, b) => a[2] - b[2]) : fixes;
}

function fromLines(text) {
  const lines = text.split(/[\r\n]+/).map((line) => line.trim()).filter(Boolean);
  if (lines.length > 1 && !/\d/.test(lines[0])) lines.shift();
  return lines.map((line) => line.split(/\s*[,;]\s*|\s+/).map((cell) => (cell ? Number(cell) : NaN)));
}

function fromJson(json) {
  if (Array.isArray(json)) return json;
  const feature = json.features?.[0] ?? json;
  const line = feature.geometry ?? feature;
  if (line.type !== "LineString") throw new Error("this JSON is neither a list of fixes nor a LineString");
  return line.coordinates.map((position) => position.slice(0, 2)); // A third number is an altitude.
}
