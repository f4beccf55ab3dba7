// The browser's host, in Node.js: a trip on each line of standard input, an answer on each line out.
import { createInterface } from "node:readline";
import { open } from "../browser/dropoff.js";

const [graph, timeZone] = process.argv.slice(2);
if (!timeZone) {
  console.error("usage: node predict.mjs STANDALONE.onnx TIME_ZONE < trips.jsonl");
  process.exit(2);
}
const predict = await open(graph, timeZone);
for await (const line of createInterface({ input: process.stdin })) {
  if (line.trim()) console.log(JSON.stringify(await predict(JSON.parse(line))));
}
