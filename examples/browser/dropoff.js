// A host for a standalone Dropoff graph, in a browser or in Node.js: see docs/edge.md.
import * as ort from "onnxruntime-web";

const STATUSES = ["ok", "bad_time", "empty_trace", "too_many_fixes", "not_finite", "out_of_range", "outside_area"];
const ID_FIELDS = ["taxi_id", "call_type", "caller_id", "stand_id", "day_type"];

const tidy = (id) =>
  String(id ?? "")
    .replace(/^[\s\0\u200b\u200e\u200f\u2060]+|[\s\0\u200b\u200e\u200f\u2060]+$/g, "")
    .replace(/^(?!\d{1,3}[.,]000$)(-?\d+)[.,]0+$/, "$1")
    .toUpperCase();
const float64 = (values, shape) => new ort.Tensor("float64", Float64Array.from(values, (x) => x ?? NaN), shape);

// Resolves to a function from a trip, with the field names of Python's Trip, to its answer.
export async function open(url, timeZone) {
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create(url);
  const clock = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });

  function utcOffsetS(seconds) {
    const date = new Date(seconds * 1000);
    if (isNaN(date)) return NaN;
    const [, sign, hours = 0, minutes = 0] = clock.format(date).match(/GMT(?:([+-])(\d+):(\d+))?/);
    return (sign === "-" ? -1 : 1) * (hours * 3600 + minutes * 60);
  }

  return async (trip) => {
    const points = trip.points ?? [];
    const times = trip.times ?? points.map(() => NaN);
    const outputs = await session.run({
      points: float64(points.flatMap(([longitude, latitude]) => [longitude, latitude]), [points.length, 2]),
      times: float64(times),
      start_time: float64([trip.start_time]),
      utc_offset_s: float64([utcOffsetS(trip.start_time ?? times[0])]),
      ids: new ort.Tensor("string", ID_FIELDS.map((field) => tidy(trip[field]))),
    });
    const answer = Object.fromEntries(Object.entries(outputs).map(([name, { data }]) => [name, data[0]]));
    return { ...answer, status: STATUSES[answer.status] };
  };
}
