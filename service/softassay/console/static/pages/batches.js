// All batches, running and past: finding, comparing and choosing them.

import { get, getAll } from "../api.js";
import { button, h, heading, setContent, updateContent } from "../dom.js";
import { countBatches } from "../format.js";
import { checkbox, optionalInput, options, select } from "../forms.js";
import { hasRole } from "../state.js";
import { getExclusions } from "./batch-exclusions.js";
import { startBatch } from "./batch-forms.js";
import { importButton, importPage } from "./batch-import.js";
import { batchTable, sortHeadings } from "./batch-list.js";
import { showOverlaid } from "./batch-overlays.js";
import { runModelOver } from "./batches-backtest.js";
import { exportBatches } from "./batches-export.js";

const PAGE_ROWS = 100;
// A batch that the control system starts or ends is no change by a person, so no event tells of it.
const RELOAD_S = 3;

function whenEmpty({ discarded, sort, ...filters }) {
  if (Object.values(filters).some(Boolean))
    return `No ${discarded ? "discarded " : ""}batch matches. Try fewer letters or filters.`;
  if (discarded) return "No batch is discarded.";
  return "There are no batches yet. Start one, or have an engineer import past ones.";
}

/** The route's query for the filters. Several tests of conditions are typed with a comma and a space between them. */
function queryOf({ condition, ...others }) {
  return { ...others, condition: condition.split(/,\s|;/).filter((test) => test.trim()) };
}

function sortChoices(conditionNames) {
  const both = ([key, title]) => [
    [key, `${title} ↑`],
    [`-${key}`, `${title} ↓`],
  ];
  return [["", "Newest first"], ...Object.entries(sortHeadings(conditionNames)).flatMap(both)];
}

/** Offer these choices. The one that is in use stays on offer, even if no batch has it any more. */
function offer(list, choices, chosen) {
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, chosen]];
  updateContent(list, all, options);
  list.value = chosen;
}

export function show(page, argument) {
  if (argument === "import") return importPage();
  // The view is kept with the browser's history, so that Back from a batch leads to the same list.
  const view = history.state?.batches ?? {
    filters: { search: "", discarded: false, recipe: "", condition: "", started_from: "", started_to: "", sort: "" },
    cursor: 0,
    ticked: new Map(),
  };
  const { filters, ticked } = view;
  const conditionNames = new Set();

  function setFilter(name, value) {
    filters[name] = value;
    return turnTo(0);
  }

  function turnTo(cursor) {
    view.cursor = cursor;
    remember();
    return list.reload();
  }

  const remember = () => page.signal.aborted || history.replaceState({ batches: view }, "");

  const search = h("input", {
    type: "search",
    maxlength: 200,
    value: filters.search,
    placeholder: "Find a batch, vessel or recipe",
    "aria-label": "Find a batch",
    oninput: () => setFilter("search", search.value.trim()),
  });
  const discarded = checkbox("Discarded batches", "discarded", filters.discarded);
  discarded.addEventListener("change", () => setFilter("discarded", discarded.control.checked));
  const filterFields = h(
    ".fields",
    { onchange: ({ target }) => setFilter(target.name, target.value) },
    select("Recipe", "recipe", []),
    optionalInput("Conditions", "condition", {
      value: filters.condition,
      maxlength: 200,
      placeholder: "strain=A, start_volume>2",
    }),
    optionalInput("Started from", "started_from", { type: "date", value: filters.started_from }),
    optionalInput("Started until", "started_to", { type: "date", value: filters.started_to }),
    select("Order", "sort", []),
  );
  const [recipes, orders] = filterFields.querySelectorAll("select");

  const tickActions = h(".row");
  function showTicked() {
    for (const box of list.querySelectorAll("input[type=checkbox]")) box.checked = ticked.has(box.value);
    const actions = [
      button("Overlay", () => showOverlaid([...ticked.values()])),
      button("Export", () => exportBatches([...ticked.values()])),
      button("Run a model", () => runModelOver([...ticked.values()])),
      button("Untick all", () => setTicked([...ticked.values()], false)),
    ];
    const tickAll = async () => setTicked(await getAll("key-figures", queryOf(filters)), true);
    setContent(
      tickActions,
      h("span.faint", ticked.size ? `${countBatches(ticked.size)} ticked` : "Tick batches to overlay or export them."),
      button("Tick all that match", tickAll),
      ticked.size > 0 && actions,
    );
  }

  function setTicked(batches, isTicked) {
    for (const { id, name } of batches) {
      if (isTicked) ticked.set(id, { id, name });
      else ticked.delete(id);
    }
    remember();
    showTicked();
  }

  const tick = (batch) =>
    h("input", {
      type: "checkbox",
      value: batch.id,
      checked: ticked.has(batch.id),
      "aria-label": `Tick ${batch.name}`,
      onchange: ({ target }) => setTicked([batch], target.checked),
    });

  async function load() {
    const asked = { ...filters };
    const { cursor } = view;
    const [found, exclusions] = await Promise.all([
      get("key-figures", { ...queryOf(asked), cursor, limit: PAGE_ROWS }),
      getExclusions(),
    ]);
    if (cursor > 0 && !found.items.length) turnTo(0);
    for (const { id, name, conditions } of found.items) {
      for (const condition of Object.keys(conditions)) conditionNames.add(condition);
      if (ticked.has(id)) ticked.set(id, { id, name });
    }
    offer(recipes, [["", "Any"], ...found.recipes.map((name) => [name, name])], filters.recipe);
    offer(orders, sortChoices([...conditionNames].sort()), filters.sort);
    return { ...found, asked, cursor, exclusions };
  }

  const pager = ({ items, total, cursor, next }) =>
    total > PAGE_ROWS &&
    h(
      ".row",
      h("span.faint", `${cursor + 1} to ${cursor + items.length} of ${total}`),
      cursor > 0 && button("Previous", () => turnTo(Math.max(0, cursor - PAGE_ROWS))),
      next != null && button("Next", () => turnTo(next)),
    );

  const onSort = (sort) => setFilter("sort", sort);
  const list = page.part(load, (data) => [
    batchTable({ ...data, sort: data.asked.sort }, { tick, onSort, whenEmpty: whenEmpty(data.asked) }),
    pager(data),
  ]);
  page.every(RELOAD_S, list.reload);
  showTicked();
  return [
    heading(
      "h1",
      "Batches",
      discarded,
      search,
      hasRole("engineer") && importButton(),
      hasRole("operator") && button("Start a batch", () => startBatch()),
    ),
    h("section.panel.stack", filterFields, list, tickActions),
  ];
}
