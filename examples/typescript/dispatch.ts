// One round of dispatch. `npm start` first generates the types from the service's own description.

import createClient from "openapi-fetch";
import type { components, paths } from "./build/api.js";

type Event = components["schemas"]["EventsRequest"]["events"][number];

const { DROPOFF_URL = "http://127.0.0.1:8080", DROPOFF_TOKEN } = process.env;
const dropoff = createClient<paths>({
  baseUrl: DROPOFF_URL,
  headers: DROPOFF_TOKEN ? { Authorization: `Bearer ${DROPOFF_TOKEN}` } : {},
});

async function tell(events: Event[]): Promise<void> {
  const { data, error } = await dropoff.POST("/v1/events", { body: { events } });
  if (error) throw new Error(error.message);
  for (const { index, message } of data.refused) console.error(`event ${index}: ${message}`);
}

const now = Date.now() / 1000;
await tell([
  { type: "fix", taxi_id: 7, time: now, latitude: 41.149, longitude: -8.611, occupied: false },
  { type: "trip_started", taxi_id: 9, time: now - 60 },
  { type: "fix", taxi_id: 9, time: now - 60, latitude: 41.158, longitude: -8.63 },
  { type: "fix", taxi_id: 9, time: now, latitude: 41.16, longitude: -8.636 },
]);

const pickup = { job_id: "a", latitude: 41.147, longitude: -8.606 };
const jobs = [{ ...pickup, requested_at: now }];
const { data, error } = await dropoff.POST("/v1/assign", { body: { jobs, now } });
if (error) throw new Error(error.message);

for (const { job_id, action, taxi_id, arrival_s, reason } of data.steps) {
  console.log(`job ${job_id}: ${action} cab ${taxi_id}, there in ${arrival_s?.toFixed(0)} s: ${reason}`);
  if (action === "send" && taxi_id) await tell([{ type: "sent", taxi_id, time: now, ...pickup }]);
}
