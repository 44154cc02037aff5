// Alarms, their history and their limits.

import { get, getAll, path, post, send } from "../api.js";
import { badge, button, emptyNote, h, heading, panel, table, updateContent } from "../dom.js";
import { NO_VALUE, timeElement } from "../format.js";
import { formDialog, input, parseNumber, reasonInput, select } from "../forms.js";
import { hasRole, isUnacknowledged, state } from "../state.js";
import { answerButtons } from "./batch-questions.js";

const STATES = {
  unacknowledged: ["New", "bad"],
  returned: ["Cleared, not acknowledged", "warn"],
  acknowledged: ["Acknowledged", "acknowledged"],
  shelved: ["Shelved"],
  closed: ["Closed"],
};
export const alarmBadge = (alarm) => badge(...STATES[alarm.state]);

const acknowledge = (alarm) => post(path`alarms/${alarm.id}/acknowledge`);
const shelve = (alarm) =>
  formDialog(
    "Shelve this alarm",
    [
      h("p", alarm.message),
      select(
        "For",
        "hours",
        [
          ["0.5", "30 minutes"],
          ["2", "2 hours"],
          ["8", "8 hours"],
          ["24", "a day"],
          ["168", "a week"],
        ],
        "2",
        "If the cause remains after this time, the alarm is raised again.",
      ),
      reasonInput(),
    ],
    "Shelve",
    (values) => post(path`alarms/${alarm.id}/shelve`, { ...values, hours: Number(values.hours) }),
  );

const OPEN_COLUMNS = {
  State: (alarm) => [
    alarmBadge(alarm),
    alarm.state === "shelved" && h("p.small", "until ", timeElement(alarm.shelved_until)),
    !isUnacknowledged(alarm) && h("p.small.faint", `by ${alarm.answered_by}`),
  ],
  Since: (alarm) => timeElement(alarm.raised),
  Alarm: (alarm) => alarm.message,
  "What to do": (alarm) => [alarm.action, alarm.batch && h(".row.answers", answerButtons(alarm))],
  "": (alarm) =>
    hasRole("operator") &&
    h(
      ".row",
      alarm.state !== "acknowledged" &&
        button("Acknowledge", () => acknowledge(alarm), { name: `Acknowledge: ${alarm.message}` }),
      alarm.state !== "shelved" && button("Shelve", () => shelve(alarm), { name: `Shelve: ${alarm.message}` }),
    ),
};

const NUMBER_FIELDS = ["low", "high", "widest", "dead_band", "delay_s", "from_h"];

function editLimits(limit) {
  // A field that has a default must be filled in.
  const field = (label, name, hint, defaultValue) =>
    input(label, name, { value: limit?.[name] ?? defaultValue, hint, required: defaultValue != null });
  const analytes = Object.entries(state.plant.analytes).map(([name, unit]) => [name, `${name} (${unit})`]);
  formDialog(
    limit ? `Limits of ${limit.analyte} on ${limit.vessel ?? "every vessel"}` : "New limits",
    [
      !limit &&
        h(
          ".fields",
          select("Analyte", "analyte", analytes),
          select("Vessel", "vessel", [["", "Every vessel"], ...state.plant.vessels]),
        ),
      h(
        ".fields",
        field("Low limit", "low"),
        field("High limit", "high"),
        field("Widest interval", "widest", "A wider interval raises an alarm that asks for a sample."),
      ),
      h(
        ".fields",
        field("Dead band", "dead_band", "How far the estimate must return before the alarm clears.", 0),
        field("Delay (s)", "delay_s", "How long a limit must be passed before the alarm is raised.", 60),
        field("From age (h)", "from_h", "No alarm is raised before this batch age.", 0),
      ),
      reasonInput(Boolean(limit)),
    ],
    "Save",
    async (values) => {
      const numbers = Object.fromEntries(NUMBER_FIELDS.map((key) => [key, parseNumber(values[key])]));
      await send("PUT", "alarms/limits", { analyte: limit?.analyte, vessel: limit?.vessel, ...values, ...numbers });
    },
  );
}

const removeLimits = ({ analyte, vessel }) =>
  formDialog(`Remove the limits of ${analyte}`, reasonInput(), "Remove", (values) =>
    send("DELETE", "alarms/limits", undefined, { analyte, vessel, ...values }),
  );

const withUnit = (key) => (limit) =>
  limit[key] == null ? NO_VALUE : `${Number(limit[key].toPrecision(6))} ${limit.unit}`;
const LIMIT_COLUMNS = {
  Analyte: (limit) => limit.analyte,
  Vessel: (limit) => limit.vessel ?? "Every vessel",
  "#Low": withUnit("low"),
  "#High": withUnit("high"),
  "#Widest interval": withUnit("widest"),
  "#Dead band": withUnit("dead_band"),
  "#Delay": (limit) => `${limit.delay_s} s`,
  "#From age": (limit) => `${limit.from_h} h`,
  "": (limit) =>
    hasRole("engineer") &&
    h(
      ".row",
      button("Change", () => editLimits(limit)),
      button("Remove", () => removeLimits(limit)),
    ),
};

const CLOSED_COLUMNS = {
  Raised: (alarm) => timeElement(alarm.raised),
  Cleared: (alarm) => timeElement(alarm.cleared),
  Alarm: (alarm) => alarm.message,
  "Handled by": (alarm) => alarm.answered_by,
};

export function show(page) {
  const open = h(".stack", emptyNote("Connecting…"));
  const past = page.part(
    () => get("alarms", { closed: true, limit: 200 }),
    ({ items }) =>
      table(
        CLOSED_COLUMNS,
        items.filter((each) => each.state === "closed"),
        "No alarm has closed yet.",
      ),
  );
  const order = Object.keys(STATES);
  page.onLive(({ alarms }) => {
    if (!alarms) return;
    const unacknowledged = alarms.filter(isUnacknowledged);
    const acknowledgeAll = async () => {
      for (const alarm of unacknowledged) await acknowledge(alarm);
    };
    updateContent(open, alarms, () => [
      table(
        OPEN_COLUMNS,
        [...alarms].sort((a, b) => order.indexOf(a.state) - order.indexOf(b.state)),
        "No alarm is open.",
      ),
      unacknowledged.length > 1 &&
        hasRole("operator") &&
        h(".row", button(`Acknowledge all ${unacknowledged.length}`, acknowledgeAll)),
    ]);
    past.reload();
  });
  const limits = page.part(
    () => getAll("alarms/limits"),
    (found) =>
      table(
        LIMIT_COLUMNS,
        found,
        "No limits are set; an engineer can add them. " +
          "A lost source, a bad estimate and an unusually wide interval raise alarms without any limits.",
      ),
  );
  return [
    h("h1", "Alarms"),
    panel("Open", open),
    panel(heading("h2", "Limits", hasRole("engineer") && button("Add limits", () => editLimits())), limits),
    panel("Closed", past),
  ];
}
