// Each kind of thing has a shape of its own, so that colour is never the only sign.
// The map and the panels draw the same paths, in a box from -8 to 8.

export const SYMBOLS = {
  busy: { label: "Busy", path: "M0-7.5 6 6.5 0 3.5-6 6.5Z" },
  idle: { label: "Idle", path: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0Z" },
  en_route: { label: "En route", path: "M0-6L6 0 0 6-6 0Z" },
  off_duty: { label: "Off duty", path: "M-5-2h10v4h-10Z" },
  unavailable: { label: "Unavailable", path: "M-4.5-4.5h9v9h-9Z" },
  stale: { label: "Stale", path: "M0-2.4 4-6.4 6.4-4 2.4 0 6.4 4 4 6.4 0 2.4-4 6.4-6.4 4-2.4 0-6.4-4-4-6.4Z" },
  unknown: { label: "Unknown", path: "M0-7 7 0 0 7-7 0ZM0-3.2-3.2 0 0 3.2 3.2 0Z" },
  job: { label: "Pickup", path: "M0-8 2.3-2.9 7.8-2.3 3.7 1.4 4.9 6.9 0 4.1-4.9 6.9-3.7 1.4-7.8-2.3-2.3-2.9Z" },
  place: { label: "Common destination", path: "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0Z" },
};

export const STATES = ["busy", "idle", "en_route", "unavailable", "off_duty", "stale", "unknown"];

export function icon(kind) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "-8 -8 16 16");
  svg.setAttribute("class", `icon ${kind}`);
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", SYMBOLS[kind].path);
  svg.append(path);
  return svg;
}
