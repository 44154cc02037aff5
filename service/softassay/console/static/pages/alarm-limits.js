// The alarm limits that are set, and those that were removed.

import { getAll } from "../api.js";
import { button, h, heading, panel, table } from "../dom.js";
import { NO_VALUE } from "../format.js";
import { hasRole } from "../state.js";
import { editLimits, formatLimit, inheritedRow, removeLimits, restoreLimits, subjectOf } from "./alarm-limit-forms.js";

function boundCell(limits, limit, bound) {
  if (limit.off.includes(bound)) return "Switched off";
  if (limit[bound] != null) return formatLimit(limit[bound], limit.unit);
  const inherited = inheritedRow(limits, limit);
  if (inherited?.[bound] == null) return NO_VALUE;
  return [formatLimit(inherited[bound], inherited.unit), h("p.small.faint", "as for every vessel")];
}

/** The columns of a table of limits. `actions` maps each button's label to a function of the row. */
const columns = (limits, actions) => ({
  Analyte: (limit) => limit.analyte,
  Vessel: (limit) => limit.vessel ?? "Every vessel",
  "#Low": (limit) => boundCell(limits, limit, "low"),
  "#High": (limit) => boundCell(limits, limit, "high"),
  "#Widest interval": (limit) => boundCell(limits, limit, "widest"),
  "#Dead band": (limit) => formatLimit(limit.dead_band, limit.unit),
  "#Delay": (limit) => `${limit.delay_s} s`,
  "#From age": (limit) => `${limit.from_h} h`,
  "": (limit) =>
    hasRole("engineer") &&
    h(
      ".row",
      Object.entries(actions).map(([label, action]) =>
        button(label, () => action(limit), { name: `${label} the limits of ${subjectOf(limit)}` }),
      ),
    ),
});

export function limitsPanel(page) {
  const tables = page.part(
    () => Promise.all([getAll("alarms/limits"), getAll("alarms/limits", { removed: true })]),
    ([limits, removed]) => [
      table(
        columns(limits, { Change: editLimits, Remove: removeLimits }),
        limits,
        "No limits are set; an engineer can add them. " +
          "A lost source, a bad estimate and an unusually wide interval raise alarms without any limits.",
      ),
      removed.length > 0 && [
        h("h3", "Removed, and not in force"),
        table(columns([], { Restore: restoreLimits }), removed),
      ],
    ],
  );
  return panel(heading("h2", "Limits", hasRole("engineer") && button("Add limits", () => editLimits())), tables);
}
