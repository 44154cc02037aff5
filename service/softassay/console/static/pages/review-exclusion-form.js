// The form that excludes a part of a batch from training. A click or a drag in the chart fills it in.

import { postNew } from "../api.js";
import { h, showMessage } from "../dom.js";
import { formatAge } from "../format.js";
import { formDialog, optionalInput, parseNumber, reasonInput, select } from "../forms.js";

const KINDS = [
  ["assay", "One assay"],
  ["tag", "A stretch of one tag"],
  ["time", "A stretch of time: all tags and assays"],
  ["batch", "The whole batch"],
];

/** An age as the form shows it, rounded by `round` to two decimals, so that a stretch keeps its two ends. */
const ageText = (hours, round) => (hours == null ? null : String(round(hours * 100) / 100));

/** Ask what to exclude of `batch`, and why. `proposal` has a `kind`, and may have a `tag`, an `assay` and two ages. */
export function askToExclude(review, batch, proposal) {
  const assays = batch.assays.filter((assay) => !assay.left_out);
  const kind = select("Exclude", "kind", KINDS.slice(assays.length ? 0 : 1), proposal.kind);
  const ages = h(
    ".fields",
    optionalInput("From age (h)", "from", { value: ageText(proposal.from_h, Math.floor), placeholder: "the start" }),
    optionalInput("To age (h)", "to", { value: ageText(proposal.to_h, Math.ceil), placeholder: "the end" }),
  );
  const assayChoices = assays.map((each, index) => [
    String(index),
    `${each.analyte} at ${formatAge(each.time_h)}: ${Number(each.value.toPrecision(6))}`,
  ]);
  const assay = select("Assay", "assay", assayChoices, String(assays.indexOf(proposal.assay)));
  const tagNames = review.inputs.map((each) => each.name);
  const tag = select("Tag", "tag", tagNames, proposal.tag);
  function showFields() {
    const chosen = kind.querySelector("select").value;
    assay.hidden = chosen !== "assay";
    tag.hidden = chosen !== "tag";
    ages.hidden = chosen !== "tag" && chosen !== "time";
  }
  kind.addEventListener("change", showFields);
  showFields();

  function whatToExclude(values) {
    if (values.kind === "batch") return {};
    if (values.kind === "assay") {
      const { analyte, time_h } = assays[values.assay];
      return { analyte: review.plant_names[analyte], time_h };
    }
    const stretch = { from_h: parseNumber(values.from), to_h: parseNumber(values.to) };
    if (values.kind === "tag") return { tag: review.plant_names[values.tag], ...stretch };
    if (stretch.from_h == null && stretch.to_h == null) throw new Error("Give an age, or exclude the whole batch.");
    return stretch;
  }

  const dialog = formDialog(
    `Exclude from training: ${batch.name}`,
    [
      kind,
      assay,
      tag,
      ages,
      reasonInput(),
      h("p.small", "No later training uses it, until this is undone. The recorded data does not change."),
    ],
    "Exclude",
    async (values) => {
      const exclusion = { batch: batch.name, reason: values.reason, ...whatToExclude(values) };
      const { created } = await postNew("exclusions", exclusion);
      if (!created) showMessage("That was already excluded for this reason.");
    },
  );
  if (proposal.complete) dialog.querySelector("[name=reason]").focus();
}
