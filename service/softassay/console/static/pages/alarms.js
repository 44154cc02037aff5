// Alarms, their history and their limits.

import { all, get, path, post, send } from "../api.js";
import { badge, button, empty, h, heading, panel, refill, table } from "../dom.js";
import { NOTHING, when } from "../format.js";
import { ask, input, number, optional, reason, select } from "../forms.js";
import { asking, may, state } from "../state.js";

const STATES = {
  unacknowledged: ["New", "bad"], returned: ["Over, not seen", "warn"], acknowledged: ["Acknowledged", "seen"], shelved: ["Shelved"], closed: ["Closed"],
};
export const alarmBadge = (alarm) => badge(...STATES[alarm.state]);

const acknowledge = (alarm) => post(path`alarms/${alarm.id}/acknowledge`);
const shelve = (alarm) =>
  ask("Shelve this alarm", [
    h("p", alarm.message),
    select("For", "hours", [["0.5", "30 minutes"], ["2", "2 hours"], ["8", "8 hours"], ["24", "a day"], ["168", "a week"]], "2", "If its cause is still there then, it asks again."),
    reason(),
  ], "Shelve", (values) => post(path`alarms/${alarm.id}/shelve`, { ...values, hours: Number(values.hours) }));

const OPEN = {
  State: (alarm) => [alarmBadge(alarm), alarm.state === "shelved" && h("p.small", "until ", when(alarm.shelved_until)), !asking(alarm) && h("p.small.faint", `by ${alarm.answered_by}`)],
  Since: (alarm) => when(alarm.raised),
  Alarm: (alarm) => alarm.message,
  "What to do": (alarm) => alarm.action,
  "": (alarm) => may("operator") && h(".row",
    alarm.state !== "acknowledged" && button("Acknowledge", () => acknowledge(alarm), { name: `Acknowledge: ${alarm.message}` }),
    alarm.state !== "shelved" && button("Shelve", () => shelve(alarm), { name: `Shelve: ${alarm.message}` })),
};

const NUMBERS = ["low", "high", "widest", "dead_band", "delay_s", "from_h"];

function editLimits(limit) {
  const field = (label, name, hint, otherwise) => (otherwise == null ? optional : input)(label, name, { value: limit?.[name] ?? otherwise, hint });
  const analytes = Object.entries(state.plant.analytes).map(([name, unit]) => [name, `${name} (${unit})`]);
  ask(limit ? `Limits of ${limit.analyte} on ${limit.vessel ?? "every vessel"}` : "New limits", [
    !limit && h(".fields", select("Analyte", "analyte", analytes), select("Vessel", "vessel", [["", "Every vessel"], ...state.plant.vessels])),
    h(".fields", field("Low limit", "low"), field("High limit", "high"), field("Widest interval", "widest", "Wider asks for a sample.")),
    h(".fields", field("Dead band", "dead_band", "How far back it must come.", 0), field("Delay (s)", "delay_s", "How long it must last.", 60), field("From age (h)", "from_h", "Silent before it.", 0)),
    reason(Boolean(limit)),
  ], "Save", async (values) => {
    const numbers = Object.fromEntries(NUMBERS.map((key) => [key, number(values[key])]));
    await send("PUT", "alarms/limits", { analyte: limit?.analyte, vessel: limit?.vessel, ...values, ...numbers });
  });
}

const removeLimits = ({ analyte, vessel }) =>
  ask(`Remove the limits of ${analyte}`, reason(), "Remove", (values) => send("DELETE", "alarms/limits", undefined, { analyte, vessel, ...values }));

const withUnit = (key) => (limit) => (limit[key] == null ? NOTHING : `${limit[key]} ${limit.unit}`);
const LIMITS = {
  Analyte: (limit) => limit.analyte,
  Vessel: (limit) => limit.vessel ?? "Every vessel",
  "#Low": withUnit("low"), "#High": withUnit("high"), "#Widest interval": withUnit("widest"), "#Dead band": withUnit("dead_band"),
  "#Delay": (limit) => `${limit.delay_s} s`,
  "#From age": (limit) => `${limit.from_h} h`,
  "": (limit) => may("engineer") && h(".row", button("Change", () => editLimits(limit)), button("Remove", () => removeLimits(limit))),
};

const PAST = { Raised: (alarm) => when(alarm.raised), Cleared: (alarm) => when(alarm.cleared), Alarm: (alarm) => alarm.message, "Answered by": (alarm) => alarm.answered_by };

export function show(page) {
  const open = h(".stack", empty("Connecting…"));
  const past = page.part(() => get("alarms", { closed: true, limit: 200 }), ({ items }) => table(PAST, items.filter((each) => each.state === "closed"), "No alarm has closed yet."));
  const order = Object.keys(STATES);
  page.live(({ alarms }) => {
    if (!alarms) return;
    const unseen = alarms.filter(asking);
    const acknowledgeAll = async () => {
      for (const alarm of unseen) await acknowledge(alarm);
    };
    refill(open, alarms, () => [
      table(OPEN, [...alarms].sort((a, b) => order.indexOf(a.state) - order.indexOf(b.state)), "No alarm is open."),
      unseen.length > 1 && may("operator") && h(".row", button(`Acknowledge all ${unseen.length}`, acknowledgeAll)),
    ]);
    past.reload();
  });
  const limits = page.part(() => all("alarms/limits"), (found) =>
    table(LIMITS, found, "No limits are set; an engineer can add them. A lost source, a bad estimate and an unusually wide interval raise alarms even so."));
  return [h("h1", "Alarms"), panel("Open", open), panel(heading("h2", "Limits", may("engineer") && button("Add limits", () => editLimits())), limits), panel("Closed", past)];
}
