// The part of the training form that chooses a probe and the range of its spectra.

import { h } from "../dom.js";
import { countBatches } from "../format.js";
import { optionalInput, parseNumber, select } from "../forms.js";

/** The fields, which start as `plan` has them. `chosen()` gives the order's keys, or throws if the range is wrong. */
export function spectraChoices(plan) {
  const offered = Object.entries(plan.offered_probes).map(([name, count]) => [
    name,
    `${name} (in ${count} of ${countBatches(plan.candidates)})`,
  ]);
  if (!offered.length) return { node: h("div", { hidden: true }), chosen: () => ({}), isComplete: () => true };
  const probeField = select("Spectra", "probe", [...offered, ["", "Leave them out"]], plan.probe ?? "");
  const [lowest, highest] = plan.spectral_range ?? [];
  const range = h(
    ".stack",
    h(
      ".fields",
      optionalInput("Range from", "lowest", { inputmode: "decimal", value: lowest }),
      optionalInput("Range to", "highest", { inputmode: "decimal", value: highest }),
    ),
    h("p.small.faint", "In the unit of the probe's axis. If both are empty, the training chooses the range."),
  );
  const fields = [...range.querySelectorAll("input")];
  const probe = () => probeField.querySelector("select").value;
  function showOrHideRange() {
    range.hidden = !probe();
  }
  probeField.addEventListener("change", showOrHideRange);
  showOrHideRange();

  function chosen() {
    if (!probe()) return { use_spectra: false };
    const edges = fields.map((field) => parseNumber(field.value));
    const given = edges.filter((edge) => edge != null);
    if (given.length === 1) throw new Error("Give both ends of the range, or neither.");
    return { probe: probe(), spectral_range: given };
  }
  /** False while only one end of the range is typed. */
  const isComplete = () => !probe() || fields.filter((field) => field.value.trim()).length !== 1;
  return { node: h(".stack", probeField, range), chosen, isComplete };
}
