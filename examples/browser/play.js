// Ask the model at each fix of a trip that is played, drawn, pasted or loaded.
import { open } from "./dropoff.js";
import { draw, follow, placeOf } from "./map.js";
import { driveTo, parse, toDegrees, toMetres } from "./trace.js";

const CORNERS = [[-8.6291, 41.1579], [-8.6135, 41.1545], [-8.6065, 41.1535], [-8.6035, 41.1485], [-8.5985, 41.1462], [-8.5925, 41.1466], [-8.5857, 41.1488]];
const START_S = Date.parse("2014-06-13T17:00:00+01:00") / 1000;
const CENTRE = toDegrees([0, 0]);
const ARROWS_M = { ArrowLeft: [-125, 0], ArrowRight: [125, 0], ArrowUp: [0, -125], ArrowDown: [0, 125] };
const HINTS = {
  empty_trace: "there are no fixes",
  bad_time: "times must be Unix seconds",
  too_many_fixes: "the most is 100,000",
  out_of_range: "positions must be in degrees",
  outside_area: "no fix is near Porto. Are the axes swapped? Longitude comes first",
};

const [map, caption, controls, player, slider, pencil, text, file] =
  ["map", "answer", "controls", "play", "fixes", "draw", "text", "file"].map((id) => document.getElementById(id));
const predict = await open("porto.onnx", "Europe/Lisbon").catch((error) => {
  caption.textContent = "The model did not load. Make it with: make browser";
  throw error;
});
let trace = [], fault, timer, isDrawing = false, isHeld = false, shown = Promise.resolve();

async function render() {
  const fixes = trace.slice(0, slider.valueAsNumber);
  const times = fixes[0]?.length === 3 ? fixes.map((fix) => fix[2]) : undefined;
  const answer = fault ? { status: "malformed" } : await predict({ points: fixes, times });
  const isOk = answer.status === "ok";
  // The map must hold still under a finger that draws.
  if (isOk && !isHeld) follow(fixes.at(-1), [answer.longitude, answer.latitude], answer.radius_m, isDrawing);
  draw(isOk ? fixes : [], isOk ? answer : null);

  caption.classList.toggle("bad", !isOk && !isDrawing);
  if (isOk) {
    const [low, likely, high] = ["low_s", "s", "high_s"].map((name) => Math.round(answer[`remaining_${name}`] / 60));
    caption.textContent = `Fix ${fixes.length} of ${trace.length}: free in ${likely || "under 1"} min (${low} to ${high}), ` +
      `within ${(answer.radius_m / 1000).toFixed(1)} km of the predicted end.`;
  } else if (isDrawing && !fixes.length) caption.textContent = "Drag or tap along the cab's way, or drive it with the arrow keys.";
  else caption.textContent = `No answer (${answer.status}): ${fault ?? HINTS[answer.status] ?? "check the trace"}.`;
}

// A session takes one call at a time.
const show = () => (shown = shown.then(render).catch((error) => (caption.textContent = error)));

function use(fixes, problem) {
  [trace, fault] = [fixes, problem];
  slider.max = Math.max(trace.length, 1);
  slider.value = slider.max;
  setPlaying(false);
  show();
}

function setPlaying(isOn) {
  clearInterval(timer);
  timer = isOn && setInterval(() => {
    slider.stepUp();
    if (slider.value === slider.max) setPlaying(false);
    show();
  }, 200);
  player.textContent = isOn ? "Pause" : "Play";
  caption.ariaBusy = isOn; // Or a screen reader would read out every fix.
}

function setDrawing(isOn) {
  map.classList.toggle("drawing", (isDrawing = isOn));
  pencil.textContent = isOn ? "Stop drawing" : "Draw a trip";
}

function write(fixes) {
  text.value = fixes.map((fix) => fix.join(", ")).join("\n");
  use(fixes);
}

function read() {
  setDrawing(false);
  try {
    use(parse(text.value));
  } catch (error) {
    use([], error.message);
  }
}

player.onclick = () => {
  setDrawing(false);
  if (!timer && slider.value === slider.max) slider.value = 1;
  setPlaying(!timer);
  show();
};
slider.oninput = () => (setPlaying(false), show());
text.oninput = read;
file.onclick = () => (file.value = ""); // So that the same file can be chosen again, once it is mended.
file.onchange = async () => {
  const [chosen] = file.files;
  if (!chosen) return;
  setDrawing(false);
  if (chosen.size > 5e6) return use([], "the file is over 5 MB");
  text.value = await chosen.text();
  read();
};
pencil.onclick = () => {
  setDrawing(!isDrawing);
  if (!isDrawing) return show();
  follow(CENTRE, CENTRE, 3000);
  write([]);
  map.focus();
};
map.onpointerdown = map.onpointermove = (event) => {
  if (!isDrawing || event.buttons !== 1 || !event.isPrimary) return;
  isHeld = true;
  write(driveTo(trace, placeOf(event)));
};
window.onpointerup = window.onpointercancel = () => isHeld && ((isHeld = false), show());
map.onkeydown = (event) => {
  if (!isDrawing || !ARROWS_M[event.key]) return;
  event.preventDefault();
  const goal = toMetres(trace.at(-1) ?? CENTRE).map((m, axis) => m + ARROWS_M[event.key][axis]);
  write(driveTo(trace, toDegrees(goal)));
};

write(CORNERS.reduce(driveTo, []).map((point, fix) => [...point, START_S + 15 * fix]));
slider.value = 1;
new ResizeObserver(show).observe(map);
controls.disabled = false;
