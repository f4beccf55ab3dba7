// The service's routes. Paths are relative, so that a proxy may serve the page under a prefix.

const TIMEOUT_MS = 10_000;

// `?now=` in the page's address holds the map at that instant.
export const fixedNow = new URLSearchParams(location.search).get("now");

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// The token lasts as long as the tab does.
export const hasToken = () => sessionStorage.getItem("token") !== null;
export const setToken = (token) => sessionStorage.setItem("token", token);

export const get = (route, query = {}) => ask(`v1/${route}?${new URLSearchParams(query)}`, {});
export const post = (route, body) => ask(`v1/${route}`, { method: "POST", body: JSON.stringify(body) });
export const health = () => ask("healthz", {});
export const asOf = (fields = {}) => (fixedNow ? { ...fields, now: fixedNow } : fields);

async function ask(path, options) {
  const headers = { "Content-Type": "application/json" };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem("token")}`;
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const reply = await fetch(path, { ...options, headers, signal });
  const content = await reply.json();
  if (!reply.ok) throw new Refusal(reply.status, content.message);
  return content;
}

// For a part of the page that may fail alone, as a ranking does with a model that gives no times.
export async function orMessage(request) {
  try {
    return await request;
  } catch (error) {
    if (error instanceof Refusal && error.status !== 401) return { refused: error.message };
    throw error;
  }
}
