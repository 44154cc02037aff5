// The preview of past batches: what each file holds, what is asked, and which batches would be stored.

import { badge, button, h, table } from "../dom.js";
import { countBatches, formatAge, NO_VALUE, pluralise, timeElement, withTimeZone } from "../format.js";
import { form, input, options } from "../forms.js";
import { state } from "../state.js";
import { answerList, columnsPart, errorActions, foldable, question, resultsTable } from "./lab-preview.js";
import { typedField } from "./lab-preview-columns.js";

const ROLES = {
  online: "Online readings",
  spectra: "Spectra",
  assays: "Assays",
  additions: "Additions",
  conditions: "Conditions",
  metadata: "Starts of batches",
  unused: "Not used",
};
const KINDS = { level: "level", total: "totaliser" };

/** A note on totalisers ends with the lines for a mapping file, whose job the list of tags does here. */
const forConsole = (note) => note.replace(/say so in a mapping: kinds.*/, "change its kind under Tags");
const errorText = (message) => h("p", badge("error", "bad"), " ", message);

/** A field for one answer that is typed. `step(text)` gives its label and answer; an empty field takes it back. */
function answerField(upload, subject, step, placeholder) {
  const given = () => upload.steps.find((each) => each.subject === subject);
  function changed(text) {
    upload.drafts[subject] = text;
    return text ? upload.answer(...step(text), subject) : upload.undo(given());
  }
  const value = given() && upload.drafts[subject];
  return typedField(upload, { "aria-label": subject, value, placeholder, style: "width: 13rem" }, changed);
}

function filesPart(upload, { files }) {
  function roleList({ name, role, why }) {
    const onchange = ({ target: { value } }) =>
      upload.answer(`${name}: ${ROLES[value]}`, { roles: { [name]: value } }, `role of ${name}`);
    const list = h("select", { "aria-label": `Content of ${name}`, onchange }, options(Object.entries(ROLES), role));
    return h(".row", list, h("span.small.faint", why));
  }
  function reading({ name, error, decisions, profile }) {
    const withoutProfile = () => upload.answer(`Read ${name} without a profile`, { profiles: { [name]: null } });
    return [
      error && badge("error", "bad"),
      h("p.small", decisions.join(" · ")),
      profile && h(".row.small", `profile: ${profile}`, button("Read without it", withoutProfile)),
    ];
  }
  const counts = Object.entries(ROLES)
    .map(([role, label]) => [label.toLowerCase(), files.filter((file) => file.role === role).length])
    .filter(([, count]) => count)
    .map(([label, count]) => `${label}: ${count}`);
  const columns = { File: (file) => file.name, Holds: roleList, "How it was read": reading };
  return foldable(upload, "Files", true, counts.join(", "), table(columns, files));
}

/** The columns of the metadata tables. One becomes a condition when it is given a name. */
function conditionsPart(upload, { files }) {
  const columns = [...new Set(files.flatMap((file) => file.columns))];
  if (!columns.length) return null;
  const step = (column) => (name) => [
    `${column} is the condition ${name}`,
    { mapping: { conditions: { [column]: name } } },
  ];
  const field = (column) => answerField(upload, `Condition in ${column}`, step(column), "(left out)");
  return foldable(upload, "Conditions", false, "from the table of starts, if you choose any", [
    h(
      "p.small",
      "Name only what was known at inoculation, with its unit, as in: strain, initial_glucose [g/L], start_volume [L].",
    ),
    table({ "In the file": (column) => column, Condition: field }, columns),
  ]);
}

function startForm(upload, batch) {
  const answer = ({ start }) =>
    upload.answer(`${batch} started at ${start.replace("T", " ")}`, { mapping: { starts: { [batch]: start } } });
  return form(input(withTimeZone(`Start of ${batch}`), "start", { type: "datetime-local" }), "Use this start", answer);
}

function kindList(upload, { name, kind }) {
  const onchange = ({ target: { value } }) =>
    upload.answer(`${name} is a ${KINDS[value]}`, { mapping: { kinds: { [name]: value } } }, `kind of ${name}`);
  return h("select", { "aria-label": `Kind of ${name}`, onchange }, options(Object.entries(KINDS), kind));
}

function batchesPart(upload, { batches, tags, probe }) {
  const columns = {
    Batch: (batch) => batch.name,
    Recipe: (batch) => batch.recipe,
    Start: (batch) => timeElement(batch.start),
    "#Duration": (batch) => formatAge(batch.duration_h),
    "#Rows": (batch) => batch.rows,
    ...(probe && { "#Spectra": (batch) => batch.spectra }),
    "#Assays": (batch) => batch.assays,
    Conditions: (batch) => batch.conditions.join(", "),
    Outcome: (batch) => ({ true: "new", false: "already stored" })[batch.new] ?? NO_VALUE,
  };
  const nameStep = (batch) => [`All rows are batch ${batch}`, { mapping: { batch } }];
  const recipeStep = (recipe) => [`The recipe is ${recipe}`, { recipe }];
  const probeStep = (name) => [`The spectra are from the probe ${name}`, { probe: name }];
  const tagColumns = {
    Tag: (tag) => tag.name,
    Unit: (tag) => tag.unit ?? NO_VALUE,
    Kind: (tag) => kindList(upload, tag),
  };
  return [
    h("h3", "Batches"),
    table(columns, batches),
    h(
      ".row",
      batches.length === 1 && h("label", "Another name ", answerField(upload, "Name of the batch", nameStep)),
      h("label", "Recipe, where the files name none ", answerField(upload, "Recipe", recipeStep)),
      probe && h("label", "The spectra's probe ", answerField(upload, "Probe", probeStep, probe)),
    ),
    tags.length > 0 && foldable(upload, "Tags", false, pluralise(tags.length, "tag"), table(tagColumns, tags)),
  ];
}

function status(found, errorCount) {
  if (errorCount) return [badge(pluralise(errorCount, "error"), "bad"), " Nothing is stored. See below."];
  if (found.questions.length) return "Nothing is stored yet. Answer below.";
  const fresh = found.batches.filter((batch) => batch.new).length;
  const known = `${countBatches(found.batches.length - fresh)} and ${pluralise(found.unchanged, "assay")}`;
  return `New: ${countBatches(fresh)} and ${pluralise(found.added, "assay")}. Already stored: ${known}. Nothing is stored until you confirm.`;
}

const analytesHint = () =>
  h(
    "p.small",
    `The plant's analytes are: ${Object.keys(state.plant.analytes).join(", ") || "none"}. `,
    "An administrator adds others to plant.toml, and applies it under Sources.",
  );

/** The content of the preview. `found` is the service's answer, or has a `failure`. */
export function importPreview(upload, found) {
  const cancel = button("Cancel", () => upload.cancel());
  if (found.failure) {
    const again = button("Try again", () => upload.preview());
    return [h("p.error", { role: "alert" }, found.failure), answerList(upload), h(".row", again, cancel)];
  }
  const wrongResults = found.results.filter((line) => line.error);
  const errorCount = [found, ...found.files, ...wrongResults].filter((each) => each.error).length;
  const isReady = !errorCount && !found.questions.length;
  const results = found.results.length > 0 && resultsTable(upload, found.results);
  const notes = h(
    "ul.notes.small",
    found.notes.map((note) => h("li", forConsole(note))),
  );
  return [
    h("p", { role: "status" }, status(found, errorCount)),
    [found, ...found.files].map(({ error }) => error && errorText(error)),
    filesPart(upload, found),
    found.columns.length > 0 && columnsPart(upload, found),
    found.questions.map((each) => [question(upload, found, each), each.kind === "analyte" && analytesHint()]),
    found.needs_start && startForm(upload, found.needs_start),
    conditionsPart(upload, found),
    found.batches.length > 0 && batchesPart(upload, found),
    results && foldable(upload, "Assays", wrongResults.length > 0, pluralise(found.results.length, "result"), results),
    found.notes.length > 0 && foldable(upload, "Notes", true, "on what was assumed or left out", notes),
    errorActions(upload, wrongResults),
    answerList(upload),
    isReady ? form(null, "Confirm and import", () => upload.store(), cancel) : h(".row", cancel),
  ];
}
