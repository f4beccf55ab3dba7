// Asks the service what is new, and draws it with whatever the dispatcher has chosen.

import { asOf, fixedNow, get, health, orMessage, post, setToken } from "./api.js";
import { Chart } from "./chart.js";
import { drawCab, drawPlace } from "./chosen.js";
import { byId, withKey } from "./dom.js";
import * as panels from "./panels.js";
import { cabKey, forecastOf, isPlaced, jobIn, sceneOf } from "./scene.js";
import { drawStatus, drawTroubles } from "./status.js";

const POLL_MS = 2000;
const SELDOM_MS = 10_000;
const SUPPLY_WITHIN_S = 300;
const RANKED_CABS = 5;
const FIRST_ROWS = { cabs: 4, plan: 4, advice: 4 };
const MORE_ROWS = 25;

// What the service last said. After any break all of it is asked for again: it may have restarted.
const known = { isWhole: false, seldomAt: -Infinity };
// What the dispatcher wants. `cab` is { taxiId }, and `place` is a position, a job's if it has a
// `jobId`. Each gains the service's `answer`.
const view = { cab: null, place: null, listed: null, search: "", rows: FIRST_ROWS, opener: null, pointed: undefined };

const chart = new Chart(byId("map"), { onMark: chooseMark, onPlace: choosePlace, onPoint: pointAt });
const isAsking = () => byId("ask").ariaPressed === "true";

async function refresh() {
  if (!known.isWhole) {
    const [settings, zones] = await Promise.all([get("map"), get("zones")]);
    Object.assign(known, { isWhole: true, ground: { settings, zones }, seldomAt: -Infinity });
    byId("demo").hidden = !settings.demo;
    chart.drawGround(settings, zones);
  }
  const isDue = performance.now() - known.seldomAt >= SELDOM_MS;
  if (isDue) known.seldomAt = performance.now();
  const hasZones = known.ground.zones.features.length > 0;
  const [fleet, plan, supply, { refused: fault }, stats, outlook] = await Promise.all([
    get("fleet", asOf()),
    get("plan"),
    hasZones ? orMessage(get("supply", asOf({ within_s: SUPPLY_WITHIN_S }))) : {},
    orMessage(health()),
    isDue ? get("stats", asOf()) : known.stats,
    isDue ? get("map/outlook", asOf()) : known.outlook,
    askAboutChoices(),
  ]);
  const scene = sceneOf(fleet, plan, outlook, Boolean(fixedNow));
  Object.assign(known, { scene, warning: fleet.warning, supply, fault, stats, outlook, timeZone: stats.model.timezone });
}

async function askAboutChoices() {
  const { cab, place } = view;
  const { latitude, longitude } = place ?? {};
  const answer = async (choice, request) => (choice.answer = await orMessage(request));
  await Promise.all([
    cab && answer(cab, get("cab", asOf({ taxi_id: cab.taxiId }))),
    isPlaced(place) && answer(place, post("rank", asOf({ latitude, longitude, limit: RANKED_CABS }))),
  ]);
}

// The cabs that go with the chosen place: those ranked for it, and its job's own.
function cabsOfPlace() {
  const { answer, jobId } = view.place ?? {};
  const job = jobId !== undefined && jobIn(known.scene, jobId);
  return [...(answer?.cabs ?? []), job].map((each) => known.scene.cabs.get(each?.taxi_id)).filter(Boolean);
}

function draw() {
  const { scene, outlook } = known;
  if (!scene) return;
  const [showsDemand, showsAdvice] = ["show-demand", "show-advice"].map((id) => byId(id).checked);
  const chosen = [...cabsOfPlace(), scene.cabs.get(view.cab?.taxiId)].filter(Boolean);
  const standsOut = (cab) => chosen.includes(cab) || (view.listed ? panels.isListed(cab, view.listed) : !chosen.length);
  // The panels come first, as they can change the map's size.
  drawTroubles(known, view);
  panels.drawKey(known, view, showsDemand, showsAdvice);
  panels.drawCounts(known, view);
  panels.drawCabs(known, view);
  panels.drawPlan(known, view);
  panels.drawAdvice(known, view);
  panels.drawSupply(known);
  panels.drawModel(known);
  drawPlace(known, view);
  drawCab(known, view);
  chart.drawDemand(showsDemand ? outlook.demand : null);
  chart.drawFleet(scene, standsOut, showsAdvice, chosen.length > 0);
  chart.drawChosen(scene, view);
  chart.point(view.pointed);
}

async function update() {
  const error = await refresh().catch((caught) => caught);
  if (error?.status === 401 && known.scene) return location.reload(); // Which leaves nothing of the fleet.
  if (error) known.isWhole = false;
  drawStatus(known, error);
  if (!error) draw();
}

let wake = () => {};

async function keepCurrent() {
  for (;;) {
    const began = performance.now();
    if (!document.hidden && byId("sign-in").hidden) await update().catch(reportError); // No one answer may stop the loop.
    // A large fleet is asked less often, so that open maps take little of the server's time.
    const restMs = known.isWhole ? Math.max(POLL_MS, 4 * (performance.now() - began)) : POLL_MS;
    await new Promise((resolve) => setTimeout((wake = resolve), restMs));
  }
}

function change(wishes) {
  Object.assign(view, wishes);
  draw();
}

async function choose(wishes, panel) {
  setAsking(false);
  change(wishes);
  const { cab, place } = view;
  byId(panel).focus({ preventScroll: true });
  await askAboutChoices().catch(wake);
  if (view.cab !== cab || view.place !== place) return; // Another was chosen meanwhile.
  draw();
  byId(panel).scrollIntoView({ block: panel === "cab" && place ? "nearest" : "start" });
  chart.reveal([place, ...cabsOfPlace(), cab?.answer, forecastOf(cab?.answer), known.scene.jobs.get(cab?.answer.job_id)]);
}

function choosePlace(place) {
  if (known.scene) choose({ place, cab: null }, "place");
}

function chooseMark(key, position) {
  const [kind, id] = key.split(/:(.*)/s);
  if (position && isAsking()) return choosePlace(position);
  if (kind === "job") {
    const { latitude, longitude } = jobIn(known.scene, id);
    return choosePlace({ jobId: id, latitude, longitude });
  }
  const place = cabsOfPlace().some((cab) => cab.taxi_id === id) ? view.place : null;
  choose({ cab: { taxiId: id }, place }, "cab");
}

// Pointing at a row names its mark, and pointing at a mark lights its rows.
function pointAt(key) {
  if (key === view.pointed) return;
  view.pointed = key;
  chart.point(key);
  for (const node of document.querySelectorAll("aside [data-key]")) node.toggleAttribute("data-pointed", node.dataset.key === key);
}

function setAsking(isOn) {
  byId("ask").ariaPressed = isOn;
  document.body.classList.toggle("asking", isOn);
}

function close(wishes) {
  const hadFocus = document.activeElement.closest(".chosen");
  change(wishes);
  if (!hadFocus) return;
  const { cab, place } = view;
  const { panel, key } = view.opener ?? { panel: byId("map") };
  const heir = place ? byId("place") : cab ? byId("cab") : panel.hidden ? byId("list") : (withKey(key, panel) ?? panel);
  heir.focus({ preventScroll: true });
}

const on = (id, type, listener) => byId(id).addEventListener(type, listener);

document.addEventListener("click", ({ target }) => {
  const { key, more } = target.closest("button")?.dataset ?? {};
  if (more) change({ rows: { ...view.rows, [more]: view.rows[more] + MORE_ROWS } });
  if (key?.includes(":")) {
    if (!target.closest(".chosen")) view.opener = { panel: target.closest("section"), key };
    chooseMark(key);
  } else if (key) {
    byId("search").value = "";
    change({ listed: view.listed === key ? null : key, search: "", rows: FIRST_ROWS });
    byId("list").scrollIntoView({ block: "nearest" });
  }
});
document.addEventListener("keydown", (event) => {
  document.body.classList.add("by-keyboard");
  if (event.key === "Escape") {
    setAsking(false);
    byId("search").value = "";
    close({ cab: null, place: null, listed: null, search: "", rows: FIRST_ROWS });
  }
  const isTyping = event.target === byId("token") || (event.target === byId("search") && event.target.value);
  if (event.key === "/" && !isTyping) {
    event.preventDefault();
    byId("search").focus();
    byId("search").select(); // So that the next id replaces the last.
  }
});
document.addEventListener("pointerdown", () => document.body.classList.remove("by-keyboard"));
document.addEventListener("visibilitychange", () => {
  known.seldomAt = -Infinity;
  wake();
});
for (const type of ["pointermove", "focusin"]) {
  document.querySelector("aside").addEventListener(type, ({ target, pointerType }) => {
    if (pointerType !== "touch") pointAt(target.closest("[data-key]")?.dataset.key);
  });
}
for (const area of [byId("map"), document.querySelector("aside")]) area.addEventListener("pointerleave", () => pointAt());
on("map", "focus", () => (view.opener = null));
on("close-cab", "click", () => close({ cab: null }));
on("close-place", "click", () => close({ place: null }));
on("frame", "click", () => chart.frameAll());
on("ask", "click", () => {
  setAsking(!isAsking());
  if (isAsking()) byId("map").focus();
});
on("show-demand", "change", draw);
on("show-advice", "change", draw);
on("search", "input", ({ target }) => {
  view.search = target.value.trim();
  if (known.scene) panels.drawCabs(known, view);
});
on("search", "keydown", (event) => {
  if (event.key !== "Enter" || !view.search) return;
  event.preventDefault();
  const found = byId("cabs").querySelectorAll("button");
  const meant = found.length === 1 ? found[0] : withKey(cabKey(view.search), byId("cabs"));
  if (meant) meant.click();
  else found[0]?.focus();
});
on("sign-in", "submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  event.target.reset();
  event.target.hidden = true;
  wake();
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  known.isWhole = false;
  wake();
});

byId("legend").open = matchMedia("(min-width: 40rem) and (min-height: 30rem)").matches;
keepCurrent();
