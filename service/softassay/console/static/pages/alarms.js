// Alarms, their history and their limits.

import { get, path, post } from "../api.js";
import { badge, button, emptyNote, h, panel, table, updateContent } from "../dom.js";
import { timeElement } from "../format.js";
import { formDialog, reasonInput, select } from "../forms.js";
import { hasRole, isUnacknowledged } from "../state.js";
import { limitsPanel } from "./alarm-limits.js";
import { answerButtons } from "./batch-questions.js";

const STATES = {
  unacknowledged: ["New", "bad"],
  returned: ["Cleared, not acknowledged", "warn"],
  acknowledged: ["Acknowledged", "acknowledged"],
  shelved: ["Shelved"],
  closed: ["Closed"],
};
export const alarmBadge = (alarm) =>
  alarm.state === "shelved" && alarm.cleared ? badge("Shelved, cleared") : badge(...STATES[alarm.state]);

/** Whether the alarm asks a question about a batch, which buttons can answer. */
export const isQuestion = (alarm) => ["inoculation", "outage"].includes(alarm.kind);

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

const unshelve = (alarm) => post(path`alarms/${alarm.id}/unshelve`);

const OPEN_COLUMNS = {
  State: (alarm) => [
    alarmBadge(alarm),
    alarm.state === "shelved" && h("p.small", "until ", timeElement(alarm.shelved_until)),
    !isUnacknowledged(alarm) && h("p.small.faint", `by ${alarm.answered_by}`),
  ],
  Since: (alarm) => timeElement(alarm.raised),
  Alarm: (alarm) => [
    h(alarm.cleared ? "span.faint" : "span", alarm.message),
    alarm.cleared && h("p.small", "Cleared at ", timeElement(alarm.cleared)),
  ],
  "What to do": (alarm) => {
    if (alarm.cleared) return "The cause is gone. Acknowledge the alarm to close it.";
    return [alarm.action, isQuestion(alarm) && h(".row.answers", answerButtons(alarm))];
  },
  "": (alarm) => {
    const action = (label, work) => button(label, () => work(alarm), { name: `${label}: ${alarm.message}` });
    return (
      hasRole("operator") &&
      h(
        ".row",
        alarm.state !== "acknowledged" && action("Acknowledge", acknowledge),
        alarm.state === "shelved" ? action("Unshelve", unshelve) : action("Shelve", shelve),
      )
    );
  },
};

const CLOSED_COLUMNS = {
  Raised: (alarm) => timeElement(alarm.raised),
  Cleared: (alarm) => timeElement(alarm.cleared),
  Alarm: (alarm) => alarm.message,
  "Handled by": (alarm) => alarm.answered_by,
};

/** A table of open alarms, with those first that wait for a person. */
export function openTable(alarms, whenEmpty) {
  const rank = (alarm) => Object.keys(STATES).indexOf(alarm.state);
  return table(
    OPEN_COLUMNS,
    [...alarms].sort((a, b) => rank(a) - rank(b)),
    whenEmpty,
  );
}

export const closedTable = (alarms) => table(CLOSED_COLUMNS, alarms, "No alarm has closed yet.");

export function show(page) {
  const open = h(".stack", emptyNote("Connecting…"));
  const past = page.part(
    () => get("alarms", { closed: true, limit: 200 }),
    ({ items }) => closedTable(items.filter((each) => each.state === "closed")),
  );
  page.onLive(({ alarms }) => {
    if (!alarms) return;
    const unacknowledged = alarms.filter(isUnacknowledged);
    const acknowledgeAll = async () => {
      for (const alarm of unacknowledged) await acknowledge(alarm);
    };
    updateContent(open, alarms, () => [
      openTable(alarms, "No alarm is open."),
      unacknowledged.length > 1 &&
        hasRole("operator") &&
        h(".row", button(`Acknowledge all ${unacknowledged.length}`, acknowledgeAll)),
    ]);
    past.reload();
  });
  return [h("h1", "Alarms"), panel("Open", open), limitsPanel(page), panel("Closed", past)];
}
