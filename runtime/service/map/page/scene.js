// The service's answers, joined up. Each cab and job has a key, which its rows and its mark share.

const PLAN_LASTS_S = 120; // A host with no waiting jobs may ask for no new plan.

export const cabKey = (taxiId) => `cab:${taxiId}`;
export const jobKey = (jobId) => `job:${jobId}`;
export const pair = ([longitude, latitude]) => ({ latitude, longitude });
export const isPlaced = (thing) => Math.abs(thing?.latitude ?? NaN) <= 90 && Math.abs(thing.longitude ?? NaN) <= 180;

// A stale cab keeps its last prediction, which says nothing about now.
export const forecastOf = (cab) => (cab?.prediction?.status === "ok" ? cab.prediction : null);

// A prediction counts from the cab's last fix, and the page from now. Null without times.
export function timeLeft(cab, now) {
  const forecast = forecastOf(cab);
  if (forecast?.remaining_s == null) return null;
  const left = (seconds) => Math.max(0, forecast.as_of + seconds - now);
  return { median: left(forecast.remaining_s), low: left(forecast.remaining_low_s), high: left(forecast.remaining_high_s) };
}

export function sceneOf({ now, cabs: fleet }, plan, outlook, isHeld) {
  const cabs = new Map(fleet.map((cab) => [cab.taxi_id, cab]));
  const isLater = isHeld && plan.now > now;
  const steps = isLater ? [] : plan.steps.map((step, place) => ({ ...plan.jobs[place], ...step }));
  for (const step of steps) {
    if (step.action === "send" && cabs.get(step.taxi_id)?.prediction) step.action = "hired"; // Since the plan.
  }

  // The jobs on the map. One that a cab has been sent to has the action "sent".
  const waiting = now - plan.now > PLAN_LASTS_S ? [] : steps.filter((step) => step.action !== "hired");
  const jobs = new Map(waiting.map((step) => [step.job_id, step]));
  for (const { job_id, pickup, taxi_id, arrival_s, arrival_low_s, arrival_high_s } of fleet) {
    if (job_id === null) continue;
    const step = jobs.get(job_id);
    const sent = { job_id, ...pair(pickup), action: "sent", taxi_id, arrival_s, arrival_low_s, arrival_high_s };
    jobs.set(job_id, { ...step, ...sent, reason: step?.taxi_id === taxi_id ? step.reason : null });
  }

  // Advice is asked for less often than the fleet, and knows nothing of the plan.
  const planned = new Set([...jobs.values()].map((job) => job.taxi_id));
  const advised = outlook.advice.filter(({ taxi_id }) => cabs.get(taxi_id)?.state === "idle" && !planned.has(taxi_id));
  const advice = new Map(advised.map((each) => [each.taxi_id, each]));
  const current = steps.map((step) => (jobs.get(step.job_id)?.action === "sent" ? jobs.get(step.job_id) : step));
  return { now, cabs, jobs, advice, plan: { now: plan.now, isLater, steps: current } };
}

// A step of an old plan has left the map, but can still be opened.
export const jobIn = ({ jobs, plan }, jobId) => jobs.get(jobId) ?? plan.steps.find((step) => step.job_id === jobId);
