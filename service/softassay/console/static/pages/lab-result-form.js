// The form in which an analyst types results.

import { postNew } from "../api.js";
import { h } from "../dom.js";
import { withTimeZone } from "../format.js";
import { checkbox, form, input, optionalInput, parseNumber, select, setChoices } from "../forms.js";
import { state } from "../state.js";
import { AFTER_FEED, describeSample } from "./lab-samples.js";
import { announceResult, parseResult } from "./results.js";

/** Where and when a result's sample was drawn, if that sample is not logged. */
function typedPlace({ from, time_h, time, after_feed }) {
  const place = { batch: from.slice("batch ".length), time_h: parseNumber(time_h), time };
  if (place.time_h == null && !time) throw new Error("Say when the sample was drawn: its batch age, or the time.");
  if (place.time_h != null && time) throw new Error("Give either the batch age or the sampling time, not both.");
  return { ...place, after_feed: Boolean(after_feed) };
}

/** Build the form. `offer` gives it the samples and batches to choose from, and `choose` selects a sample. */
export function resultForm() {
  const analytes = Object.entries(state.plant.analytes).map(([name, unit]) => [name, `${name} (${unit})`]);
  const timeFields = h(
    ".fields",
    optionalInput("Batch age (h)", "time_h", { inputmode: "decimal" }),
    optionalInput(withTimeZone("Or sampling time"), "time", { type: "datetime-local" }),
  );
  const placeFields = h(".stack", timeFields, checkbox(AFTER_FEED, "after_feed"));
  let sampleByChoice = new Map();
  const node = form(
    [
      select("From", "from", []),
      placeFields,
      h(".fields", select("Analyte", "analyte", analytes), input("Result", "value", { autofocus: true })),
    ],
    "Enter",
    async (values) => {
      if (!values.from) throw new Error("Choose the sample or the batch. If none is listed, start a batch first.");
      const sample = sampleByChoice.get(values.from);
      const entered = await postNew("assays", {
        ...(sample ? { sample_number: sample.number } : typedPlace(values)),
        analyte: values.analyte,
        reason: values.reason,
        ...parseResult(values.value),
      });
      const { analyte, value } = node.elements;
      analyte.selectedIndex = (analyte.selectedIndex + 1) % analyte.length;
      value.value = "";
      value.focus();
      // The next result can be typed while this looks up the estimate.
      announceResult(entered);
    },
  );
  const { from, after_feed } = node.elements;

  function showOrHidePlace() {
    placeFields.hidden = sampleByChoice.has(from.value);
  }
  // The tick describes one sample. It stays for that sample's other analytes, and not for the next sample.
  function untick() {
    after_feed.checked = false;
  }
  timeFields.addEventListener("input", untick);
  from.addEventListener("change", untick);
  from.addEventListener("change", showOrHidePlace);

  node.choose = ({ number }) => {
    const [choice] = [...sampleByChoice].find(([, each]) => each.number === number) ?? [""];
    from.value = choice;
    showOrHidePlace();
  };
  node.offer = (samples, batches) => {
    const chosen = sampleByChoice.get(from.value);
    sampleByChoice = new Map();
    for (const sample of samples) {
      const isReused = sampleByChoice.has(`sample ${sample.id}`);
      sampleByChoice.set(isReused ? `number ${sample.number}` : `sample ${sample.id}`, sample);
    }
    setChoices(from, [
      ...[...sampleByChoice].map(([choice, each]) => [
        choice,
        `Sample ${each.id}: ${describeSample(each)}${each.results ? "" : ", no result yet"}`,
      ]),
      ...batches.map(({ name }) => [`batch ${name}`, `Batch ${name}`]),
    ]);
    if (chosen) node.choose(chosen);
    showOrHidePlace();
  };
  return node;
}
