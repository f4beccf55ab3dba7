// Numbers as a dispatcher reads them.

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

// A prediction counts from the cab's last fix, and the page from now. Null without times.
export function timeLeft({ prediction }, now) {
  if (prediction?.remaining_s == null) return null;
  const left = (seconds) => Math.max(0, prediction.as_of + seconds - now);
  const { remaining_s, remaining_low_s, remaining_high_s } = prediction;
  return { median: left(remaining_s), low: left(remaining_low_s), high: left(remaining_high_s) };
}
