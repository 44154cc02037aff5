// The REST routes. Addresses are relative, so the console works under any path prefix.

/** Carries "live" (a message from the stream), "change" (stored data changed) and "signed-out". */
export const events = new EventTarget();

/** A template tag that URL-encodes each name in a path: path`batches/${name}/notes`. */
export const path = (parts, ...names) => String.raw({ raw: parts }, ...names.map(encodeURIComponent));

/** The URL of a route. Empty query values are left out, and an array repeats its parameter. */
export function apiUrl(route, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const given = pairs.filter(([, value]) => value != null && value !== "");
  if (!given.length) return `api/v1/${route}`;
  return `api/v1/${route}?${new URLSearchParams(given)}`;
}

const [READ_MS, WORK_MS] = [60_000, 600_000];

function noAnswer() {
  throw new Error("The service does not answer. Check the network, then try again.");
}

/** Fetch a route. Gives its response if that is a success, and throws the service's message otherwise. */
async function respond(route, query, options, timeout) {
  const signal = AbortSignal.timeout(timeout);
  const response = await fetch(apiUrl(route, query), { ...options, signal }).catch(noAnswer);
  if (response.status === 401 && !route.startsWith("session")) events.dispatchEvent(new Event("signed-out"));
  if (response.ok) return response;
  const detail =
    (await response.json().catch(() => null))?.detail ??
    `The service answered ${response.status}. Try again. If the error repeats, look at the service's log.`;
  throw new Error(detail);
}

async function request(method, route, body, query, ownHeaders) {
  const json = body && !(body instanceof FormData);
  const headers = { "X-Requested-With": "console", ...(json && { "Content-Type": "application/json" }), ...ownHeaders };
  const options = { method, headers, body: json ? JSON.stringify(body) : body };
  const response = await respond(route, query, options, method === "GET" ? READ_MS : WORK_MS);
  const answer = response.status === 204 ? null : await response.json().catch(noAnswer);
  return { created: response.status === 201, answer };
}

/** Save the file that a route gives. Unlike a link, this lets the page show a refusal. */
export async function download(route, query) {
  const response = await respond(route, query, { headers: { "X-Requested-With": "console" } }, WORK_MS);
  const href = URL.createObjectURL(await response.blob().catch(noAnswer));
  const [, name] = response.headers.get("Content-Disposition").match(/filename="(.+)"/);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), READ_MS);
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
