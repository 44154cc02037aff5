import { badge, button, h, qualityBadge, table } from "../dom.js";
import {
  formatAge,
  formatAmount,
  formatAssay,
  formatInterval,
  formatSigned,
  NO_VALUE,
  scaleOf,
  timeElement,
} from "../format.js";
import { hasRole } from "../state.js";
import { voidAddition } from "./batch-forms.js";

/** The table of assays, newest first, each beside the estimate of the live sensor if there was one. */
export function comparisonTable(compared, analyte) {
  const ofAnalyte = compared.filter((each) => each.analyte === analyte);
  const assayIds = [...new Set(ofAnalyte.map((each) => each.assay_id))].reverse();
  const rows = assayIds.map((id) => {
    const candidates = ofAnalyte.filter((each) => each.assay_id === id);
    return candidates.find((each) => each.live) ?? { ...candidates[0], live: false };
  });
  const live = (show) => (row) => (row.live ? show(row) : NO_VALUE);
  return table(
    {
      "#Age": (row) => formatAge(row.time_h),
      Sampled: (row) => timeElement(row.time),
      "#Assay": (row) => [row.held && badge("held", "warn"), " ", formatAssay({ ...row, value: row.assay })],
      "#Estimate": live((row) => formatAmount(row.estimate, row.unit, scaleOf(row))),
      "#90 % interval": live(formatInterval),
      "#Error": live((row) => formatSigned(row.error, scaleOf(row))),
      Quality: live((row) => qualityBadge(row.quality)),
      Model: live((row) => `${row.model} v${row.version}`),
    },
    rows,
    `There is no ${analyte} result yet. Analysts enter them on the Lab page.`,
  );
}

/** The table of a batch's notes and additions, newest first. */
export function notesTable(batch, { notes, additions }) {
  const describe = ({ volume, concentrations, units, note }) =>
    [
      volume < 0 ? `Withdrew ${-volume} L` : `Added ${volume} L`,
      ...Object.entries(concentrations).map(
        ([name, value]) => `${name} ${Number(value.toPrecision(6))} ${units[name]}`,
      ),
      note,
    ]
      .filter(Boolean)
      .join(", ");
  function entry(row) {
    if (row.text) return h("span.lines", row.text);
    return row.status === "void" ? [h("s", describe(row)), " void"] : describe(row);
  }
  return table(
    {
      "#Age": (row) => formatAge(row.time_h),
      Entry: entry,
      By: (row) => row.entered_by,
      "": (row) => row.status === "valid" && hasRole("operator") && button("Void", () => voidAddition(batch, row)),
    },
    [...notes, ...additions].sort((a, b) => b.time_h - a.time_h),
    "There are no notes or additions yet.",
  );
}
