// Who is signed in, and the plant as the event stream last gave it.

import { apiUrl, events, get } from "./api.js";
import { showMessage } from "./dom.js";

const SILENCE_MS = 3000;

export const state = {
  me: {},
  plant: {},
  vessels: new Map(),
  alarms: [],
  problems: [],
  plantNotice: null,
  lastMessageAt: null,
  disconnected: false,
};

/** Whether the signed-in user has the rights of a role. */
export const hasRole = (role) => state.me.may.includes(role);
export const isUnacknowledged = (alarm) => ["unacknowledged", "returned"].includes(alarm.state);

let source, watchdog, revision;
let refreshFailed = false;
const announce = (detail = {}) => events.dispatchEvent(new CustomEvent("live", { detail: { vessels: [], ...detail } }));

function markDisconnected() {
  state.disconnected = true;
  announce();
}

/** Read who is signed in and the plant's configuration. If either has changed, the page must be built anew. */
async function refreshUserAndPlant() {
  refreshFailed = false;
  try {
    const [me, plant] = await Promise.all([get("session"), get("plant")]);
    if (!me.name || !state.me.name || JSON.stringify([me, plant]) === JSON.stringify([state.me, state.plant])) return;
    if (me.role !== state.me.role) showMessage(`Your role is now ${me.role}.`);
    Object.assign(state, { me, plant });
    events.dispatchEvent(new Event("reconfigured"));
  } catch {
    refreshFailed = true;
  }
}

/** Reconnect after a silence. The service sends twice a second, so silence means that the connection is dead. */
function restartWatchdog() {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => {
    markDisconnected();
    openStream();
  }, SILENCE_MS);
}

/** Open the event stream, and keep `state` up to date from it. */
export function openStream() {
  source?.close();
  source = new EventSource(apiUrl("stream"));
  let first = true;
  source.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    first ||= message.new_plant;
    if (first) state.vessels.clear();
    if (first || refreshFailed || message.role !== state.me.role) refreshUserAndPlant();
    for (const vessel of message.vessels) state.vessels.set(vessel.name, vessel);
    Object.assign(state, {
      alarms: message.alarms ?? state.alarms,
      problems: message.problems,
      plantNotice: message.plant_notice,
      lastMessageAt: new Date(),
      disconnected: false,
    });
    if (revision !== undefined && (first || revision !== message.revision)) events.dispatchEvent(new Event("change"));
    revision = message.revision;
    announce({ vessels: message.vessels, alarms: message.alarms, first });
    first = false;
    restartWatchdog();
  };
  source.onerror = async () => {
    source.close();
    markDisconnected();
    const session = await get("session").catch(() => null);
    if (session?.name === null) events.dispatchEvent(new Event("signed-out"));
  };
  restartWatchdog();
}

export function closeStream() {
  source?.close();
  clearTimeout(watchdog);
}

// A browser allows only six connections to a host, so a hidden tab closes its stream.
document.addEventListener("visibilitychange", () => {
  if (!state.me.name) return;
  if (!document.hidden) return openStream();
  closeStream();
  markDisconnected();
});
