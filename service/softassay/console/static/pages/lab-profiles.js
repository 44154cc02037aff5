// The profiles of lab files: the answers that are kept for each kind of file.

import { getAll, send } from "../api.js";
import { button, h, setContent, showMessage, table } from "../dom.js";
import { timeElement } from "../format.js";
import { checkbox, formDialog, infoDialog, input, optionalInput, parseNumber, reasonInput, select } from "../forms.js";
import { analyteChoices } from "./lab-preview-columns.js";

const DECIMAL_MARKS = { ".": "1,003 is 1003", ",": "1.003 is 1003", both: "1,003 and 1.003 are near 1" };
const WORDING = {
  skip_unlogged: () => "Samples that are not logged are skipped",
  batch_by_time: () => "A row without a batch goes to the only batch that was running",
  trust_analyser: (trusted) => `Samples are ${trusted ? "" : "not "}measured as they are drawn`,
  sample_pattern: () => "The ids tell where the samples are from",
  dates: (order) => `Dates have the ${order.replace("-", " ")}`,
  decimal: (mark) => DECIMAL_MARKS[mark],
  encoding: (name) => `The encoding is ${name}`,
  timezone: (zone) => `Times are in ${zone}`,
};

/** The answers other than the analytes. Each has its `text`, and the `holder` and `key` by which to delete it. */
function rulesOf(answers) {
  const { mapping, usual } = answers;
  const named = (holder, wording) =>
    Object.entries(holder ?? {}).map(([key, value]) => ({ holder, key, text: wording(key, value) }));
  const settings = [answers, mapping, usual].flatMap((holder) =>
    Object.entries(holder)
      .filter(([key, value]) => key in WORDING && (value || (holder === mapping && value === false)))
      .map(([key, value]) => ({
        holder,
        key,
        text: WORDING[key](value) + (holder === usual ? ", unless the file shows otherwise" : ""),
      })),
  );
  return [
    ...named(mapping.columns, (heading, name) => (name ? `${heading} is the ${name}` : `${heading} is left out`)),
    ...named(mapping.units, (heading, unit) => `${heading} is in ${unit}`),
    ...settings,
  ];
}

function summary({ answers }) {
  const columns = Object.entries(answers.columns).map(([heading, { analyte, units }]) =>
    analyte ? [`${heading} is ${analyte}`, ...Object.values(units)].join(" in ") : `${heading} is left out`,
  );
  return [...columns, ...rulesOf(answers).map((rule) => rule.text)].map((text) => h("p.small", text));
}

function columnFields([heading, column], index) {
  const units = Object.entries(column.units).map(([written, unit]) =>
    optionalInput(written ? `Unit instead of ${written}` : `Unit of ${heading}`, `unit ${index} ${written}`, {
      value: unit,
    }),
  );
  const molarMass =
    column.molar_mass && optionalInput("Molar mass (g/mol)", `mass ${index}`, { value: column.molar_mass });
  return h(".fields", select(heading, `analyte ${index}`, analyteChoices(), column.analyte ?? ""), units, molarMass);
}

/** The profile's answers as the form has them. An emptied unit is asked for again with the next file. */
function correctedAnswers(profile, values) {
  const answers = structuredClone(profile.answers);
  for (const [index, column] of Object.values(answers.columns).entries()) {
    const units = Object.keys(column.units).map((written) => [written, values[`unit ${index} ${written}`]]);
    column.analyte = values[`analyte ${index}`];
    column.units = Object.fromEntries(units.filter(([, unit]) => unit));
    column.molar_mass = parseNumber(values[`mass ${index}`]);
  }
  for (const [index, { holder, key }] of rulesOf(answers).entries()) {
    if (!values[`rule ${index}`]) delete holder[key];
  }
  return answers;
}

function correctDialog(profile, done) {
  const content = [
    input("Name", "name", { value: profile.name }),
    Object.entries(profile.answers.columns).map(columnFields),
    rulesOf(profile.answers).map((rule, index) => checkbox(rule.text, `rule ${index}`, true)),
    h("p.small.faint", "Stored results do not change. To correct them too, upload their file again with a reason."),
    reasonInput(),
  ];
  formDialog(`Correct the profile ${profile.name}`, content, "Save", async (values) => {
    const { name, reason } = values;
    await send("PATCH", `profiles/${profile.id}`, { name, reason, answers: correctedAnswers(profile, values) });
    await done();
  });
}

function removeDialog(profile, done) {
  const content = [h("p", "Its results stay. The next file of this kind is asked about again."), reasonInput()];
  formDialog(`Remove the profile ${profile.name}`, content, "Remove", async ({ reason }) => {
    await send("DELETE", `profiles/${profile.id}`, undefined, { reason });
    showMessage(`Removed the profile ${profile.name}.`);
    await done();
  });
}

/** Open the list of profiles. */
export async function profilesDialog() {
  const list = h(".stack");
  const action = (label, dialog, profile) =>
    button(label, () => dialog(profile, load), { name: `${label} ${profile.name}` });
  const columns = {
    Profile: (profile) => profile.name,
    Answers: summary,
    Saved: (profile) => [timeElement(profile.saved_at), ` by ${profile.saved_by}`],
    Actions: (profile) => h(".row", action("Correct", correctDialog, profile), action("Remove", removeDialog, profile)),
  };
  async function load() {
    const whenEmpty = "There are no profiles yet. One is saved when you answer the questions about a file.";
    setContent(list, table(columns, await getAll("profiles"), whenEmpty));
  }
  await load();
  infoDialog("Profiles of files", list, true);
}
