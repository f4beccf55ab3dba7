// The panels of the chosen place or job, and of the chosen cab.

import { byId, element, fillFacts, fillLines, fillTable, say } from "./dom.js";
import { cabButton, goal, jobButton, stepParts, waited } from "./panels.js";
import { cabKey, forecastOf, jobIn, timeLeft } from "./scene.js";
import { icon, SYMBOLS } from "./symbols.js";
import * as words from "./words.js";

export function drawPlace(known, { place, cab }) {
  byId("place").hidden = !place;
  if (!place) return;
  const { scene, ground } = known;
  const { jobId, answer } = place;
  const isJob = jobId !== undefined;
  const job = isJob && jobIn(scene, jobId);
  say("place-title", isJob ? `Job ${jobId}` : "Who gets here first");
  fillLines("place-lines", [
    words.sentence([words.where(place, ground), job && waited(job, known)].filter(Boolean).join("; ")),
    job ? stepParts(job, scene) : isJob && "It is no longer in the plan, and no cab has it.",
    words.sentence(job?.reason),
    words.sentence(answer?.refused ?? answer?.message),
    answer?.cabs?.length === 0 && "No cab can be offered.",
  ]);
  const rows = (answer?.cabs ?? []).map(({ taxi_id, arrival_s, arrival_low_s, arrival_high_s }, rank) => [
    { key: cabKey(taxi_id), ariaCurrent: taxi_id === cab?.taxiId },
    cabButton(taxi_id, scene, element("b", { className: "rank" }, rank + 1)),
    words.minutes(arrival_s),
    words.band(arrival_low_s, arrival_high_s),
  ]);
  fillTable("ranking", rows);
}

export function drawCab(known, { cab: choice }) {
  byId("cab").hidden = !choice;
  if (!choice) return;
  const { taxiId, answer } = choice;
  const cab = answer?.state && answer;
  say("cab-title", `Cab ${taxiId}`);
  fillFacts("cab-facts", cab ? cabFacts(cab, known) : []);
  fillLines("cab-lines", cab ? cabLines(cab, known) : [words.sentence(answer?.refused)]);
}

function cabFacts(cab, { timeZone }) {
  const { now } = cab;
  const at = (seconds) => words.nearestMinute(now + seconds, timeZone);
  const timed = (name, low, median, high) => [`${name} at ${at(median)}`, `in ${words.minutes(median)}`, `8 in 10: ${at(low)}–${at(high)}`];
  const seen = cab.as_of === null ? "no position yet" : `seen ${words.age(now - cab.as_of)} ago`;
  const facts = [["State", element("span", {}, icon(cab.state), SYMBOLS[cab.state].label), seen]];
  const [forecast, left] = [forecastOf(cab), timeLeft(cab, now)];
  const ending = cab.state === "busy" ? "Free" : "Fare ends";
  if (left) facts.push(left.high ? timed(ending, left.low, left.median, left.high) : [ending, "By now", "by its last fix"]);
  if (forecast?.radius_m === 0) facts.push(["Destination", "Known", "marked on the map"]);
  if (forecast?.radius_m) facts.push(["Ends within", words.distance(forecast.radius_m), "of the dot, 8 in 10"]);
  if (cab.prediction && !forecast) facts.push(["On a fare", "No forecast"]);
  if (cab.arrival_s !== null) facts.push(timed("Pickup", cab.arrival_low_s, cab.arrival_s, cab.arrival_high_s));
  return facts;
}

function cabLines(cab, { scene, ground }) {
  const [here, end] = [cab, forecastOf(cab)].map((place) => place && words.where(place, ground));
  const job = scene.jobs.get(cab.job_id) ?? [...scene.jobs.values()].find((each) => each.taxi_id === cab.taxi_id);
  const advice = scene.advice.get(cab.taxi_id);
  const lead = { sent: "Sent to", send: "The plan sends it to", hold: "The plan holds it for" }[job?.action];
  return [
    cab.message && element("strong", {}, words.sentence(words.trouble(cab))),
    words.sentence([here && `${cab.message ? "last seen" : "now"} ${here}`, end && `should end ${end}`].filter(Boolean).join("; ")),
    job && [lead, jobButton(job.job_id), words.where(job, ground)],
    advice && `Advice: ${advice.action === "move" ? `move to ${goal(advice, ground)}` : "stay"}. ${words.sentence(advice.reason)}`,
  ];
}
