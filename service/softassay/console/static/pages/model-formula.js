// Deploying a formula as a sensor, and showing what it has learnt.

import { get, path, post } from "../api.js";
import { button, h, showMessage, table } from "../dom.js";
import { formatNumber, NO_VALUE, pluralise } from "../format.js";
import { checkboxGroup, formDialog, infoDialog, input, optionalInput, parseNumber, select } from "../forms.js";
import { state } from "../state.js";
import { sensorName } from "./sensor-actions.js";

/** Read first guesses such as "a = 0.5; b = 2". */
function parseGuesses(text) {
  const parts = (text ?? "").split(/;|,(?=\s*\p{L})|(?<=\d)\s+(?=\p{L})/u).filter((part) => part.trim());
  return Object.fromEntries(
    parts.map((part) => {
      const [name, number, ...more] = part.split("=");
      if (!name.trim() || !number?.trim() || more.length) {
        throw new Error(`“${part.trim()}” is not a guess; write it as b = 2`);
      }
      return [name.trim(), parseNumber(number)];
    }),
  );
}

export function deployFormula() {
  const { vessels, analytes } = state.plant;
  const content = [
    h(
      "p",
      "A formula needs no past batch. Its coefficients are learnt from the assays as they come, " +
        "and its estimates are uncertain until those bear it out.",
    ),
    select("Analyte", "analyte", Object.keys(analytes)),
    input("Formula", "formula", {
      spellcheck: false,
      hint: "Such as a + b * integral(base) / volume, with your tags’ names. Single letters are the coefficients.",
    }),
    optionalInput("First guesses", "guesses", {
      hint: "Such as a = 0.5; b = 2. Without them, the estimate begins after the first assays.",
    }),
    checkboxGroup("Vessels", "vessel", vessels, vessels.length === 1 ? vessels : []),
    optionalInput("Name of the model", "model", { hint: "If you leave it empty, it is that of the analyte." }),
  ];
  formDialog("Deploy a formula", content, "Deploy", async ({ analyte, formula, guesses, model }, data) => {
    if (!data.has("vessel")) throw new Error("Tick at least one vessel.");
    const order = { analyte, formula, model, guesses: parseGuesses(guesses), vessels: data.getAll("vessel") };
    const sensors = await post("sensors/formula", order);
    showMessage(sensors.map((each) => `${sensorName(each)} runs as a ${each.mode} sensor.`).join(" "));
  });
}

async function showCoefficients(sensor) {
  const { formula, recipe, coefficients, term_units, assays, slips, doubt } = await get(
    path`sensors/${sensor.id}/coefficients`,
  );
  const shown = (number) => (number == null ? NO_VALUE : formatNumber(number));
  const columns = {
    Coefficient: (row) => row.name,
    "#First guess": (row) => shown(row.guess),
    "#Learnt": (row) => shown(row.value),
    "#90 % interval": (row) => (row.value == null ? NO_VALUE : `${shown(row.lower)} to ${shown(row.upper)}`),
  };
  const leftOut = slips ? `, and has left out ${pluralise(slips, "likely slip")}` : "";
  infoDialog(`Coefficients of ${sensorName(sensor)}`, [
    h("p", h("code", formula)),
    table(columns, coefficients, "This formula has no coefficient."),
    Object.entries(term_units).map(([term, unit]) =>
      h(
        "p.small.faint",
        unit && unit !== "1" ? `The unit of ${term} is ${unit}.` : `Units cancel in ${term}, or it has none.`,
      ),
    ),
    h("p", `It has learnt from ${pluralise(assays, "assay")}${recipe ? ` of recipe ${recipe}` : ""}${leftOut}.`),
    doubt ? h("p.notice", `It is not borne out: ${doubt}.`) : h("p", "The latest assays bear it out."),
  ]);
}

export const coefficientsButton = (sensor) =>
  button("Coefficients", () => showCoefficients(sensor), { name: `Coefficients of ${sensorName(sensor)}` });
