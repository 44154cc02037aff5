// The table of batches, with their key figures and conditions.

import { h, table } from "../dom.js";
import { batchLink, formatAge, formatAmount, NO_VALUE, timeElement } from "../format.js";

const FIGURES = {
  final_titer: "Final titer",
  peak_biomass: "Peak biomass",
  productivity: "Productivity",
  yield: "Yield",
};
const CONDITION_PREFIX = "condition.";

/** The heading of each thing that batches can be sorted by, by its key. */
export const sortHeadings = (conditionNames) => ({
  name: "Batch",
  vessel: "Vessel",
  recipe: "Recipe",
  start: "Start",
  duration: "Duration",
  ...FIGURES,
  ...Object.fromEntries(conditionNames.map((name) => [CONDITION_PREFIX + name, name])),
});

function duration(batch) {
  if (batch.duration_h != null) return formatAge(batch.duration_h);
  if (batch.discarded) return "Discarded";
  return batch.start ? "Running" : "Not inoculated";
}

function remark(batch, exclusions) {
  if (batch.discarded) return `Discarded: ${batch.discarded.reason}`;
  const own = exclusions.filter((each) => each.batch === batch.name && each.kind === "batch");
  return own.length > 0 && `Left out of training: ${own.map((each) => each.reason).join("; ")}`;
}

/** A figure with what it rests on. The rest, or why it is missing, shows under the pointer and in the report. */
function figureCell({ value, unit, analyte, basis, time_h, note }) {
  if (value == null) return h("span.faint", { title: note }, NO_VALUE);
  const title = [`${analyte}, ${basis} at ${formatAge(time_h)}`, note].filter(Boolean).join("; ");
  const restsOn = `${basis === "uncertain estimate" ? "▲ uncertain" : basis}, ${formatAge(time_h)}`;
  return h("div", { title }, formatAmount(value, unit), h(".small.faint", restsOn));
}

function conditionsCell({ conditions, condition_units }, sortedBy) {
  const parts = Object.entries(conditions).map(([name, value]) => {
    const shown = typeof value === "number" ? Number(value.toPrecision(6)) : value;
    const text = `${name} ${shown} ${condition_units[name] ?? ""}`.trim().replaceAll(" ", "\u00a0");
    return CONDITION_PREFIX + name === sortedBy ? h("b", text) : text;
  });
  return (
    parts.length > 0 &&
    h(
      "span.small",
      parts.map((part, index) => [index > 0 && ", ", part]),
    )
  );
}

/** Turn the headings by which the table can be sorted into buttons. */
function makeSortable(box, sort, onSort) {
  const keys = new Map(Object.entries(sortHeadings([])).map(([key, heading]) => [heading, key]));
  for (const cell of box.querySelectorAll("th")) {
    const heading = cell.textContent;
    const key = keys.get(heading);
    if (!key) continue;
    const [order, arrow] = { [key]: ["ascending", " ↑"], [`-${key}`]: ["descending", " ↓"] }[sort] ?? [];
    // The highest figure is the one most often looked for.
    const [first, second] = key in FIGURES ? [`-${key}`, key] : [key, `-${key}`];
    const onclick = () => onSort(sort === first ? second : first);
    cell.replaceChildren(
      h("button.sorter", { type: "button", "aria-label": `Sort by ${heading}`, onclick }, heading, arrow),
    );
    if (order) cell.ariaSort = order;
  }
  return box;
}

/** `tick` gives a batch's checkbox. A column that would be empty in every row is left out. */
export function batchTable({ items, exclusions, sort }, { tick, onSort, whenEmpty }) {
  const ifUsed = (heading, show) => items.some(show) && { [heading]: show };
  const figures = Object.entries(FIGURES).map(([key, title]) => [
    `#${title}`,
    (batch) => figureCell(batch.figures[key]),
  ]);
  const columns = {
    Batch: (batch) => h(".row.whole", tick(batch), batchLink(batch.name)),
    Vessel: (batch) => batch.vessel ?? h("span.faint", "imported"),
    ...ifUsed("Recipe", (batch) => batch.recipe),
    Start: (batch) => timeElement(batch.start),
    "#Duration": duration,
    ...Object.fromEntries(figures),
    ...ifUsed("Conditions", (batch) => conditionsCell(batch, sort.replace(/^-/, ""))),
    ...ifUsed("Remark", (batch) => remark(batch, exclusions)),
  };
  return makeSortable(table(columns, items, whenEmpty), sort, onSort);
}
