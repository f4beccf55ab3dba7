// Play a trip, and draw the answer at each fix.
import { open } from "./dropoff.js";

const PLACES = { Boavista: [-8.6291, 41.1579], Aliados: [-8.611, 41.1485], Campanhã: [-8.5857, 41.1488] };
const CORNERS = [
  PLACES.Boavista, [-8.6215, 41.1555], [-8.6135, 41.1545], [-8.6065, 41.1535], [-8.6035, 41.1485],
  [-8.5985, 41.1462], [-8.5925, 41.1466], [-8.5885, 41.1478], PLACES.Campanhã,
];
const FIXES_PER_LEG = 4;
const ROUTE = CORNERS.slice(1).flatMap((end, leg) =>
  Array.from({ length: FIXES_PER_LEG }, (_, step) =>
    CORNERS[leg].map((start, axis) => start + ((end[axis] - start) * step) / FIXES_PER_LEG)));
const START_S = Date.parse("2014-06-13T17:00:00+01:00") / 1000;

const element = (id) => document.getElementById(id);
const [slider, button, caption] = ["fixes", "play", "answer"].map(element);
const metres = ([longitude, latitude]) => [(longitude + 8.611) * 83_730, (41.152 - latitude) * 111_195];

function place(id, point) {
  [element(id).cx.baseVal.value, element(id).cy.baseVal.value] = metres(point);
}

const predict = await open("porto.onnx", "Europe/Lisbon").catch((error) => {
  caption.textContent = "The model did not load. Make it with: make browser";
  throw error;
});

async function show() {
  const points = ROUTE.slice(0, slider.valueAsNumber);
  const answer = await predict({ points, times: points.map((_, fix) => START_S + 15 * fix) });
  element("trace").setAttribute("points", points.map(metres).join(" "));
  element("ring").setAttribute("r", answer.radius_m);
  place("cab", points.at(-1));
  for (const id of ["ring", "guess"]) place(id, [answer.longitude, answer.latitude]);
  const [low, likely, high] = ["low_s", "s", "high_s"].map((name) => Math.round(answer[`remaining_${name}`] / 60));
  caption.textContent =
    `Fix ${points.length}: free in ${likely} min (${low} to ${high}), within ${Math.round(answer.radius_m)} m of the dot.`;
}

async function play() {
  button.disabled = true;
  for (let fixes = 1; fixes <= ROUTE.length; fixes++) {
    slider.value = fixes;
    await Promise.all([show(), new Promise((resolve) => setTimeout(resolve, 200))]);
  }
  button.disabled = false;
}

for (const [name, point] of Object.entries(PLACES)) {
  const [x, y] = metres(point);
  element("ring").insertAdjacentHTML("beforebegin", `<text x="${x}" y="${y + 350}">${name}</text>`);
}
Object.assign(slider, { max: ROUTE.length, oninput: show, disabled: false });
Object.assign(button, { onclick: play, disabled: false });
await show();
