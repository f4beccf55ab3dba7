// The counts and the side panels. Each function draws one of them from the service's answers.

import { byId, element, fillFacts, fillTable, refill, say } from "./dom.js";
import { icon, STATES, SYMBOLS } from "./symbols.js";
import * as words from "./words.js";

const PROMISED_COVERAGE = 0.8;
const ENOUGH_TRIPS = 200;
const LOW_COVERAGE = 0.7;
const ACTIONS = { send: "Send", hold: "Hold for", wait: "Wait" };

const cell = (...content) => element("td", {}, ...content);
const number = (text) => element("td", { className: "number" }, text);
const quiet = (text) => element("td", { className: "number quiet" }, text);

function cabButton(taxiId, state, before = null) {
  const button = element("button", { className: "cab", title: taxiId }, before, state && icon(state));
  button.append(element("span", {}, taxiId));
  button.dataset.key = button.dataset.cab = taxiId;
  return cell(button);
}

// Spans of a bar, each [class, from, to] out of `whole`. The same figures stand beside it as text.
function bar(whole, ...spans) {
  const parts = spans.map(([className, from, to]) => {
    const part = element("i", { className });
    part.style.left = words.percent(from / whole);
    part.style.width = words.percent((to - from) / whole);
    return part;
  });
  return element("td", { className: "bar", ariaHidden: "true" }, element("div", {}, ...parts));
}

function offerMore(id, left) {
  byId(id).hidden = left <= 0;
  say(id, `${words.count(left)} more`);
}

export function drawKey(hasPlaces, prediction) {
  const line = (className, label) => element("li", {}, element("i", { className }), label);
  const symbol = (kind) => element("li", {}, icon(kind), SYMBOLS[kind].label);
  const entries = [symbol("job"), line("send", "Send"), line("hold", "Hold")];
  if (hasPlaces) entries.push(symbol("place"));
  if (prediction) entries.push(line("trace", "Trace"), line("end", prediction.radius_m === 0 ? "Destination" : "Best guess"));
  if (prediction?.radius_m) entries.push(line("radius", "8 times in 10"), line("area", "Likeliest areas"));
  refill(byId("key"), entries);
}

export function drawCounts(cabs, listed) {
  const buttons = STATES.map((state) => {
    const total = element("b", {}, words.count(cabs.filter((cab) => cab.state === state).length));
    const button = element("button", { ariaPressed: state === listed }, icon(state), total, ` ${SYMBOLS[state].label}`);
    button.dataset.key = button.dataset.state = state;
    return button;
  });
  refill(byId("counts"), buttons);
}

export function drawCabs({ cabs, now }, { listed, search, rows }) {
  const wanted = search.trim().toLowerCase();
  const state = listed ?? (wanted ? null : "busy");
  const found = cabs.filter((cab) => (!state || cab.state === state) && cab.taxi_id.toLowerCase().includes(wanted));
  const order = wanted ? (cab) => cab.taxi_id.length : (cab) => words.timeLeft(cab, now)?.median ?? 1e9;
  found.sort((one, other) => order(one) - order(other));
  // Rows stay in their places while the mouse is over them.
  if (matchMedia("(hover: hover)").matches && byId("cabs").matches(":hover") && !wanted) {
    const places = new Map([...byId("cabs").querySelectorAll("button")].map((row, place) => [row.dataset.cab, place]));
    found.sort((one, other) => (places.get(one.taxi_id) ?? rows) - (places.get(other.taxi_id) ?? rows));
  }

  say("cabs-title", listed ? `${SYMBOLS[listed].label} cabs` : wanted ? "Cabs found" : "Free soonest");
  fillTable("cabs", found.slice(0, rows).map((cab) => [cabButton(cab.taxi_id, cab.state), ...summary(cab, now)]));
  say("cabs-note", found.length ? "" : wanted ? "No cab has that id." : `No cab is ${state}.`);
  offerMore("more-cabs", found.length - rows);
}

function summary(cab, now) {
  const left = cab.state === "busy" && words.timeLeft(cab, now);
  if (left) return [number(`in ${words.minutes(left.median)}`), quiet(words.band(left.low, left.high))];
  const seen = cab.as_of === null ? "no position" : `seen ${words.age(now - cab.as_of)} ago`;
  const text = cab.message ?? cab.prediction?.message ?? `${SYMBOLS[cab.state].label}, ${seen}`;
  return [element("td", { className: "quiet", colSpan: 2 }, text)];
}

export function drawChosen(choice, answer, timeZone) {
  byId("chosen").hidden = !choice;
  if (!choice) return;
  const isCab = "taxiId" in choice;
  const known = answer?.refused ? null : answer;
  say("chosen-title", isCab ? `Cab ${choice.taxiId}` : "Who would get there first");
  fillFacts("cab-facts", isCab && known ? cabFacts(known, timeZone) : []);
  fillTable("ranking", !isCab && known ? rankingRows(known.cabs) : []);
  const empty = known?.cabs?.length === 0 ? "No cab can be offered." : "";
  say("chosen-note", answer?.refused ?? known?.message ?? known?.prediction?.message ?? empty);
}

function cabFacts(cab, timeZone) {
  const { prediction, now } = cab;
  const seen = cab.as_of === null ? "no position yet" : `seen ${words.age(now - cab.as_of)} ago`;
  const facts = [["State", element("span", {}, icon(cab.state), SYMBOLS[cab.state].label), seen]];
  const left = words.timeLeft(cab, now);
  if (left) {
    const [low, median, high] = [left.low, left.median, left.high].map((s) => words.nearestMinute(now + s, timeZone));
    facts.push([`Free at ${median}`, `in ${words.minutes(left.median)}`, `8 in 10: ${low}–${high}`]);
  }
  if (prediction?.radius_m === 0) facts.push(["Destination", "Known", "marked on the map"]);
  if (prediction?.radius_m) facts.push(["Ends within", words.distance(prediction.radius_m), "of the dot, 8 in 10"]);
  return facts;
}

function rankingRows(cabs) {
  const longest = Math.max(60, ...cabs.map((cab) => cab.arrival_high_s));
  return cabs.map(({ taxi_id, busy, arrival_s, arrival_low_s, arrival_high_s }, place) => [
    cabButton(taxi_id, busy ? "busy" : "idle", element("b", { className: "rank" }, place + 1)),
    element("td", { className: "quiet" }, busy ? "Busy" : "Idle"),
    number(words.minutes(arrival_s)),
    bar(longest, ["range", arrival_low_s, arrival_high_s], ["mark", arrival_s, arrival_s]),
    quiet(words.band(arrival_low_s, arrival_high_s)),
  ]);
}

export function drawPlan(plan, now, most) {
  const urgency = (step) => Object.keys(ACTIONS).indexOf(step.action);
  const steps = [...plan.steps].sort((one, other) => urgency(one) - urgency(other));
  const rows = steps.slice(0, most).map((step) => {
    const job = element("td", { className: "id", title: step.job_id ?? "" }, step.job_id);
    const action = cell(element("span", { className: `action ${step.action}`, title: step.reason }, ACTIONS[step.action]));
    if (step.taxi_id === null) return [job, action, element("td", { className: "quiet", colSpan: 3 }, step.message)];
    const band = words.band(step.arrival_low_s, step.arrival_high_s);
    return [job, action, cabButton(step.taxi_id), number(words.minutes(step.arrival_s)), quiet(band)];
  });
  fillTable("plan", rows);
  offerMore("more-steps", steps.length - most);
  const jobs = words.plural(steps.length, "job");
  say("plan-note", plan.now === null ? "None has been asked for." : `${jobs}, ${words.age(now - plan.now)} ago`);
}

export function drawSupply(zones) {
  byId("supply").hidden = !zones.length;
  const most = Math.max(1, ...zones.map((zone) => zone.expected));
  const rows = zones.map(({ name, idle, expected }) => [
    element("td", { className: "id", title: name }, name),
    number(words.count(idle)),
    number(expected.toFixed(1)),
    bar(most, ["idle", 0, idle], ["range", idle, expected]),
  ]);
  fillTable("zones", rows);
}

export function drawModel(stats, isDemo) {
  const facts = [];
  if (stats.trips_scored) {
    facts.push(["Median error", words.distance(stats.median_error_m), `mean ${words.distance(stats.mean_error_m)}`]);
  }
  if (stats.radius_coverage !== null) {
    const aim = `aim ${words.percent(PROMISED_COVERAGE)}`;
    facts.push(["In the radius", words.percent(stats.radius_coverage), aim]);
    facts.push(["In the time band", words.percent(stats.band_coverage), aim]);
  }
  fillFacts("model", facts);

  const notes = [stats.trips_scored ? `Over the last ${words.plural(stats.trips_scored, isDemo ? "simulated trip" : "trip")}.` : "No trip has ended yet."];
  const worst = Math.min(stats.radius_coverage ?? 1, stats.band_coverage ?? 1);
  const isTooSure = stats.trips_scored >= ENOUGH_TRIPS && worst < LOW_COVERAGE;
  if (isTooSure && !isDemo) notes.push("It is too sure of itself: retrain it.");
  if (stats.model_age_s !== null) notes.push(`Its training data are ${words.age(stats.model_age_s)} old.`);
  const unknown = stats.unknown_id_share.taxi_id;
  if (unknown) notes.push(`It has never seen ${words.percent(unknown)} of these cabs.`);
  if (stats.events_refused) notes.push(`${words.plural(stats.events_refused, "event")} could not be used.`);
  say("model-note", notes.join(" "));
}
