// The preview of a lab file: its questions, how it was read, and what would become of each result.

import { badge, button, h, table } from "../dom.js";
import { formatAge, formatAssay, NO_VALUE, pluralise } from "../format.js";
import { checkbox, form, optionalInput } from "../forms.js";
import { columnsTable } from "./lab-preview-columns.js";
import { unplacedList } from "./lab-preview-samples.js";

const MAX_ROWS = 500;
const OUTCOMES = { added: "new", unchanged: "already stored", corrected: "corrects a stored result" };
const OTHER_DATE_ORDER = {
  "date order: day first": { label: "Read the month first", answer: { mapping: { dates: "month-first" } } },
  "date order: month first": { label: "Read the day first", answer: { mapping: { dates: "day-first" } } },
};

const asSentence = (text) => text.replace(/[^.?]$/, "$&.");
const choiceButton = (upload, { label, answer }) => button(label, () => upload.answer(label, answer));

export function question(upload, found, { kind, text, choices }) {
  const profiles = kind === "profile" && [
    found.profiles.map((name) => button(name, () => upload.set({ profile: name }))),
    button("Another instrument", () => upload.set({ use_profile: false })),
  ];
  return h(
    ".question.stack",
    h("p", badge("question", "warn"), " ", asSentence(text)),
    h(
      ".row",
      profiles,
      choices.map((choice) => choiceButton(upload, choice)),
    ),
    kind === "sample" && found.unplaced.length > 0 && unplacedList(upload, found.unplaced),
  );
}

function profileLine(upload, { profile }) {
  const chosen = upload.fields.profile || upload.fields.use_profile === false;
  if (!profile && !chosen) return null;
  return h(
    ".row",
    h("p", profile ? ["Read with the profile ", h("strong", profile), "."] : "Read without a profile."),
    chosen
      ? button("Choose the profile again", () => upload.set({ profile: null, use_profile: null }))
      : button("It is from another instrument", () => upload.set({ use_profile: false })),
  );
}

export function answerList(upload) {
  if (!upload.steps.length) return null;
  const undo = (step) => button("Undo", () => upload.undo(step), { name: `Undo: ${step.label}` });
  return h(
    ".stack",
    h("h3", "Your answers"),
    h(
      "ul.answers",
      upload.steps.map((step) => h("li", h("span", step.label), undo(step))),
    ),
  );
}

function reading(upload, found) {
  const isOrderAsked = found.settled.some(({ kind }) => kind === "dates");
  const otherOrder = !isOrderAsked && found.decisions.map((each) => OTHER_DATE_ORDER[each]).find(Boolean);
  const notes = [...found.notes, ...found.passed_over].map((note) => note.replace(`${upload.file.name}: `, ""));
  const settled = ({ text, choices }) =>
    h(
      ".row.small",
      h("p", `Already answered: ${asSentence(text)}`),
      choices.map((choice) => choiceButton(upload, choice)),
    );
  return h(
    ".stack",
    h("h3", "How the file was read"),
    h(".row.small", h("p", found.decisions.join(" · ")), otherOrder && choiceButton(upload, otherOrder)),
    found.settled.map(settled),
    h(
      "ul.notes.small",
      notes.map((note) => h("li", note)),
    ),
  );
}

/** A part that can be folded away. It stays as it was last left, from one preview to the next. */
export function foldable(upload, title, isOpen, summary, content) {
  upload.drafts[title] ||= isOpen;
  const ontoggle = (event) => {
    upload.drafts[title] = event.target.open;
  };
  return h(
    "details",
    { open: upload.drafts[title], ontoggle },
    h("summary", h("strong", title), ` ${summary}`),
    content,
  );
}

export function columnsPart(upload, found) {
  const used = found.columns.filter((column) => column.analyte);
  const isAsked = found.questions.some(({ kind }) => kind === "analyte" || kind === "unit");
  const isOpen = isAsked || (!found.profile && used.length < found.columns.length);
  const summary = used.map(({ heading, analyte }) => (heading === analyte ? analyte : `${heading} is ${analyte}`));
  if (used.length < found.columns.length) summary.push(`${found.columns.length - used.length} left out`);
  return foldable(upload, "Columns", isOpen, [...new Set(summary)].join(", "), columnsTable(upload, found.columns));
}

function outcome(line) {
  if (line.error) return [badge("error", "bad"), " ", line.error];
  if (line.remark) return `stays ${line.remark}`;
  return [OUTCOMES[line.outcome], line.status === "undecided" && [" ", badge("replicates differ", "warn")]];
}

function skipButtons(upload, result) {
  const skip = (label, what, cells) =>
    button(label, () => upload.answer(`Skip ${what}`, { mapping: { skip: cells } }), { name: `Skip ${what}` });
  const where = (cell) =>
    `row ${cell.line}${[cell.sheet, cell.file].map((part) => (part ? ` of ${part}` : "")).join("")}`;
  const single = result.cells.length === 1;
  const cells = result.cells.map(({ value, ...cell }) =>
    skip(single ? "Skip cell" : `Skip ${value ?? where(cell)}`, `${cell.column} in ${where(cell)}`, [cell]),
  );
  const [{ line, sheet, file }] = result.cells;
  return h(".skips", cells, single && skip("Skip row", where({ line, sheet, file }), [{ line, sheet, file }]));
}

export function resultsTable(upload, results) {
  const columns = {
    ...(results[0].cells[0].file && { File: (line) => line.cells[0].file }),
    "#Row": (line) => line.line,
    Analyte: (line) => line.analyte,
    Sample: (line) => line.sample,
    Batch: (line) => line.batch,
    "#Age": (line) => formatAge(line.time_h),
    "#Result": (line) => (line.value == null ? NO_VALUE : formatAssay(line)),
    Outcome: outcome,
    "Leave out": (line) => skipButtons(upload, line),
  };
  const errorsFirst = [...results.filter((line) => line.error), ...results.filter((line) => !line.error)];
  return [
    h(".results", table(columns, errorsFirst.slice(0, MAX_ROWS))),
    results.length > MAX_ROWS && h("p.faint", `These are ${MAX_ROWS} of ${results.length} results, errors first.`),
  ];
}

export function errorActions(upload, errors) {
  const cellsOf = ({ cells }) =>
    cells.some(({ value }) => value == null) ? cells.filter(({ value }) => value == null) : cells;
  const skip = errors.flatMap(cellsOf).map(({ value, ...cell }) => cell);
  const { reason } = upload.fields;
  const label = `Skip the ${errors.length} results with errors`;
  return [
    errors.length > 1 && h(".row", choiceButton(upload, { label, answer: { mapping: { skip } } })),
    (reason || errors.some((line) => line.needs_reason && upload.takesReason)) &&
      form(optionalInput("Reason for the corrections", "reason", { value: reason }), "Preview again", (values) =>
        upload.set(values),
      ),
  ];
}

/** A name for a new profile: the file's, without its dates and numbers. */
const suggestedName = (file) =>
  file.name
    .replace(/\.\w+$/, "")
    .replace(/[\d\s_-]+/g, " ")
    .trim() || "Lab file";

function storeForm(upload, found, cancel) {
  const name = optionalInput("Name of the profile", "name", {
    value: upload.drafts.profileName ?? suggestedName(upload.file),
    maxlength: 200,
    hint: "Name it after the instrument. The next file with these columns is read in the same way.",
    oninput: (event) => {
      upload.drafts.profileName = event.target.value;
    },
  });
  const keep = checkbox(
    found.profile ? `Keep these answers in the profile ${found.profile}` : "Keep these answers for the next file",
    "keep",
    upload.drafts.keep ?? true,
  );
  keep.addEventListener("change", (event) => {
    upload.drafts.keep = event.target.checked;
  });
  const store = (values) => {
    const profileName = values.keep && (found.profile ?? values.name?.trim());
    if (values.keep && !profileName) throw new Error("Give the profile a name.");
    return upload.store(profileName);
  };
  return form(found.unsaved && [keep, !found.profile && name], "Confirm and store", store, cancel);
}

function status(found, errors) {
  if (found.questions.length) return "Nothing is stored yet. Answer below.";
  if (errors.length) {
    const cure = " Nothing is stored. Skip what is wrong, or fix the file and choose it again.";
    return [badge(pluralise(errors.length, "error"), "bad"), cure];
  }
  const counts = `${found.added} new, ${found.corrected} corrected, ${found.unchanged} already stored.`;
  return `${counts} Nothing is stored until you confirm.`;
}

/** The content of the preview. `found` is the service's answer, or has a `failure`. */
export function previewContent(upload, found) {
  const cancel = button("Cancel", () => upload.cancel());
  if (found.failure) {
    const withoutProfile = button("Read it without a profile", () => upload.set({ profile: null, use_profile: false }));
    const mayBeProfile = upload.fields.profile && withoutProfile;
    return [h("p.error", { role: "alert" }, found.failure), answerList(upload), h(".row", mayBeProfile, cancel)];
  }
  const errors = found.results.filter((line) => line.error);
  const isReady = !found.questions.length && !errors.length;
  return [
    h("p", { role: "status" }, status(found, errors)),
    profileLine(upload, found),
    // The columns come first, so that they hold still while answers about them bring and remove questions.
    found.columns.length > 0 && columnsPart(upload, found),
    found.questions.map((each) => question(upload, found, each)),
    found.columns.length > 0 && reading(upload, found),
    found.results.length > 0 && [h("h3", "Results"), resultsTable(upload, found.results)],
    errorActions(upload, errors),
    answerList(upload),
    isReady ? storeForm(upload, found, cancel) : h(".row", cancel),
  ];
}
