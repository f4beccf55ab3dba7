// Numbers and places as a dispatcher reads them.

const AT_STAND_M = 250;
const NEAR_STAND_M = 600;

export const count = (number) => number.toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const distance = (m) => (m < 950 ? `${Math.round(m / 10) * 10} m` : `${(m / 1000).toFixed(1)} km`);

const wholeMinutes = (seconds) => Math.max(0, Math.round(seconds / 60));

export const minutes = (seconds) => (seconds < 30 ? "<1 min" : `${wholeMinutes(seconds)} min`);

export function band(lowS, highS) {
  const [low, high] = [lowS, highS].map(wholeMinutes);
  return low === high ? minutes(highS) : `${low}–${high} min`;
}

export function age(seconds) {
  if (seconds < 90) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 5400) return minutes(seconds);
  if (seconds < 172_800) return plural(Math.round(seconds / 3600), "hour");
  const days = Math.round(seconds / 86_400);
  return days < 730 ? plural(days, "day") : plural(Math.floor(days / 365.25), "year");
}

export function clock(unixS, timeZone, timeStyle = "medium") {
  return new Date(1000 * unixS).toLocaleTimeString("en-GB", { timeZone, timeStyle });
}

// Rounded, where a clock would cut off the seconds and so disagree with `minutes`.
export const nearestMinute = (unixS, timeZone) => clock(unixS + 30, timeZone, "short");

// No line breaks between a number and its unit.
export const sentence = (text) => text && `${text[0].toUpperCase()}${text.slice(1)}.`.replace(/(\d) (s|min)\b/g, "$1\xa0$2");

// A cab's message, with its silence in the page's own units.
export function trouble({ message, troubles }) {
  const lack = troubles.length ? "no usable fix" : "silent";
  return message?.replace(/^no usable fix for (\d+) s/, (_, seconds) => `${lack} for ${age(+seconds)}`);
}

// As "near Trindade" or "in Baixa", or nothing where no stand or zone is known.
export function where({ latitude, longitude }, { settings, zones }) {
  if (latitude === null) return "";
  const here = L.latLng(latitude, longitude);
  const gaps = Object.entries(settings.stands).map(([name, [x, y]]) => [here.distanceTo([y, x]), name]);
  const [gapM, stand] = gaps.reduce((best, next) => (next[0] < best[0] ? next : best), [NEAR_STAND_M]);
  if (stand) return `${gapM <= AT_STAND_M ? "at" : "near"} ${stand}`;
  const zone = zones.features.find(({ geometry }) => holds(geometry, longitude, latitude));
  return zone ? `in ${zone.properties.name}` : "";
}

// From inside, a line to the east crosses the outline an odd number of times.
function holds({ type, coordinates = [] }, x, y) {
  let isInside = false;
  for (const ring of type === "MultiPolygon" ? coordinates.flat() : coordinates) {
    for (let corner = 1; corner < ring.length; corner++) {
      const [[x0, y0], [x1, y1]] = [ring[corner - 1], ring[corner]];
      if (y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0)) isInside = !isInside;
    }
  }
  return isInside;
}
