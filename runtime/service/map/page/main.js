// Asks the service what is new, and draws it with whatever the dispatcher has chosen.

import { asOf, fixedNow, get, hasToken, orMessage, post, Refusal, setToken } from "./api.js";
import { Chart } from "./chart.js";
import { byId, say } from "./dom.js";
import * as panels from "./panels.js";
import * as words from "./words.js";

const POLL_MS = 2000;
const STATS_MS = 10_000;
const SUPPLY_WITHIN_S = 300;
const PLAN_LASTS_S = 120; // A host with no waiting jobs may ask for no new plan.
const RANKED_CABS = 5;
const FIRST_ROWS = 5;
const MORE_ROWS = 25;

// What the service last said. After any break all of it is asked for again: it may have restarted.
const known = { isWhole: false, ground: null, fleet: null, plan: null, supply: null, stats: null, statsAt: -Infinity };
// What the dispatcher wants. `choice` is { taxiId } or { latitude, longitude }.
const view = { choice: null, answer: null, listed: null, search: "", rows: FIRST_ROWS, steps: FIRST_ROWS };

const chart = new Chart(byId("map"), { onCab: (taxiId) => choose({ taxiId }), onPlace: choose });
const timeZone = () => known.stats?.model.timezone;

async function refresh() {
  if (!known.isWhole) {
    const [settings, zones] = await Promise.all([get("map"), get("zones")]);
    Object.assign(known, { isWhole: true, ground: { settings, zones }, statsAt: -Infinity });
    drawGround();
  }
  const hasZones = known.ground.zones.features.length > 0;
  const wantsStats = performance.now() - known.statsAt >= STATS_MS;
  const [fleet, plan, supply, stats] = await Promise.all([
    get("fleet", asOf()),
    get("plan"),
    hasZones ? orMessage(get("supply", asOf({ within_s: SUPPLY_WITHIN_S }))) : {},
    wantsStats ? get("stats", asOf()) : known.stats,
    askAboutChoice(),
  ]);
  Object.assign(known, { fleet, plan, supply, stats }, wantsStats && { statsAt: performance.now() });
}

async function askAboutChoice() {
  const { choice } = view;
  if (!choice) return;
  const answer = await orMessage(
    "taxiId" in choice ? get("cab", asOf({ taxi_id: choice.taxiId })) : post("rank", asOf({ ...choice, limit: RANKED_CABS })),
  );
  if (view.choice === choice) view.answer = answer; // Unless another was chosen meanwhile.
}

function drawGround() {
  const { settings, zones } = known.ground;
  byId("demo").hidden = !settings.demo;
  chart.drawGround(settings, zones);
}

// The other cabs are drawn faint.
function standsOut({ taxi_id, state }) {
  if (view.listed) return state === view.listed;
  if (view.answer?.cabs) return view.answer.cabs.some((cab) => cab.taxi_id === taxi_id);
  return !view.answer?.prediction || view.answer.taxi_id === taxi_id;
}

function draw() {
  const { ground, fleet, plan, supply, stats } = known;
  if (!fleet) return;
  chart.drawCabs(fleet.cabs, standsOut);
  chart.drawPlan(fleet.now - plan.now <= PLAN_LASTS_S ? plan : { jobs: [] }, fleet.cabs);
  chart.drawChosen(view.choice, view.answer, fleet.cabs);
  panels.drawKey(!ground.settings.tiles, view.answer?.prediction);
  panels.drawCounts(fleet.cabs, view.listed);
  panels.drawChosen(view.choice, view.answer, timeZone());
  panels.drawCabs(fleet, view);
  panels.drawPlan(plan, fleet.now, view.steps);
  panels.drawSupply(supply.zones ?? []);
  panels.drawModel(stats, ground.settings.demo);
}

// Nothing, unless the map is empty or the service has a warning.
function whyEmpty({ fleet, stats }) {
  if (fleet.warning) return `${fleet.warning}.`;
  if (fleet.cabs.some((cab) => cab.latitude !== null)) return "";
  if (fleet.cabs.length) {
    return "No cab has a position in the model's area. If fixes are coming, they are of another city, or their latitude and longitude are swapped.";
  }
  if (stats.events_taken) return "No cab has been heard lately. If events are coming, their times are wrong.";
  return "No cabs yet. They appear as events reach /v1/events.";
}

function drawStatus(error) {
  const needsToken = error?.status === 401;
  const time = known.fleet && words.clock(known.fleet.now, timeZone());
  document.body.classList.toggle("offline", Boolean(error));
  say("clock", time ? `${error ? "Last seen" : fixedNow ? "Held at" : "Live"} ${time}` : "");
  if (byId("sign-in").hidden === needsToken) {
    byId("sign-in").hidden = !needsToken;
    byId("token").focus();
  }
  byId("refused").hidden = !hasToken();

  let notice = error ? "" : whyEmpty(known);
  if (error && !needsToken) {
    const cause = error instanceof Refusal ? `The server said: ${error.message}.` : "Lost the server.";
    notice = `${cause} ${time ? `This is how things stood at ${time}. ` : ""}Trying again…`;
  }
  say("notice", notice);
}

async function update() {
  const error = await refresh().catch((caught) => caught);
  if (error) known.isWhole = false;
  else draw();
  drawStatus(error);
}

let wake = () => {};

async function keepCurrent() {
  for (;;) {
    const began = performance.now();
    if (!document.hidden) await update().catch(reportError); // No one answer may stop the loop.
    // A large fleet is asked less often, so that open maps take little of the server's time.
    const restMs = known.isWhole ? Math.max(POLL_MS, 4 * (performance.now() - began)) : POLL_MS;
    await new Promise((resolve) => setTimeout((wake = resolve), restMs));
  }
}

async function choose(choice) {
  change({ choice, answer: null });
  byId("chosen").scrollIntoView({ block: "nearest" });
  await askAboutChoice().catch(wake);
  draw();
  if (view.choice === choice && view.answer?.taxi_id) chart.reveal(view.answer);
}

function change(wishes) {
  Object.assign(view, wishes);
  draw();
}

function close() {
  if (byId("chosen").contains(document.activeElement)) byId("search").focus();
  byId("search").value = "";
  change({ choice: null, answer: null, listed: null, search: "", rows: FIRST_ROWS });
}

document.addEventListener("click", ({ target }) => {
  const { cab, state } = target.closest("[data-key]")?.dataset ?? {};
  if (state) change({ listed: view.listed === state ? null : state, rows: FIRST_ROWS });
  if (cab === undefined) return;
  choose({ taxiId: cab });
  byId("chosen").focus();
});
document.addEventListener("keydown", (event) => {
  document.body.classList.add("by-keyboard");
  if (event.key === "Escape") close();
  if (event.key === "/" && event.target.tagName !== "INPUT") {
    event.preventDefault();
    byId("search").focus();
    byId("search").select(); // So that the next id replaces the last.
  }
});
document.addEventListener("pointerdown", () => document.body.classList.remove("by-keyboard"));
document.addEventListener("visibilitychange", () => wake());
byId("close").addEventListener("click", close);
byId("frame").addEventListener("click", () => chart.frame(known.fleet?.cabs ?? []));
byId("more-cabs").addEventListener("click", () => change({ rows: view.rows + MORE_ROWS }));
byId("more-steps").addEventListener("click", () => change({ steps: view.steps + MORE_ROWS }));
byId("search").addEventListener("input", ({ target }) => change({ search: target.value, rows: FIRST_ROWS }));
byId("search").addEventListener("keydown", (event) => {
  if (event.key === "Enter") byId("cabs").querySelector("button")?.click();
});
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  event.target.reset();
  wake();
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  chart.forgetColours();
  known.isWhole = false;
  wake();
});

keepCurrent();
