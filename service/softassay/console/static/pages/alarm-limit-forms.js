// Dialogs that set, remove and restore alarm limits. Each shows what is in force, and what will be.

import { getAll, post, send } from "../api.js";
import { h, setContent, table } from "../dom.js";
import { checkbox, formDialog, input, optionalInput, parseNumber, reasonInput, select } from "../forms.js";
import { state } from "../state.js";

const BOUNDS = { low: "Low limit", high: "High limit", widest: "Widest interval" };
const DEFAULT_SETTINGS = { dead_band: 0, delay_s: 60, from_h: 0 };
const NUMBER_FIELDS = [...Object.keys(BOUNDS), ...Object.keys(DEFAULT_SETTINGS)];

const rounded = (number) => (number == null ? null : Number(number.toPrecision(12)));
export const formatLimit = (number, unit) => `${Number(number.toPrecision(6))} ${unit}`;
export const subjectOf = ({ analyte, vessel }) => `${analyte} on ${vessel ?? "every vessel"}`;
const rowOf = (limits, analyte, vessel) => limits.find((each) => each.analyte === analyte && each.vessel === vessel);

/** The row for every vessel from which a vessel inherits. */
export const inheritedRow = (limits, { analyte, vessel }) => (vessel ? rowOf(limits, analyte, null) : undefined);

/** Say what holds for one bound, given a vessel's own row and the row that it inherits from. Either may be missing. */
function describeBound(bound, own, inherited) {
  const withSettings = (row) =>
    [
      formatLimit(row[bound], row.unit),
      row.dead_band && bound !== "widest" && `dead band ${formatLimit(row.dead_band, row.unit)}`,
      row.delay_s && `delay ${row.delay_s} s`,
      row.from_h && `from age ${row.from_h} h`,
    ]
      .filter(Boolean)
      .join(", ");
  if (own?.off.includes(bound)) return "Switched off";
  if (own?.[bound] != null) return withSettings(own);
  return inherited?.[bound] == null ? "None" : `${withSettings(inherited)}, as for every vessel`;
}

/** A table of the limits in force before and after the row of `which` becomes `after`. */
function outcome(limits, which, after) {
  const before = rowOf(limits, which.analyte, which.vessel);
  const describe = (bound, row) => describeBound(bound, row, inheritedRow(limits, which));
  const columns = {
    Limit: (bound) => BOUNDS[bound],
    "In force now": (bound) => describe(bound, before),
    Afterwards: (bound) => h(describe(bound, after) === describe(bound, before) ? "span" : "b", describe(bound, after)),
  };
  const exceptions = which.vessel ? [] : limits.filter((each) => each.analyte === which.analyte && each.vessel);
  return [
    table(columns, Object.keys(BOUNDS)),
    exceptions.length > 0 &&
      h("p.small", `What is set for ${exceptions.map((each) => each.vessel).join(", ")} alone still holds there.`),
    h("p.small.faint", "An open alarm follows its new limit. It clears if that is gone, or is no longer passed."),
  ];
}

/** The fields of a row. A new row for a vessel starts with the dead band, delay and age that hold there now. */
function limitFields(limits, which) {
  const own = rowOf(limits, which.analyte, which.vessel);
  const inherited = inheritedRow(limits, which);
  const settings = own ?? inherited ?? DEFAULT_SETTINGS;
  const inheritable = (bound) => inherited?.[bound] != null;
  const boundField = (bound, hint) =>
    optionalInput(BOUNDS[bound], bound, {
      value: rounded(own?.[bound]),
      placeholder: inheritable(bound) && `${rounded(inherited[bound])} (inherited)`,
      hint,
    });
  const setting = (label, name, hint) => input(label, name, { value: rounded(settings[name]), hint });
  const offSwitch = (bound) =>
    checkbox(`No ${BOUNDS[bound].toLowerCase()} on ${which.vessel}`, "off", own?.off.includes(bound), bound);
  return [
    h(
      ".fields",
      boundField("low"),
      boundField("high"),
      boundField("widest", "A wider interval raises an alarm that asks for a sample."),
    ),
    Object.keys(BOUNDS)
      .filter((bound) => inheritable(bound) || own?.off.includes(bound))
      .map(offSwitch),
    h(
      ".fields",
      setting("Dead band", "dead_band", "How far the estimate must return before the alarm clears."),
      setting("Delay (s)", "delay_s", "How long a limit must be passed before the alarm is raised."),
      setting("From age (h)", "from_h", "No alarm is raised before this batch age."),
    ),
  ];
}

/** The row that a form describes. A limit that is switched off has no number. */
function enteredRow(data) {
  const off = data.getAll("off");
  const numbers = NUMBER_FIELDS.map((name) => [name, off.includes(name) ? null : parseNumber(data.get(name))]);
  return { ...Object.fromEntries(numbers), off };
}

/** The fields that differ from the stored row. Only these are sent, so a colleague's change to another one stays. */
function changedFields(entered, stored) {
  if (!stored) return Object.fromEntries(Object.entries(entered).filter(([, value]) => value?.toString()));
  const storedValue = (name) => (name === "off" ? stored.off : rounded(stored[name]));
  return Object.fromEntries(
    Object.entries(entered).filter(([name, value]) => String(value) !== String(storedValue(name))),
  );
}

/** Change a row, or let the user choose an analyte and a vessel, whose row is loaded if there is one. */
export async function editLimits(limit) {
  const limits = await getAll("alarms/limits");
  const units = { ...state.plant.analytes, ...state.plant.rates };
  const analytes = Object.entries(units).map(([name, unit]) => [name, `${name} (${unit})`]);
  if (!limit && !analytes.length) throw new Error("The plant has no analytes. An administrator adds them.");
  const which = { analyte: limit?.analyte ?? analytes[0][0], vessel: limit?.vessel ?? null };
  const stored = () => rowOf(limits, which.analyte, which.vessel);
  // What the user has typed stays when another analyte or vessel is chosen.
  const typed = new Map();
  const fields = h(".stack", {
    oninput: ({ target }) => {
      if (NUMBER_FIELDS.includes(target.name)) typed.set(target.name, target.value);
      showOutcome();
    },
  });
  const preview = h(".stack", { role: "status" });

  function showOutcome() {
    const data = new FormData(dialog.querySelector("form"));
    for (const bound of Object.keys(BOUNDS))
      fields.querySelector(`[name=${bound}]`).disabled = data.getAll("off").includes(bound);
    try {
      const entered = enteredRow(new FormData(dialog.querySelector("form")));
      setContent(preview, outcome(limits, which, { ...entered, unit: units[which.analyte] }));
    } catch (error) {
      setContent(preview, h("p.small", error.message));
    }
  }

  function showFields() {
    setContent(fields, limitFields(limits, which));
    for (const [name, text] of typed) {
      if (text) fields.querySelector(`[name=${name}]`).value = text;
    }
    dialog.querySelector("[name=reason]").required = Boolean(stored() ?? inheritedRow(limits, which));
    showOutcome();
  }

  function choose({ target }) {
    which[target.name] = target.value || null;
    showFields();
  }

  const choices = h(
    ".fields",
    { onchange: choose },
    select("Analyte", "analyte", analytes),
    select("Vessel", "vessel", [["", "Every vessel"], ...state.plant.vessels]),
  );
  const dialog = formDialog(
    limit ? `Limits of ${subjectOf(limit)}` : "Add limits",
    [!limit && choices, fields, preview, reasonInput()],
    "Save",
    ({ reason }, data) =>
      send("PUT", "alarms/limits", { ...which, ...changedFields(enteredRow(data), stored()), reason }),
  );
  showFields();
  dialog.querySelector("select, input:enabled").focus();
}

export async function removeLimits({ analyte, vessel }) {
  const which = { analyte, vessel };
  formDialog(
    `Remove the limits of ${subjectOf(which)}`,
    [outcome(await getAll("alarms/limits"), which), h("p.small.faint", "They can be restored."), reasonInput()],
    "Remove",
    ({ reason }) => send("DELETE", "alarms/limits", undefined, { ...which, reason }),
  );
}

export async function restoreLimits(limit) {
  const which = { analyte: limit.analyte, vessel: limit.vessel };
  formDialog(
    `Restore the limits of ${subjectOf(which)}`,
    [outcome(await getAll("alarms/limits"), which, limit), reasonInput()],
    "Restore",
    ({ reason }) => post("alarms/limits/restore", { ...which, reason }),
  );
}
