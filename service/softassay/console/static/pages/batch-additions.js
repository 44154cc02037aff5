// Showing, entering and correcting an addition.

import { get, path, postNew } from "../api.js";
import { badge, h, setContent, showMessage } from "../dom.js";
import { NO_VALUE } from "../format.js";
import { checkbox, formDialog, input, optionalInput, parseNumber, reasonInput } from "../forms.js";
import { state } from "../state.js";

const decimal = { inputmode: "decimal" };
const LARGER_THAN_BROTH = /addition of (\S+) L is larger than the broth of (\S+) L/;
const NEEDS_BROTH = "needs broth_volume";

/** A number without the noise of floating-point sums and conversions. */
const tidy = (value) => Number(value.toPrecision(6));

export const describeAddition = ({ volume, concentrations, units, note }) =>
  [
    volume < 0 ? `Withdrew ${-volume} L` : `Added ${volume} L`,
    ...Object.entries(concentrations).map(([name, value]) => `${name} ${tidy(value)} ${units[name]}`),
    note,
  ]
    .filter(Boolean)
    .join(", ");

/** The volume that an addition went into, and where that number is from. */
export function brothBefore({ broth_volume, broth_volume_stated, counts }) {
  if (broth_volume == null && !counts) return NO_VALUE;
  if (broth_volume == null) return [badge("Not known", "bad"), h(".small", "No estimate until it is given")];
  return [`${tidy(broth_volume)} L `, h("span.small.faint", broth_volume_stated ? "stated" : "derived")];
}

/** The fields of an addition. `texts` has what they hold at first, by name. */
function additionFields(texts, brothHint, age) {
  const analytes = Object.entries(state.plant.analytes);
  const question = h("div");
  const content = [
    h(
      ".fields",
      // A confirmation holds only for the volumes that were asked about.
      { oninput: () => setContent(question) },
      input("Volume (L)", "volume", { value: texts.volume, hint: "Negative for a withdrawal." }),
      optionalInput("Broth volume (L)", "broth_volume", {
        ...decimal,
        value: texts.broth_volume,
        hint: `Before this addition. ${brothHint}`,
      }),
      input("Batch age (h)", "time_h", { ...decimal, value: texts.time_h, ...age }),
    ),
    h("p.small.faint", "Concentrations in the added liquid:"),
    h(
      ".fields",
      analytes.map(([name, unit]) =>
        optionalInput(`${name} (${unit})`, `analyte:${name}`, { ...decimal, value: texts[`analyte:${name}`] }),
      ),
    ),
    optionalInput("Note", "note", { value: texts.note }),
    question,
  ];
  function explain(error) {
    if (error.message.includes(NEEDS_BROTH)) {
      throw new Error("The broth volume at that age is not known. Type it, or enter the batch's start volume first.");
    }
    const [, volume, broth] = error.message.match(LARGER_THAN_BROTH) ?? [];
    if (!volume) throw error;
    setContent(question, checkbox(`Yes, ${volume} L were added to ${broth} L of broth`, "confirm_volume"));
    throw new Error(
      "This addition is larger than the broth. Nothing is stored yet. " +
        "Check that both volumes are in litres, then correct them or tick the box.",
    );
  }
  function toBody(values) {
    const given = analytes.map(([name]) => [name, parseNumber(values[`analyte:${name}`])]);
    return {
      ...Object.fromEntries(["volume", "broth_volume", "time_h"].map((key) => [key, parseNumber(values[key])])),
      concentrations: Object.fromEntries(given.filter(([, value]) => value != null)),
      note: values.note?.trim() || null,
      confirm_volume: Boolean(values.confirm_volume),
    };
  }
  return { content, toBody, explain };
}

export async function addAddition(batch) {
  const route = path`batches/${batch.id}/additions`;
  const { broth_volume: litres } = await get(route, { limit: 1 });
  const hasEnded = batch.duration_h != null;
  const fields = additionFields(
    {},
    litres == null ? "Required the first time." : `If empty, it is derived; the latest is ${tidy(litres)} L.`,
    { required: hasEnded, hint: !hasEnded && "If empty, the current time is used." },
  );
  return formDialog(`Addition to ${batch.name}`, fields.content, "Add", async (values) => {
    const { created } = await postNew(route, fields.toBody(values)).catch(fields.explain);
    if (!created) throw new Error("The same addition is already stored at this age, so nothing was added.");
    showMessage("The addition is stored.");
  });
}

export function correctAddition(batch, addition) {
  const { volume, broth_volume: litres, broth_volume_stated: stated, time_h, concentrations, note } = addition;
  const texts = { volume, broth_volume: stated ? litres : null, time_h: tidy(time_h), note };
  for (const [name, value] of Object.entries(concentrations)) texts[`analyte:${name}`] = tidy(value);
  const derived = !stated && litres != null ? `; now that gives ${tidy(litres)} L` : "";
  const fields = additionFields(texts, `If empty, it is derived${derived}.`, {});
  return formDialog("Correct this addition", [fields.content, reasonInput()], "Correct", async (values) => {
    const body = { ...fields.toBody(values), reason: values.reason };
    // The fields show rounded numbers. What was not retyped keeps its exact value.
    const isUntouched = (name) => parseNumber(values[name]) === (texts[name] ?? null);
    const analyteFields = Object.keys(values).filter((name) => name.startsWith("analyte:"));
    if (isUntouched("time_h")) body.time_h = null;
    if (analyteFields.every(isUntouched)) body.concentrations = null;
    const route = path`batches/${batch.id}/additions/${addition.id}/correct`;
    const { created } = await postNew(route, body).catch(fields.explain);
    showMessage(created ? "The addition is corrected." : "Nothing was changed.");
  });
}
