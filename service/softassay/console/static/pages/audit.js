// The audit trail.

import { address, get } from "../api.js";
import { button, h, refill, table } from "../dom.js";
import { when } from "../format.js";

const PAGE = 100;
const given = (value) => value != null && !(typeof value === "object" && !Object.keys(value).length);
const words = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
const values = (changes) => Object.entries(changes ?? {}).filter(([, value]) => given(value)).map(([key, value]) => h("p.small", h("span.faint", `${key}: `), words(value)));

const COLUMNS = {
  When: (entry) => when(entry.time), Who: (entry) => entry.who, What: (entry) => entry.action, Subject: (entry) => entry.subject,
  Before: (entry) => values(entry.old), After: (entry) => values(entry.new), Why: (entry) => entry.reason,
};

export function show(page) {
  const cursors = [];
  const search = h("input", { type: "search", placeholder: "Find a person, batch or reason", "aria-label": "Search the audit trail", oninput: () => list.reload((cursors.length = 0)) });
  const exports = h(".row");
  const list = page.part(() => {
    refill(exports, search.value.trim(), (text) => ["csv", "xlsx"].map((format) =>
      h("a.button", { href: address("audit", { format, search: text }), download: `audit.${format}` }, `Export ${format.toUpperCase()}`)));
    return get("audit", { search: search.value.trim(), limit: PAGE, cursor: cursors.at(-1) });
  }, ({ items, next }) => [
    table(COLUMNS, items, "Nothing matches. Try fewer words."),
    h(".row", cursors.length > 0 && button("Newer", () => list.reload(cursors.pop())), next && button("Older", () => list.reload(cursors.push(next)))),
  ]);
  return [h(".row", h("h1.grow", "Audit trail"), search, exports), h("section.panel", list)];
}
