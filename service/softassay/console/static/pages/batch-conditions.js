// A batch's conditions: the fields that ask for them, and their table on the batch's page.

import { get, path, post } from "../api.js";
import { badge, button, h, heading, setContent, table } from "../dom.js";
import { formatAge, NO_VALUE, timeElement } from "../format.js";
import { formDialog, input, optionalInput, parseNumber, reasonInput } from "../forms.js";
import { hasRole } from "../state.js";

const ORIGINS = { recipe: "Recipe default", source: "Source", file: "File" };
let listCount = 0;

/** Names match whatever their letter case and punctuation, as in the service. */
const keyOf = (name) => name.replace(/[\s_.\-/&:]+/g, "").toLowerCase();
const withUnit = ({ name, unit }) => (unit ? `${name} (${unit})` : name);
const rounded = (number, digits) => Number(number.toPrecision(digits));

function formatValue(value, unit) {
  return typeof value === "string" ? value : `${rounded(value, 6)} ${unit ?? ""}`.trim();
}

/** The words or the range that training saw. */
function seenInTraining({ words, low, high, unit }) {
  if (words.length) return words.join(", ");
  const ends = new Set([rounded(low, 3), rounded(high, 3)]);
  return `${[...ends].join(" to ")} ${unit ?? ""}`.trim();
}

/** The service reads numbers, units and words from text, but leaves a decimal comma to us. */
const typedValue = (text) => (/^\s*[+-]?\d*,\d+\s*$/.test(text) ? parseNumber(text) : text.trim());

/** The conditions that the sensors on a vessel, or on any, were trained with. */
export const getNeeded = async (vessel, recipe) => (await get("conditions", { vessel, recipe })).items;

/** A field for one condition. It offers the words seen in training, and takes others too. */
function valueField(condition, attributes) {
  listCount += 1;
  const list = condition.words?.length ? `words-${listCount}` : null;
  const field = input(withUnit(condition), `condition:${withUnit(condition)}`, { list, maxlength: 100, ...attributes });
  const suggestions = condition.words?.map((word) => h("option", { value: word }));
  if (list) field.append(h("datalist", { id: list }, suggestions));
  return field;
}

/** A field for a condition that sensors need. It says what happens if it is left empty. */
function neededField(needed, value) {
  const missing = badge("missing", "warn");
  let ifEmpty = missing;
  if (needed.from_source) ifEmpty = "If empty, it comes from the source.";
  else if (needed.default != null) ifEmpty = `If empty: ${formatValue(needed.default, needed.default_unit)}.`;
  const markIfEmpty = (text) => {
    missing.style.visibility = text?.trim() ? "hidden" : "visible";
  };
  markIfEmpty(value);
  return valueField(needed, {
    required: false,
    value,
    hint: [`Trained on ${seenInTraining(needed)}. `, ifEmpty],
    oninput: (event) => markIfEmpty(event.target.value),
  });
}

const otherFields = () =>
  h(
    ".fields",
    optionalInput("Other condition", "other-name", { maxlength: 64 }),
    optionalInput("Its value", "other-value", { maxlength: 100, placeholder: "2.5 g/L, or a word" }),
  );

/** The fields for conditions. `offer` shows one for each that is needed, and keeps what has been typed. */
export function conditionFields() {
  const neededBox = h(".fields.conditions");
  const others = h(".stack");
  function addOther() {
    others.append(otherFields());
    others.lastChild.querySelector("input").focus();
  }
  const node = h(".stack", neededBox, others, h(".row", button("Add another condition", addOther)));
  function offer(needed) {
    const typed = new Map([...neededBox.querySelectorAll("input")].map((each) => [each.name, each.value]));
    const focused = neededBox.contains(document.activeElement) && document.activeElement.name;
    setContent(
      neededBox,
      needed.map((each) => neededField(each, typed.get(`condition:${withUnit(each)}`))),
    );
    neededBox.hidden = !needed.length;
    [...neededBox.querySelectorAll("input")].find((each) => each.name === focused)?.focus();
  }
  offer([]);
  return { node, offer, addOther };
}

/** The conditions that were typed into a form, as the routes take them. */
export function typedConditions(data) {
  const otherValues = data.getAll("other-value");
  const needed = [...data].filter(([field, text]) => field.startsWith("condition:") && text.trim());
  const conditions = new Map(needed.map(([field, text]) => [field.slice("condition:".length), typedValue(text)]));
  for (const [index, typed] of data.getAll("other-name").entries()) {
    const [name, text] = [typed.trim(), otherValues[index].trim()];
    if (!name && !text) continue;
    if (!name || !text) throw new Error(`“${name || text}” needs both a name and a value.`);
    if (conditions.has(name)) throw new Error(`“${name}” is given twice. Keep one.`);
    conditions.set(name, typedValue(text));
  }
  return Object.fromEntries(conditions);
}

const store = (batch, conditions, reason) => post(path`batches/${batch.id}/conditions`, { conditions, reason });

function enterConditions(batch, missing) {
  const fields = conditionFields();
  // The source has had its chance by now, so an empty field stays missing.
  fields.offer(missing.map((each) => ({ ...each, from_source: each.from_source && !batch.start })));
  formDialog(`Conditions of ${batch.name}`, [fields.node, reasonInput(false)], "Save", ({ reason }, data) => {
    const conditions = typedConditions(data);
    if (!Object.keys(conditions).length) throw new Error("Enter at least one value.");
    return store(batch, conditions, reason);
  });
  if (!missing.length) fields.addOther();
}

function correctCondition(batch, { stored, needed }) {
  const hint = needed && `Trained on ${seenInTraining(needed)}.`;
  const unit = stored.unit ?? (typeof stored.value === "string" ? null : needed?.unit);
  const field = valueField({ name: stored.name, unit, words: needed?.words }, { value: String(stored.value), hint });
  formDialog(`Correct ${stored.name}`, [field, reasonInput()], "Save", ({ reason }, data) =>
    store(batch, typedConditions(data), reason),
  );
}

const removeCondition = (batch, { name }) =>
  formDialog(
    `Remove ${name}`,
    [h("p", "From the next frame on it counts as not known. You can enter it again."), reasonInput()],
    "Remove",
    ({ reason }) => store(batch, { [name]: null }, reason),
  );

const origin = (row) => [
  row.origin === "person" ? row.entered_by : ORIGINS[row.origin],
  row.reason && row.origin !== "recipe" && h("span.faint", `: ${row.reason}`),
];

const historyTable = (history) =>
  table(
    {
      Entered: (row) => timeElement(row.entered),
      Condition: (row) => row.name,
      Value: (row) => (row.value == null ? h("span.faint", "removed") : formatValue(row.value, row.unit)),
      From: origin,
      "#Known from": (row) => formatAge(row.known_h),
    },
    history.toReversed(),
  );

/** The content of the panel: the batch's conditions, those that its sensors miss, and all earlier values. */
export function conditionsPanel(batch, { items, history }, allNeeded) {
  const named = (list, name) => list.find((each) => keyOf(each.name) === keyOf(name));
  const missing = allNeeded.filter((each) => !named(items, each.name));
  const rows = [
    ...missing.map((needed) => ({ name: needed.name, needed })),
    ...items.map((stored) => ({ name: stored.name, stored, needed: named(allNeeded, stored.name) })),
  ].sort((a, b) => a.name.localeCompare(b.name));
  function whoRemoved(name) {
    const byPeople = history.filter((each) => each.origin === "person");
    const removal = named(byPeople.toReversed(), name);
    return removal ? ["Removed by ", origin(removal)] : NO_VALUE;
  }
  const mayChange = hasRole("operator") && !batch.discarded;
  const actions = (row) =>
    row.stored &&
    mayChange &&
    h(
      ".row.chips",
      button("Correct", () => correctCondition(batch, row), { name: `Correct ${row.name}` }),
      button("Remove", () => removeCondition(batch, row), { name: `Remove ${row.name}` }),
    );
  const columns = {
    Condition: (row) => row.name,
    Value: ({ stored }) => (stored ? formatValue(stored.value, stored.unit) : badge("missing", "warn")),
    "Trained on": ({ needed }) => (needed ? seenInTraining(needed) : NO_VALUE),
    From: ({ stored, name }) => (stored ? origin(stored) : whoRemoved(name)),
    "": actions,
  };
  const enter = mayChange && button("Enter conditions", () => enterConditions(batch, missing));
  return [
    heading("h2", "Conditions", enter),
    table(columns, rows, "There are none yet. Enter what no tag shows, such as the strain."),
    history.length > items.length && h("details.small", h("summary", "All values given"), historyTable(history)),
  ];
}
