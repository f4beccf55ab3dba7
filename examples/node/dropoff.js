// A host for a Dropoff model, written from docs/model-file.md.
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import * as ort from "onnxruntime-web";
import protobuf from "protobufjs";

const KM_PER_DEGREE = (6371 * Math.PI) / 180;
const GLOBE = { west: -180, south: -90, east: 180, north: 90 };
const WILD_BEYOND_KM = 600;
const WILD_GAP_S = 4 * 3600;
const JUMP_ALLOWANCE_KM = 2;
const MAX_SPEED_KM_PER_S = 200 / 3600;
const RIDE_REACHES_KM = [0.03, 0.3, 3];
const DAY_MS = 86_400_000;

// onnxruntime's JavaScript binding does not show a model's metadata.
const ModelProto = protobuf
  .parse(
    `syntax = "proto3";
     message Entry { string key = 1; string value = 2; }
     message ModelProto { repeated Entry metadata = 14; }`,
  )
  .root.lookupType("ModelProto");

const kmPerDegree = (latitude) => [KM_PER_DEGREE * Math.cos((latitude * Math.PI) / 180), KM_PER_DEGREE];

const holds = (box, [longitude, latitude], [across, up] = [0, 0]) =>
  longitude >= box.west - across && longitude <= box.east + across &&
  latitude >= box.south - up && latitude <= box.north + up;

const middleScale = (area) => kmPerDegree((area.south + area.north) / 2);
const isWild = (area, point) => !holds(area, point, middleScale(area).map((km) => WILD_BEYOND_KM / km));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Predictor {
  static async open(path) {
    const bytes = await readFile(path);
    const metadata = new Map(ModelProto.decode(bytes).metadata.map(({ key, value }) => [key, value]));
    if (metadata.has("dropoff_sha256")) verify(bytes, metadata.get("dropoff_sha256"));
    const spec = JSON.parse(metadata.get("dropoff"));
    if (![1, 2].includes(spec.format_version)) throw new Error(`cannot read format ${spec.format_version}`);
    ort.env.wasm.numThreads = 1;
    return new Predictor(spec, await ort.InferenceSession.create(bytes));
  }

  constructor(spec, session) {
    this.spec = spec;
    this.session = session;
    this.scale = kmPerDegree(spec.origin[1]);
    this.rows = Object.fromEntries(
      Object.entries(spec.vocabularies).map(([name, ids]) => [name, new Map(ids.map((id, i) => [id, i + 1]))]),
    );
    const parts = ["year", "month", "day", "hour", "minute"].map((part) => [part, "numeric"]);
    this.clock = new Intl.DateTimeFormat("en-US", {
      timeZone: spec.info.timezone,
      hourCycle: "h23",
      ...Object.fromEntries(parts),
    });
  }

  async predict(trip) {
    const status = this.screen(trip ?? {});
    if (status !== "ok") return { status };
    const { as_of, ...inputs } = this.encode(trip);
    const outputs = await this.session.run({
      window_km: new ort.Tensor("float32", inputs.window_km, [1, inputs.window_km.length]),
      elapsed_s: new ort.Tensor("float32", inputs.elapsed_s, [1, 1]),
      ids: new ort.Tensor("int64", inputs.ids.map(BigInt), [1, inputs.ids.length]),
    });
    if (trip.destination != null) {
      if (!outputs.ride_terms) throw new Error("a known destination needs a model of format 2");
      const [longitude, latitude] = trip.destination;
      const toGo = this.toKm(trip.destination).map((km, i) => km - inputs.window_km.at(i - 2));
      const [remaining_low_s, remaining_s, remaining_high_s] = rideTimes(outputs.ride_terms.data, toGo, [0.1, 0.5, 0.9]);
      return { status, latitude, longitude, radius_m: 0, remaining_s, remaining_low_s, remaining_high_s, as_of };
    }
    const [longitude, latitude] = this.spec.origin.map((zero, i) => zero + outputs.point_km.data[i] / this.scale[i]);
    const [remaining_low_s, , remaining_s, , remaining_high_s] = outputs.remaining_s?.data ?? [];
    const radius_m = outputs.radius_km && outputs.radius_km.data[0] * 1000;
    return { status, latitude, longitude, radius_m, remaining_s, remaining_low_s, remaining_high_s, as_of };
  }

  screen(trip) {
    const { times, start_time, destination } = trip;
    const { area } = this.spec.info;
    const points = trip.points ?? [];
    const isPair = (point) => Array.isArray(point) && point.length === 2 && point.every((x) => typeof x === "number");
    if (!Array.isArray(points) || !points.every(isPair)) return "malformed";
    const isTime = (time) => Number.isFinite(time) && time >= 0 && time <= 4_102_444_800;
    if (!isTime(start_time ?? 0)) return "bad_time";
    if (times != null && !(Array.isArray(times) && times.length === points.length && times.every(isTime))) return "bad_time";
    if (!points.length) return "empty_trace";
    if (!points.flat().every(Number.isFinite)) return "not_finite";
    if (!points.every((point) => holds(GLOBE, point))) return "out_of_range";
    if (!points.some((point) => holds(area, point))) return "outside_area";
    if (destination != null) {
      if (!isPair(destination) || !holds(GLOBE, destination) || isWild(area, destination)) return "bad_destination";
      if (!holds(area, destination) && holds(area, destination.toReversed())) return "bad_destination";
    }
    return this.soundFixes(trip).length ? "ok" : "bad_time";
  }

  // The trip's fixes in time order, without the tracker's faults.
  soundFixes({ points, times, start_time }) {
    const { area, interval_s } = this.spec.info;
    const scale = middleScale(area);
    const placed = points
      .map((point, i) => ({ point, time: times?.[i] ?? (start_time ?? 0) + i * interval_s }))
      .filter(({ point }) => !isWild(area, point))
      .sort((a, b) => a.time - b.time);
    const dated = longestRun(placed, start_time);
    const canDrive = (a, b) =>
      Math.hypot(...scale.map((km, i) => km * (a.point[i] - b.point[i]))) <=
      JUMP_ALLOWANCE_KM + MAX_SPEED_KM_PER_S * Math.abs(a.time - b.time);
    const borneOut = dated.filter((fix, i) => [-2, -1, 1, 2].some((k) => dated[i + k] && canDrive(fix, dated[i + k])));
    if (borneOut.length || !dated.length) return borneOut;
    return [dated.find(({ point }) => holds(area, point)) ?? dated[0]];
  }

  encode(trip) {
    const { interval_s, inputs } = this.spec.info;
    const fixes = this.soundFixes(trip);
    const [first, last] = [fixes[0].time, fixes.at(-1).time];

    const steps = Math.ceil((last - first) / interval_s - 0.001);
    const window_km = this.spec.slots.flatMap(([fraction, offset]) => {
      const step = clamp(Math.floor(fraction * steps) + offset, 0, steps);
      return this.toKm(positionAt(fixes, Math.max(last - (steps - step) * interval_s, first)));
    });

    const start = trip.start_time ?? (trip.times ? first : null);
    const calendar = start === null ? {} : this.calendar(start);
    const ids = inputs.map((name) => calendar[name] ?? this.rows[name]?.get(idKey(trip[name])) ?? 0);
    return { window_km, elapsed_s: [last - first], ids, as_of: start === null ? null : last };
  }

  toKm(point) {
    return point.map((degrees, i) => (degrees - this.spec.origin[i]) * this.scale[i]);
  }

  calendar(seconds) {
    const parts = this.clock.formatToParts(seconds * 1000).map(({ type, value }) => [type, Number(value)]);
    const { year, month, day, hour, minute } = Object.fromEntries(parts);
    const date = Date.UTC(year, month - 1, day);
    const weekday = new Date(date).getUTCDay() || 7;
    const thursday = new Date(date + (4 - weekday) * DAY_MS); // It decides an ISO week's year.
    const week = 1 + Math.floor((thursday - Date.UTC(thursday.getUTCFullYear(), 0, 1)) / (7 * DAY_MS));
    return { week, weekday, quarter_hour: 1 + hour * 4 + Math.floor(minute / 15) };
  }
}

function verify(bytes, digest) {
  const covered = bytes.subarray(0, bytes.lastIndexOf("dropoff_sha256") - 4);
  if (createHash("sha256").update(covered).digest("hex") !== digest) throw new Error("the model file is damaged");
}

function rideTimes(terms, [east, north], levels) {
  let [logMedian, logScale] = terms;
  RIDE_REACHES_KM.forEach((reach, i) => {
    const [far, spread, eastward, northward] = terms.slice(2 + 4 * i);
    const padded = Math.hypot(east, north) + reach;
    logMedian += far * Math.log(padded) + (eastward * east + northward * north) / padded;
    logScale += spread * Math.log(padded);
  });
  const [median, scale] = [Math.exp(clamp(logMedian, -3, 11)), Math.exp(clamp(logScale, -4, 1))];
  return levels.map((level) => median * (level / (1 - level)) ** scale);
}

function idKey(id) {
  return String(id ?? "")
    .replace(/^[\s\0\u200b\u200e\u200f\u2060]+|[\s\0\u200b\u200e\u200f\u2060]+$/g, "")
    .replace(/^(?!\d{1,3}[.,]000$)(-?\d+)[.,]0+$/, "$1")
    .toUpperCase();
}

function longestRun(fixes, start_time) {
  const runs = [];
  fixes.forEach((fix, i) => (i && fix.time - fixes[i - 1].time <= WILD_GAP_S ? runs.at(-1).push(fix) : runs.push([fix])));
  const fromStart = (run) => (start_time == null ? 0 : Math.abs(run[0].time - start_time));
  const compare = (a, b) => b.length - a.length || fromStart(a) - fromStart(b);
  const [best, next] = runs.sort(compare);
  return next && compare(best, next) === 0 ? [] : best;
}

function positionAt(fixes, time) {
  const index = fixes.findLastIndex((fix) => fix.time <= time);
  const [before, after] = [fixes[index], fixes[index + 1]];
  if (before.time === time) return before.point;
  const share = (time - before.time) / (after.time - before.time);
  return before.point.map((degrees, i) => degrees + share * (after.point[i] - degrees));
}
