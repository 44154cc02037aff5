// The audit trail: all of it, or the history of one batch, sample or result.

import { apiUrl, get } from "../api.js";
import { button, h, table, updateContent } from "../dom.js";
import { historyLink, timeElement, withTimeZone } from "../format.js";
import { optionalInput, options, select } from "../forms.js";

const PAGE_SIZE = 100;
/** The things that have a history, each with the key of its id in an entry and in a query. */
const HISTORIES = { result: "assay_id", sample: "sample_id", batch: "batch_id" };

const valueLines = (lines) => lines.map((line) => h("p.small", line));

function historyLinks(entry) {
  const links = Object.entries(HISTORIES).filter(([, key]) => entry[key]);
  return h(
    ".row.small",
    links.map(([kind, key]) => historyLink(kind, entry[key], entry.subject, kind)),
  );
}

const COLUMNS = {
  When: (entry) => timeElement(entry.time),
  Who: (entry) => entry.who,
  What: (entry) => entry.action,
  Subject: (entry) => entry.subject,
  Before: (entry) => valueLines(entry.old_text),
  After: (entry) => valueLines(entry.new_text),
  Why: (entry) => entry.reason,
  "History of": historyLinks,
};

const exportLinks = (query) =>
  ["csv", "xlsx"].map((format) =>
    h(
      "a.button",
      { href: apiUrl("audit", { ...query, format }), download: `audit.${format}` },
      `Export ${format.toUpperCase()}`,
    ),
  );

/** The filters. Their lists of people and kinds follow the trail. */
function filterForm(page, changed) {
  const day = (label, name) => optionalInput(withTimeZone(label), name, { type: "date" });
  const node = h(
    "form.fields",
    { role: "search", oninput: changed, onsubmit: (event) => event.preventDefault() },
    optionalInput("Search the audit trail", "search", { type: "search", placeholder: "A name, value or reason" }),
    select("Kind", "action", [["", "Every kind"]]),
    select("Person", "who", [["", "Everyone"]]),
    day("First day", "since"),
    day("Last day", "until"),
  );
  async function offerChoices() {
    // If the service cannot be reached, the list below says so.
    const choices = await get("audit/choices").catch(() => ({}));
    for (const [name, values] of Object.entries(choices)) {
      const list = node.elements[name];
      updateContent(list, values, () => [list.options[0], options(values, list.value)]);
    }
  }
  page.on("change", offerChoices);
  offerChoices();
  return node;
}

/** Show the trail. An `argument` such as "result-12" keeps it to that thing's history. */
export function show(page, argument) {
  const [, kind, id] = argument?.match(/^(result|sample|batch)-(.+)$/) ?? [];
  const title = kind ? `History of a ${kind}` : "Audit trail";
  document.title = `${title} · softassay`;
  // The cursor of each page that led to the one shown.
  let cursors = [];
  function turnTo(newCursors) {
    cursors = newCursors;
    // A part keeps its scroll position when it is drawn again, so the new page will open at its top.
    list.querySelector(".scroll")?.scrollTo(0, 0);
    window.scrollTo(0, 0);
    return list.reload();
  }
  const filters = filterForm(page, () => turnTo([]));
  const exports = h(".row");
  const top = h(".row", h("h1.grow", title), kind && h("a", { href: "#/audit" }, "Show the whole trail"), exports);

  function load() {
    const query = { ...Object.fromEntries(new FormData(filters)), ...(kind && { [HISTORIES[kind]]: id }) };
    updateContent(exports, query, exportLinks);
    return get("audit", { ...query, limit: PAGE_SIZE, cursor: cursors.at(-1) });
  }
  const list = page.part(load, ({ items, next }) => [
    table(COLUMNS, items, "Nothing matches. Try fewer words or filters."),
    h(
      ".row",
      cursors.length > 0 && button("Newer", () => turnTo(cursors.slice(0, -1))),
      next && button("Older", () => turnTo([...cursors, next])),
    ),
  ]);
  return [top, h("section.panel.stack", filters, list)];
}
