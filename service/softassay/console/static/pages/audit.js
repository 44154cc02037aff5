// The audit trail.

import { apiUrl, get } from "../api.js";
import { button, h, table, updateContent } from "../dom.js";
import { timeElement } from "../format.js";

const PAGE_SIZE = 100;
const hasValue = (value) => value != null && !(typeof value === "object" && !Object.keys(value).length);
const asText = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));

/** One line for each field that has a value. */
function fieldLines(changes) {
  const fields = Object.entries(changes ?? {}).filter(([, value]) => hasValue(value));
  return fields.map(([key, value]) => h("p.small", h("span.faint", `${key}: `), asText(value)));
}

const COLUMNS = {
  When: (entry) => timeElement(entry.time),
  Who: (entry) => entry.who,
  What: (entry) => entry.action,
  Subject: (entry) => entry.subject,
  Before: (entry) => fieldLines(entry.old),
  After: (entry) => fieldLines(entry.new),
  Why: (entry) => entry.reason,
};

export function show(page) {
  // The cursor of each page that led to the one shown.
  let cursors = [];
  function turnTo(newCursors) {
    cursors = newCursors;
    return list.reload();
  }
  const search = h("input", {
    type: "search",
    placeholder: "Find a person, batch or reason",
    "aria-label": "Search the audit trail",
    oninput: () => turnTo([]),
  });
  const exports = h(".row");
  const list = page.part(
    () => {
      updateContent(exports, search.value.trim(), (text) =>
        ["csv", "xlsx"].map((format) =>
          h(
            "a.button",
            { href: apiUrl("audit", { format, search: text }), download: `audit.${format}` },
            `Export ${format.toUpperCase()}`,
          ),
        ),
      );
      return get("audit", { search: search.value.trim(), limit: PAGE_SIZE, cursor: cursors.at(-1) });
    },
    ({ items, next }) => [
      table(COLUMNS, items, "Nothing matches. Try fewer words."),
      h(
        ".row",
        cursors.length > 0 && button("Newer", () => turnTo(cursors.slice(0, -1))),
        next && button("Older", () => turnTo([...cursors, next])),
      ),
    ],
  );
  return [h(".row", h("h1.grow", "Audit trail"), search, exports), h("section.panel", list)];
}
