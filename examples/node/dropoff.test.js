import assert from "node:assert/strict";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Predictor } from "./dropoff.js";

const root = new URL("../../", import.meta.url);
const MODELS = {
  "reference/format-1/vectors.json": "reference/format-1/model.onnx",
  "reference/format-2/vectors.json": "reference/format-2/model.onnx",
  "reference/porto-vectors.json": "runtime/models/porto.onnx",
};
// It believed a last fix that jumped. "a last fix that jumps" has the right answer.
const SUPERSEDED = "reference/format-1/vectors.json: leaving the area";

function assertClose(actual, expected, tolerance, name) {
  if (typeof expected !== "number") return assert.equal(actual ?? null, expected, name);
  assert.ok(Math.abs(actual - expected) <= tolerance, `${name}: ${actual} is not ${expected}`);
}

for (const [vectors, model] of Object.entries(MODELS)) {
  const { tolerances, cases } = JSON.parse(await readFile(new URL(vectors, root)));
  const predictor = await Predictor.open(new URL(model, root));

  for (const { name, trip, inputs, answer } of cases) {
    if (`${vectors}: ${name}` === SUPERSEDED) continue;
    test(`${model}: ${name}`, async () => {
      for (const [tensor, values] of Object.entries(inputs ?? {})) {
        const actual = predictor.encode(trip)[tensor];
        assert.equal(actual.length, values.length);
        values.forEach((value, i) => assertClose(actual[i], value, tolerances[tensor], tensor));
      }
      const prediction = await predictor.predict(trip);
      for (const [field, value] of Object.entries(answer)) {
        assertClose(prediction[field], value, tolerances[field], field);
      }
    });
  }
}

test("whatever is passed for a trip gets a status", async () => {
  const predictor = await Predictor.open(new URL("reference/format-1/model.onnx", root));
  const here = [10, 50];
  for (const [trip, status] of [
    [{}, "empty_trace"],
    [null, "empty_trace"],
    [{ points: null }, "empty_trace"],
    [{ points: "[[10, 50]]" }, "malformed"],
    [{ points: here }, "malformed"],
    [{ points: [here, null] }, "malformed"],
    [{ points: [["10", "50"]] }, "malformed"],
    [{ points: [here], times: "1" }, "bad_time"],
    [{ points: [here], times: 0 }, "bad_time"],
  ]) {
    assert.deepEqual(await predictor.predict(trip), { status });
  }
});

test("a model with a changed weight is refused", async (context) => {
  const folder = await mkdtemp(join(tmpdir(), "dropoff-"));
  context.after(() => rm(folder, { recursive: true }));
  const bytes = await readFile(new URL("runtime/models/porto.onnx", root));
  bytes[bytes.length >> 1] ^= 1;
  await writeFile(join(folder, "model.onnx"), bytes);
  await assert.rejects(Predictor.open(join(folder, "model.onnx")), /damaged/);
});
