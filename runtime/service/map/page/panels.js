// The counts, the key and the lists. Each function draws one from what is known and what is chosen.

import { byId, element, fillFacts, fillTable, refill, say } from "./dom.js";
import { cabKey, forecastOf, jobKey, timeLeft } from "./scene.js";
import { icon, STATES, SYMBOLS, TROUBLES } from "./symbols.js";
import * as words from "./words.js";

const PROMISED_COVERAGE = 0.8;
const ACTIONS = { send: "Send", hold: "Hold for", wait: "Wait", sent: "Sent", hired: "Since hired" }; // The most urgent first.

const span = (className, ...content) => element("span", { className }, ...content);
const listOf = (...parts) => parts.filter(Boolean).join(" · ");

export const isListed = (cab, listed) => cab.state === listed || cab.troubles.includes(listed);

export function cabButton(taxiId, { cabs }, before) {
  const state = cabs.get(taxiId)?.state;
  return element("button", { className: "name", key: cabKey(taxiId) }, before, state && icon(state), span("", taxiId));
}

export const jobButton = (jobId) => element("button", { className: "name", key: jobKey(jobId) }, icon("job"), span("", jobId));

export function arrival({ arrival_s, arrival_low_s, arrival_high_s }) {
  if (arrival_s === null) return null;
  return span("time", words.minutes(arrival_s), " ", span("quiet", words.band(arrival_low_s, arrival_high_s)));
}

export function stepParts(step, scene) {
  const action = span(`action ${step.action}`, ACTIONS[step.action]);
  return [action, step.taxi_id !== null && cabButton(step.taxi_id, scene), step.action !== "hired" && arrival(step)];
}

export function waited({ action, requested_at, pickup_at }, { scene, timeZone }) {
  if (action === "hired") return "";
  if (pickup_at != null) return `booked for ${words.nearestMinute(pickup_at, timeZone)}`;
  return requested_at == null ? "" : `waited ${words.age(scene.now - requested_at)}`;
}

export const goal = (advice, ground) => advice.stand ?? `a place ${words.where(advice, ground) || "on the map"}`;

// Rows keep their places under the mouse or the focus, and a chosen row is shown however far down it is.
function fillList(id, items, view, keyOf, linesOf) {
  const list = byId(id);
  if (list.matches(":focus-within") || (matchMedia("(hover: hover)").matches && list.matches(":hover") && !view.search)) {
    const places = new Map([...list.children].map((row, place) => [row.dataset.key, place]));
    items.sort((one, other) => (places.get(keyOf(one)) ?? places.size) - (places.get(keyOf(other)) ?? places.size));
  }
  const chosen = [view.cab && cabKey(view.cab.taxiId), view.place?.jobId !== undefined && jobKey(view.place.jobId)];
  const shown = items.filter((item, place) => place < view.rows[id] || chosen.includes(keyOf(item)));
  const row = (item) => element("li", { key: keyOf(item), ariaCurrent: chosen.includes(keyOf(item)) }, ...linesOf(item));
  refill(list, shown.map(row));
  byId(`more-${id}`).hidden = shown.length === items.length;
  say(`more-${id}`, `${words.count(items.length - shown.length)} more`);
}

const line = (...parts) => element("p", { className: "line" }, ...parts);
const note = (text) => text && element("p", { className: "note" }, text);

export function drawKey({ ground: { settings }, outlook }, { cab }, showsDemand, showsAdvice) {
  const swatch = (className, label) => element("li", {}, element("i", { className }), label);
  const symbol = (kind) => element("li", {}, icon(kind), SYMBOLS[kind].label);
  const [forecast, hasDemand] = [forecastOf(cab?.answer), outlook.demand.length > 0];
  const pickups = words.plural(Math.round(outlook.demand.reduce((sum, row) => sum + row[2], 0)), "pickup");
  byId("layers").hidden = !hasDemand;
  refill(byId("key"), [
    symbol("job"),
    symbol("pickup"),
    swatch("send", "Send"),
    swatch("hold", "Hold"),
    hasDemand && showsAdvice && swatch("move", "Advised move"),
    Object.keys(settings.stands).length && symbol("stand"),
    hasDemand && showsDemand && swatch("demand", `${pickups} due in ${words.minutes(outlook.within_s)}`),
    !settings.tiles && symbol("place"),
    cab?.answer?.trace?.length && swatch("trace", "Trace"),
    forecast && swatch("end", forecast.radius_m === 0 ? "Destination" : "Best guess"),
    forecast?.radius_m && swatch("radius", "8 times in 10"),
    forecast?.radius_m && swatch("area", "Likeliest areas"),
  ]);
}

export function drawCounts({ scene }, { listed }) {
  const cabs = [...scene.cabs.values()];
  const buttons = STATES.map((key) => {
    const total = element("b", {}, icon(key), words.count(cabs.filter((cab) => cab.state === key).length));
    return element("button", { key, ariaPressed: key === listed }, total, ` ${SYMBOLS[key].label}`);
  });
  refill(byId("counts"), buttons);
}

export function drawCabs({ scene, ground }, view) {
  const { listed, search } = view;
  const wanted = search.toLowerCase();
  const isFound = (cab) => (wanted ? cab.taxi_id.toLowerCase().includes(wanted) : isListed(cab, listed ?? "busy"));
  const order = (cab) => (wanted ? cab.taxi_id.length : (timeLeft(cab, scene.now)?.median ?? cab.arrival_s ?? 1e9));
  const found = [...scene.cabs.values()].filter(isFound).sort((one, other) => order(one) - order(other));

  const kind = TROUBLES[listed] ?? SYMBOLS[listed ?? "busy"].label.toLowerCase();
  const title = listed in TROUBLES ? `Cabs ${kind}` : listed ? `${SYMBOLS[listed].label} cabs` : "Free soonest";
  say("cabs-title", wanted ? "Cabs found" : title);
  say("cabs-note", found.length ? "" : wanted ? "No cab has that id." : `No cab is ${kind}.`);
  fillList("cabs", found, view, (cab) => cabKey(cab.taxi_id), (cab) => {
    const left = timeLeft(cab, scene.now);
    const place = words.where(forecastOf(cab) ?? cab, ground);
    const doing = cab.state === "en_route" ? `to job ${cab.job_id}` : place || (!left && SYMBOLS[cab.state].label);
    const time = left ? arrival({ arrival_s: left.median, arrival_low_s: left.low, arrival_high_s: left.high }) : arrival(cab);
    return [line(cabButton(cab.taxi_id, scene), span("detail", doing), time), note(words.sentence(words.trouble(cab)))];
  });
}

export function drawPlan(known, view) {
  const { scene, ground, timeZone } = known;
  const { now, isLater, steps } = scene.plan;
  const urgency = (step) => Object.keys(ACTIONS).indexOf(step.action);
  const sorted = steps.toSorted((one, other) => urgency(one) - urgency(other));
  fillList("plan", sorted, view, (step) => jobKey(step.job_id), (step) => [
    line(step.job_id !== null && jobButton(step.job_id), span("detail", listOf(waited(step, known), words.where(step, ground)))),
    line(...stepParts(step, scene)),
    note(words.sentence(step.reason)),
  ]);
  byId("hold-note").hidden = !steps.some((step) => step.action === "hold");

  const made = `${words.plural(steps.length, "job")} at ${words.clock(now, timeZone)}`;
  const dated = now > scene.now ? made : `${made}, ${words.age(scene.now - now)} ago`;
  say("plan-note", now === null ? "None has been asked for." : isLater ? "None is kept from this time." : dated);
}

export function drawAdvice({ scene, ground }, view) {
  const moves = [...scene.advice.values()].filter((advice) => advice.action === "move");
  byId("waiting").hidden = !scene.advice.size;
  say("advice-note", `${words.count(moves.length)} should move, ${words.count(scene.advice.size - moves.length)} stay`);
  fillList("advice", moves, view, (advice) => cabKey(advice.taxi_id), (advice) => [
    line(cabButton(advice.taxi_id, scene), span("detail", `to ${goal(advice, ground)}`), span("time", words.minutes(advice.drive_s))),
  ]);
}

export function drawSupply({ supply: { zones = [] } }) {
  byId("supply").hidden = !zones.length;
  byId("pickups").hidden = zones[0]?.pickups === null;
  const rows = zones.map(({ name, idle, expected, pickups }) => {
    const figures = [expected, pickups].filter((figure) => figure !== null).map((figure) => figure.toFixed(1));
    return [{ className: pickups > expected + 0.5 ? "short" : "" }, name, words.count(idle), ...figures];
  });
  fillTable("zones", rows);
}

export function drawModel({ stats, ground }) {
  const facts = [];
  if (stats.trips_scored) {
    const rival = stats.last_position_error_m != null && `${words.distance(stats.last_position_error_m)} with no model`;
    facts.push(["Mean error", words.distance(stats.mean_error_m), rival]);
  }
  if (stats.radius_coverage !== null) {
    const aim = `aim ${words.percent(PROMISED_COVERAGE)}`;
    facts.push(["In the radius", words.percent(stats.radius_coverage), aim]);
    facts.push(["In the time band", words.percent(stats.band_coverage), aim]);
  }
  fillFacts("model", facts);

  const trips = words.plural(stats.trips_scored, ground.settings.demo ? "simulated trip" : "trip");
  const notes = [stats.trips_scored ? `Over the last ${trips}.` : "No trip has ended yet."];
  if (stats.trips_scored && stats.model_state === "too_few_trips") notes.push("That is too few to judge it by.");
  if (stats.model_age_s !== null) notes.push(`Its training data are ${words.age(stats.model_age_s)} old.`);
  const unknown = stats.unknown_id_share.taxi_id;
  if (unknown) notes.push(`It has never seen ${words.percent(unknown)} of these cabs.`);
  if (stats.events_refused) notes.push(`In all, ${words.plural(stats.events_refused, "event")} could not be used.`);
  say("model-note", notes.join(" "));
}
