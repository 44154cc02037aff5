// The columns of a previewed file, where the analyst says which analyte each is and in which unit.

import { h, showMessage, table } from "../dom.js";
import { NO_VALUE } from "../format.js";
import { options, parseNumber } from "../forms.js";
import { state } from "../state.js";

/** The choices of a list of analytes. The empty one leaves the column out. */
export const analyteChoices = () => [["", "(left out)"], ...Object.keys(state.plant.analytes)];

/** Say what a column is, as in "Gluc is glucose in g/L". */
function describe(heading, { analyte, units, molar_mass }) {
  if (!analyte) return `Leave out ${heading}`;
  const unit = Object.values(units).map((each) => ` in ${each}`);
  return `${heading} is ${analyte}${unit.join(" and")}${molar_mass ? `, ${molar_mass} g/mol` : ""}`;
}

/** A field whose text is sent on Enter or on leaving it. Until then, no new preview replaces the field. */
export function typedField(upload, attributes, changed) {
  const send = ({ target }) => {
    if (!upload.isTyping) return;
    upload.isTyping = false;
    changed(target.value.trim());
  };
  const oninput = () => {
    upload.isTyping = true;
  };
  const onkeydown = (event) => event.key === "Enter" && send(event);
  return h("input.short", { ...attributes, oninput, onkeydown, onblur: send });
}

export function columnsTable(upload, columns) {
  /** Send all that is known of a heading, with one change to one of its rows. */
  function change(changed, values) {
    // The row itself is changed, so that a second change before the next preview includes the first.
    Object.assign(changed, values);
    const { heading, analyte, molar_mass } = changed;
    const answered = columns.filter((each) => each.heading === heading && each.unit && each.unit !== each.written_unit);
    const units = Object.fromEntries(answered.map((each) => [each.written_unit ?? "", each.unit]));
    const answer = { analyte, units, molar_mass };
    upload.answer(describe(heading, answer), { columns: { [heading]: answer } }, `column ${heading}`);
  }

  function analyteList(column) {
    // A unit or a molar mass that was given for another analyte does not hold for this one.
    const onchange = ({ target }) =>
      change(column, { analyte: target.value || null, unit: column.written_unit, molar_mass: null });
    const attributes = { "aria-label": `Analyte of ${column.heading}`, onchange };
    return h("select", attributes, options(analyteChoices(), column.analyte ?? ""));
  }

  function changeMolarMass(column, text) {
    try {
      change(column, { molar_mass: parseNumber(text) });
    } catch (error) {
      showMessage(error.message);
      upload.preview();
    }
  }

  function unitFields(column) {
    if (!column.analyte) return h("span.faint", column.written_unit);
    const field = (name, value, placeholder, changed) =>
      typedField(upload, { "aria-label": `${name} of ${column.heading}`, value, placeholder }, changed);
    return h(
      ".row",
      field("Unit", column.unit, "unit?", (unit) => change(column, { unit })),
      column.needs_molar_mass && [
        field("Molar mass", column.molar_mass, "molar mass", (text) => changeMolarMass(column, text)),
        "g/mol",
      ],
      column.written_unit && column.unit !== column.written_unit && h("span.faint", `not ${column.written_unit}`),
    );
  }

  return table(
    {
      "In the file": (column) => column.heading,
      Analyte: analyteList,
      Unit: unitFields,
      "#First value": (column) => (column.example == null ? NO_VALUE : Number(column.example.toPrecision(6))),
      "#Values": (column) => column.values,
    },
    columns,
  );
}
