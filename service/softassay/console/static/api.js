// The REST routes. Addresses are relative, so the console works under any path prefix.

/** Carries "live" (a message from the stream), "change" (stored data changed) and "signed-out". */
export const events = new EventTarget();

/** A template tag that URL-encodes each name in a path: path`batches/${name}/notes`. */
export const path = (parts, ...names) => String.raw({ raw: parts }, ...names.map(encodeURIComponent));

/** The URL of a route. Empty query values are left out. */
export function apiUrl(route, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  if (!given.length) return `api/v1/${route}`;
  return `api/v1/${route}?${new URLSearchParams(given)}`;
}

async function request(method, route, body, query, ownHeaders) {
  const json = body && !(body instanceof FormData);
  const headers = { "X-Requested-With": "console", ...(json && { "Content-Type": "application/json" }), ...ownHeaders };
  const signal = AbortSignal.timeout(method === "GET" ? 60_000 : 600_000);
  function noAnswer() {
    throw new Error("The service does not answer. Check the network, then try again.");
  }
  const response = await fetch(apiUrl(route, query), {
    method,
    headers,
    signal,
    body: json ? JSON.stringify(body) : body,
  }).catch(noAnswer);
  if (response.status === 401 && !route.startsWith("session")) events.dispatchEvent(new Event("signed-out"));
  const answer = await response.json().catch(() => (response.ok && response.status !== 204 ? noAnswer() : null));
  if (response.ok) return { created: response.status === 201, answer };
  const detail =
    answer?.detail ??
    `The service answered ${response.status}. Try again. If the error repeats, look at the service's log.`;
  throw new Error(detail);
}

export const get = async (route, query) => (await request("GET", route, undefined, query)).answer;

/** Post a question whose answer stores nothing. */
export const ask = async (route, body) => (await request("POST", route, body)).answer;

/**
 * By route, the last change that has not succeeded, with its idempotency key. Its answer may only have been lost, so
 * the same change is sent again with the same key, and the service stores it once.
 */
const unconfirmed = new Map();

/** Take whatever is sent next as a new change, even if it equals one whose answer was lost. */
export const forgetUnconfirmed = () => unconfirmed.clear();
addEventListener("hashchange", forgetUnconfirmed);

// crypto.randomUUID is missing on a page that is served over plain HTTP.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

function describeChange(method, body, query) {
  const fileAsText = (_, value) => (value instanceof File ? [value.name, value.size, value.lastModified] : value);
  return JSON.stringify([method, query, body instanceof FormData ? [...body] : body], fileAsText);
}

/** Send a request that changes something, then tell the page to load its data again. */
async function change(method, route, body, query) {
  const content = describeChange(method, body, query);
  if (unconfirmed.get(route)?.content !== content) unconfirmed.set(route, { content, key: newKey() });
  const response = await request(method, route, body, query, { "Idempotency-Key": unconfirmed.get(route).key });
  unconfirmed.delete(route);
  events.dispatchEvent(new Event("change"));
  return response;
}

export const send = async (method, route, body, query) => (await change(method, route, body, query)).answer;

/** Post something that may be stored already. Gives the `answer`, and whether it was `created`. */
export const postNew = (route, body) => change("POST", route, body);

export const post = (route, body, query) => send("POST", route, body, query);

/** Get the items of every page of a paged list. */
export async function getAll(route, query) {
  const items = [];
  let cursor;
  do {
    const page = await get(route, { ...query, cursor });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor != null);
  return items;
}
