// Each kind of thing has a shape of its own, so that colour is never the only sign.
// The map and the panels draw the same paths, in a box from -8 to 8.

export const SYMBOLS = {
  busy: { label: "Busy", path: "M0-7.5 6 6.5 0 3.5-6 6.5Z" },
  idle: { label: "Idle", path: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0Z" },
  en_route: { label: "En route", path: "M0-8 6-2.5v4L0-4-6 1.5v-4ZM0-2 6 3.5v4L0 2-6 7.5v-4Z" },
  off_duty: { label: "Off duty", path: "M-1-6A6 6 0 1 0 6 1 5.2 5.2 0 0 1-1-6Z" },
  unavailable: { label: "Unavailable", path: "M-4.5-5h3.5v10h-3.5ZM1-5h3.5v10H1Z" },
  stale: { label: "Stale", path: "M0-2.4 4-6.4 6.4-4 2.4 0 6.4 4 4 6.4 0 2.4-4 6.4-6.4 4-2.4 0-6.4-4-4-6.4Z" },
  unknown: { label: "Unknown", path: "M0-7 7 0 0 7-7 0ZM0-3.2-3.2 0 0 3.2 3.2 0Z" },
  job: { label: "Waiting job", path: "M0-8 2.3-2.9 7.8-2.3 3.7 1.4 4.9 6.9 0 4.1-4.9 6.9-3.7 1.4-7.8-2.3-2.3-2.9Z" },
  pickup: { label: "Pickup, cab sent", path: "M0-5 5 0 0 5-5 0Z" },
  stand: { label: "Stand", path: "M-8-8H8V8H-8ZM-6.5-6.5v13h13v-13Z" },
  place: { label: "Common destination", path: "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0Z" },
};

export const STATES = ["busy", "idle", "en_route", "unavailable", "off_duty", "stale", "unknown"];

export const TROUBLES = {
  outside_area: "outside the area",
  no_position: "with no position",
  bad_clock: "with a bad clock",
  off_course: "off course",
  overdue: "overdue",
};

export function icon(kind) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "-8 -8 16 16");
  svg.setAttribute("class", "icon");
  svg.style.fill = `var(--${kind})`;
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", SYMBOLS[kind].path);
  svg.append(path);
  return svg;
}
