// Who is signed in, and the plant as the event stream last gave it.

import { address, events, get } from "./api.js";

const SILENCE_MS = 3000;

export const state = { me: {}, plant: {}, vessels: new Map(), alarms: [], problems: [], heard: null, lost: false };
export const may = (role) => state.me.may.includes(role);
export const asking = (alarm) => ["unacknowledged", "returned"].includes(alarm.state);

let source, watchdog, revision;
const announce = (detail = {}) => events.dispatchEvent(new CustomEvent("live", { detail: { vessels: [], ...detail } }));

function lose() {
  state.lost = true;
  announce();
}

/** The service speaks twice a second, so silence means a dead link even where the socket seems open. */
function watch() {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => {
    lose();
    listen();
  }, SILENCE_MS);
}

export function listen() {
  source?.close();
  source = new EventSource(address("stream"));
  let first = true;
  source.onmessage = ({ data }) => {
    const news = JSON.parse(data);
    if (first) state.vessels.clear();
    for (const vessel of news.vessels) state.vessels.set(vessel.name, vessel);
    Object.assign(state, { alarms: news.alarms ?? state.alarms, problems: news.problems, heard: new Date(), lost: false });
    if (revision !== undefined && (first || revision !== news.revision)) events.dispatchEvent(new Event("change"));
    revision = news.revision;
    announce({ vessels: news.vessels, alarms: news.alarms, first });
    first = false;
    watch();
  };
  source.onerror = async () => {
    source.close();
    lose();
    if ((await get("session").catch(() => null))?.name === null) events.dispatchEvent(new Event("stranger"));
  };
  watch();
}

export function stopListening() {
  source?.close();
  clearTimeout(watchdog);
}

// A browser has six connections to a host, so a hidden tab gives its own back.
document.addEventListener("visibilitychange", () => {
  if (!state.me.name) return;
  if (!document.hidden) return listen();
  stopListening();
  lose();
});
