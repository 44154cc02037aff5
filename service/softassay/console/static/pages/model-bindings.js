// The bindings of a model on one vessel: what the service proposes, and what the engineer makes of it.

import { post } from "../api.js";
import { badge, button, emptyNote, h, setContent, table } from "../dom.js";
import { checkbox, options } from "../forms.js";

export const PARTS = { probe: "Probe", input: "Input", output: "Output", condition: "Condition" };
export const withUnit = (name, unit) => (unit ? `${name} [${unit}]` : name);

function conversionOf({ part, unit, model_unit, scale, offset }) {
  if (part === "probe") return "resampled to the model's axis";
  if (part === "condition" && !unit) return "as it is entered";
  if (scale === 1 && !offset) return "no conversion";
  const [from, to] = part === "output" ? [model_unit, unit] : [unit, model_unit];
  const short = (number) => Number(number.toPrecision(6));
  const factor = scale === 1 ? "" : ` × ${short(scale)}`;
  const shift = offset ? ` ${offset > 0 ? "+" : "−"} ${short(Math.abs(offset))}` : "";
  return `${to} = ${from}${factor}${shift}`;
}

/** The table of one vessel's bindings. It asks the service again after each change. */
export class BindingEditor {
  node = h(".stack", emptyNote("Looking for bindings…"));
  /** The plant's name for each variable that the engineer has chosen or accepted. */
  #chosen;
  /** The pairs whose units the engineer has confirmed. */
  #confirmed = new Set();
  #preview;
  #loading;

  /** `order` names the model, its version and the vessel. */
  constructor(order, chosen = {}) {
    this.order = order;
    this.#chosen = { ...chosen };
    this.#load();
  }

  #load() {
    this.#preview = null;
    const loading = post("sensors/preview", { ...this.order, bindings: this.#chosen }).then(
      (preview) => this.#loading === loading && this.#show(preview),
      (error) => this.#loading === loading && this.#showFailure(error),
    );
    this.#loading = loading;
    return loading;
  }

  #choose(variable, name) {
    this.#chosen[variable] = name;
    return this.#load();
  }

  #showFailure(error) {
    setContent(
      this.node,
      h("p.error", { role: "alert" }, error.message),
      h(
        ".row",
        button("Try again", () => this.#load()),
      ),
    );
  }

  #list({ part, variable, name, alternatives }) {
    const offered = this.#preview.offered[part];
    const names = new Set([...(name ? [name] : []), ...alternatives, ...Object.keys(offered)]);
    const choices = [...names].map((each) => [each, withUnit(each, offered[each])]);
    const onchange = ({ target }) => this.#choose(variable, target.value);
    const attributes = { "aria-label": `${variable} on ${this.order.vessel}`, onchange };
    return h("select", attributes, options(name ? choices : [["", "Choose…"], ...choices], name ?? ""));
  }

  #verdict(row) {
    const { variable, name, problem, doubt, unchecked } = row;
    if (problem) return [badge(name ? "does not fit" : "not bound", "bad"), " ", problem];
    if (doubt) {
      const accept = button("Accept", () => this.#choose(variable, name), { name: `Accept ${name} as ${variable}` });
      return h(".row", badge("doubtful", "warn"), doubt, accept);
    }
    if (!unchecked) return h("span.faint", conversionOf(row));
    const pair = pairOf(row);
    const box = checkbox(`The units of ${variable} agree (${unchecked})`, null, this.#confirmed.has(pair));
    box.addEventListener("change", ({ target }) => this.#confirmed[target.checked ? "add" : "delete"](pair));
    return [badge("unit not checked", "warn"), " ", box];
  }

  #show(preview) {
    this.#preview = preview;
    const columns = {
      Part: (row) => PARTS[row.part],
      "In the model": (row) => withUnit(row.variable, row.model_unit),
      "In the plant": (row) => this.#list(row),
      Check: (row) => this.#verdict(row),
    };
    setContent(this.node, table(columns, preview.variables));
  }

  /** The fields of a request with the bindings that are shown. Throws if one still needs the engineer. */
  async settled() {
    const wasShown = Boolean(this.#preview);
    await this.#loading;
    const rows = this.#preview?.variables;
    // What has only just arrived has not been seen, which is harmless only if every name is the model's own or chosen.
    const isUnseen = (row) => !wasShown && row.name !== row.variable && row.name !== this.#chosen[row.variable];
    if (!rows || rows.some(isUnseen)) throw new Error("look at the bindings first");
    const open = {
      "choose what fits for": (row) => row.problem,
      "accept or change the proposal for": (row) => row.doubt,
      "confirm the units of": (row) => row.unchecked && !this.#confirmed.has(pairOf(row)),
    };
    for (const [task, isOpen] of Object.entries(open)) {
      const names = rows.filter(isOpen).map((row) => row.variable);
      if (names.length) throw new Error(`${task} ${names.join(", ")}`);
    }
    return { bindings: this.#preview.bindings, confirm_units: rows.some((row) => row.unchecked) };
  }
}

const pairOf = ({ variable, name, unit }) => JSON.stringify([variable, name, unit]);
