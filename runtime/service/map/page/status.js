// What is wrong: with the connection, the service, the feed or the model.

import { fixedNow, hasToken, Refusal } from "./api.js";
import { byId, element, refill, say } from "./dom.js";
import { isPlaced } from "./scene.js";
import { TROUBLES } from "./symbols.js";
import * as words from "./words.js";

const REFUSALS_LAST_MS = 300_000;

// The service's count never falls, so only a rise is news.
const refusals = { total: Infinity, lately: 0, at: -Infinity };

function refusedLately({ events_refused }) {
  if (performance.now() - refusals.at > REFUSALS_LAST_MS) refusals.lately = 0;
  if (events_refused > refusals.total) {
    Object.assign(refusals, { lately: refusals.lately + events_refused - refusals.total, at: performance.now() });
  }
  refusals.total = events_refused;
  return refusals.lately;
}

export function drawTroubles({ scene, fault, warning, stats, ground }, { listed }) {
  const refused = refusedLately(stats);
  const alarms = [
    fault && `No events are being taken, so this picture is ageing: ${fault}`,
    warning,
    refused && `${words.plural(refused, "event")} refused lately: the replies to the sender say why`,
    stats.model_state === "retrain" && !ground.settings.demo && "The model no longer fits this fleet's trips: retrain it",
  ];
  const troubles = [...scene.cabs.values()].flatMap((cab) => cab.troubles);
  const buttons = Object.entries(TROUBLES).map(([key, label]) => {
    const total = troubles.filter((trouble) => trouble === key).length;
    return total && element("button", { key, ariaPressed: key === listed }, `${words.plural(total, "cab")} ${label}`);
  });
  refill(byId("troubles"), [...alarms.map((text) => text && element("p", {}, words.sentence(text))), ...buttons]);
}

function whyEmpty({ scene, stats }) {
  if ([...scene.cabs.values()].some(isPlaced)) return "";
  if (scene.cabs.size) {
    return "No cab has a position in the model's area. If fixes are coming, they are of another city, or their latitude and longitude are swapped.";
  }
  if (stats.events_taken) return "No cab has been heard lately. If events are coming, their times are wrong.";
  return "No cabs yet. They appear as events reach /v1/events.";
}

export function drawStatus(known, error) {
  const needsToken = error?.status === 401;
  const time = known.scene && words.clock(known.scene.now, known.timeZone);
  const state = error ? "Last seen" : fixedNow ? "Held at" : known.fault ? "Not live" : "Live";
  document.body.classList.toggle("offline", Boolean(error));
  say("clock", time ? `${state} ${time}` : "");
  byId("sign-in").hidden = !needsToken;
  byId("refused").hidden = !hasToken();
  if (needsToken) byId("token").focus();

  let notice = error ? "" : whyEmpty(known);
  if (error && !needsToken) {
    const cause = error instanceof Refusal ? `The server said: ${error.message}.` : "Lost the server.";
    notice = `${cause} ${time ? `This is how things stood at ${time}. ` : ""}Trying again…`;
  }
  say("notice", notice);
}
