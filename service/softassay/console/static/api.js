// The REST routes. Addresses are relative, so the console works under any path prefix.

export const events = new EventTarget();

/** A template tag that keeps names whole in a path: path`batches/${name}/notes`. */
export const path = (parts, ...names) => String.raw({ raw: parts }, ...names.map(encodeURIComponent));

export function address(route, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
  return `api/v1/${route}${String(given) && "?"}${given}`;
}

async function call(method, route, body, query) {
  const json = body && !(body instanceof FormData);
  const headers = { "X-Requested-With": "console", ...(json && { "Content-Type": "application/json" }) };
  const signal = AbortSignal.timeout(method === "GET" ? 60_000 : 600_000);
  const response = await fetch(address(route, query), { method, headers, signal, body: json ? JSON.stringify(body) : body })
    .catch(() => {
      throw new Error("The service does not answer. Check the network, then try again.");
    });
  if (response.status === 401 && !route.startsWith("session")) events.dispatchEvent(new Event("stranger"));
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  const detail = answer?.detail ?? `The service answered ${response.status}. Try again; if it stays, look at its log.`;
  throw new Error(detail);
}

export const get = (route, query) => call("GET", route, undefined, query);

/** A change, after which the page reads its data again. */
export async function send(method, route, body, query) {
  const answer = await call(method, route, body, query);
  events.dispatchEvent(new Event("change"));
  return answer;
}

export const post = (route, body, query) => send("POST", route, body, query);

export async function all(route, query) {
  const items = [];
  for (let page, cursor; !page || (cursor = page.next) != null; items.push(...page.items)) {
    page = await get(route, { ...query, cursor });
  }
  return items;
}
