// The samples of a previewed file that have no place yet. The analyst places or skips each.

import { get } from "../api.js";
import { button, h } from "../dom.js";
import { timeElement, withTimeZone } from "../format.js";
import { formDialog, optionalInput, parseNumber, select } from "../forms.js";

const MAX_SHOWN = 100;

const nameOf = ({ sample, line, sheet }) => sample ?? `rows from ${line} on${sheet ? ` in ${sheet}` : ""}`;

async function placeDialog(upload, unplaced) {
  const { items } = await get("batches");
  const name = nameOf(unplaced);
  const when = unplaced.sample && [
    optionalInput(withTimeZone("Sampling time"), "time", { type: "datetime-local" }),
    optionalInput("Or its age (h)", "time_h", {
      inputmode: "decimal",
      hint: unplaced.needs_time ? null : "If both are empty, the file's time is used.",
    }),
  ];
  const batches = [["", "Choose a batch"], ...items.map((batch) => batch.name)];
  formDialog(`Place ${name}`, [select("Batch", "batch", batches), when], "Place", async ({ batch, time, time_h }) => {
    const age = parseNumber(time_h);
    if (!batch) throw new Error("Choose a batch.");
    if (time && age != null) throw new Error("Give the time or the age, not both.");
    if (unplaced.needs_time && !time && age == null) throw new Error("Give the sampling time or the age.");
    const drawn = time?.replace("T", " ") ?? (age == null ? null : `${age} h`);
    const label = `Batch ${batch}${drawn ? ` at ${drawn}` : ""} for ${name}`;
    await upload.answer(label, { samples: { [unplaced.key]: { batch, time, time_h: age } } }, unplaced.key);
  });
}

function item(upload, unplaced) {
  const name = nameOf(unplaced);
  const choose = ({ label, answer }) =>
    button(label, () => upload.answer(`${label} for ${name}`, answer, unplaced.key), { name: `${label} for ${name}` });
  const skip = () => upload.answer(`Skip ${name}`, { samples: { [unplaced.key]: { skip: true } } }, unplaced.key);
  return h(
    "li",
    h(
      "p.grow",
      h("strong", name),
      " ",
      unplaced.time && timeElement(unplaced.time),
      h("span.small.faint", unplaced.cause),
    ),
    h(
      ".row",
      unplaced.choices.map(choose),
      button("Place…", () => placeDialog(upload, unplaced), { name: `Place ${name}` }),
      button("Skip", skip, { name: `Skip ${name}` }),
    ),
  );
}

export const unplacedList = (upload, unplaced) => [
  h(
    "ul.unplaced.scroll",
    unplaced.slice(0, MAX_SHOWN).map((each) => item(upload, each)),
  ),
  unplaced.length > MAX_SHOWN && h("p.faint", `These are the first ${MAX_SHOWN} of ${unplaced.length}.`),
];
