// Forms, and dialogs that hold one.

import { fill, h, whileBusy } from "./dom.js";

let count = 0;

function labelled(label, control, hint) {
  control.id = `field-${++count}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const help = hint && h("span.small.faint", { id: `${control.id}-hint` }, hint);
  return h(".field", h("label", { for: control.id }, label), control, help);
}

export const input = (label, name, { hint, ...attributes } = {}) =>
  labelled(label, h("input", { name, required: true, autocomplete: "off", ...attributes }), hint);

export const optional = (label, name, attributes) => input(label, name, { required: false, ...attributes });
export const reason = (required = true) => input("Reason", "reason", { required, hint: "Kept in the audit trail." });

/** `choices` are values, or pairs of a value and its words. */
export const options = (choices, chosen) =>
  choices.map((each) => (Array.isArray(each) ? each : [each, each]))
    .map(([value, words]) => h("option", { value, selected: value === chosen }, words));

export const select = (label, name, choices, chosen, hint) => labelled(label, h("select", { name }, options(choices, chosen)), hint);

export const check = (label, name, checked, value) =>
  h("label", h("input", { type: "checkbox", name, checked, value }), " ", label);

export const checks = (label, name, choices, chosen = choices) =>
  h("fieldset", h("legend", label), choices.map((each) => check(each, name, chosen.includes(each), each)));

/** A typed number, with a decimal point or comma. Null if nothing is typed. */
export function number(text) {
  if (!text?.trim()) return null;
  if (/^\s*-?[1-9]\d{0,2},\d{3}\s*$/.test(text)) {
    throw new Error(`“${text}” could be ${text.replace(",", ".")} or ${text.replace(",", "")}; type one of those`);
  }
  const plain = text.trim().replace(",", ".");
  if (!/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?$/i.test(plain)) throw new Error(`“${text}” is not a number`);
  return Number(plain);
}

/** `submit` gets the fields by name, empty ones as null, and the FormData. What it throws is shown in the form. */
export function form(content, action, submit, ...otherButtons) {
  const error = h("p.error", { role: "alert" });
  const go = h("button.main", action);
  const node = h("form.stack", content, error, h(".row", go, otherButtons));
  node.addEventListener("submit", (event) => {
    event.preventDefault();
    const data = new FormData(node);
    const values = Object.fromEntries([...data].map(([name, value]) => [name, value || null]));
    fill(error);
    whileBusy(go, () => submit(values, data), (problem) => fill(error, problem.message));
  });
  return node;
}

function open(spec, title, content) {
  const close = () => node.close();
  const node = h(spec, { "aria-label": title, onclose: () => node.remove() }, h(".stack", h("h2", title), content(close)));
  document.body.append(node);
  node.showModal();
  return node;
}

const closer = (label, close) => h("button", { type: "button", onclick: close }, label);

export const ask = (title, content, action, submit) =>
  open("dialog", title, (close) => form(content, action, (...given) => submit(...given).then(close), closer("Cancel", close)));

export const tell = (title, content, wide = false) =>
  open(wide ? "dialog.wide" : "dialog", title, (close) => [content, h(".row", closer("Close", close))]);
