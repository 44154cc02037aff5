// Forms, and dialogs that hold one.

import { forgetUnconfirmed } from "./api.js";
import { clearMessage, h, setContent, updateContent, whileBusy } from "./dom.js";

let fieldCount = 0;

function labelled(label, control, hint) {
  fieldCount += 1;
  control.id = `field-${fieldCount}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const help = hint && h("span.small.faint", { id: `${control.id}-hint` }, hint);
  return h(".field", h("label", { for: control.id }, label), control, help);
}

/** A labelled field that must be filled in. `hint` is shown below it. */
export const input = (label, name, { hint, ...attributes } = {}) =>
  labelled(label, h("input", { name, required: true, autocomplete: "off", ...attributes }), hint);

export const optionalInput = (label, name, attributes) => input(label, name, { required: false, ...attributes });
export const reasonInput = (required = true) =>
  input("Reason", "reason", { required, hint: "It is recorded in the audit trail." });

/** The options of a list. Each choice is a value, or a pair of a value and its label. */
export const options = (choices, chosen) =>
  choices
    .map((each) => (Array.isArray(each) ? each : [each, each]))
    .map(([value, label]) => h("option", { value, selected: value === chosen }, label));

export const select = (label, name, choices, chosen, hint) =>
  labelled(label, h("select", { name }, options(choices, chosen)), hint);

/** Replace the choices of a list. If the selected one is gone, none is selected, so that no other is used unnoticed. */
export function setChoices(list, choices) {
  const chosen = list.options.length ? list.value : choices[0]?.[0];
  updateContent(list, choices, () => {
    const isOffered = choices.some(([value]) => value === chosen);
    return options(isOffered || chosen === undefined ? choices : [["", "Choose…"], ...choices], chosen);
  });
}

export const checkbox = (label, name, checked, value) =>
  h("label", h("input", { type: "checkbox", name, checked, value }), " ", label);

/** A group of checkboxes under one name. All are ticked unless `chosen` is given. */
export const checkboxGroup = (label, name, choices, chosen = choices) =>
  h(
    "fieldset",
    h("legend", label),
    choices.map((each) => checkbox(each, name, chosen.includes(each), each)),
  );

/** Read a number with a decimal point or comma. Returns null for an empty field; throws if it is ambiguous. */
export function parseNumber(text) {
  if (!text?.trim()) return null;
  if (/^\s*-?[1-9]\d{0,2},\d{3}\s*$/.test(text)) {
    throw new Error(`“${text}” could be ${text.replace(",", ".")} or ${text.replace(",", "")}; type one of those`);
  }
  const plain = text.trim().replace(",", ".");
  if (!/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?$/i.test(plain)) throw new Error(`“${text}” is not a number`);
  return Number(plain);
}

/**
 * Build a form. `submit` gets the values by name (null if empty) and the FormData. Its errors show in the form.
 * If the service asks for a reason and the form has no field for one, it gets one, which `submit` must pass on.
 */
export function form(content, action, submit, ...otherButtons) {
  const error = h("p.error", { role: "alert" });
  const submitButton = h("button.main", action);
  const node = h("form.stack", content, error, h(".row", submitButton, otherButtons));
  let askedReason;
  function showError(problem) {
    setContent(error, problem.message);
    if (!problem.message.includes("give a reason")) return;
    if (!node.elements.reason) {
      askedReason = reasonInput();
      error.after(askedReason);
    }
    node.elements.reason.focus();
  }
  // A reason holds only for the values that it was asked about.
  node.addEventListener("input", ({ target }) => {
    if (!askedReason?.isConnected || target.name === "reason") return;
    askedReason.remove();
    setContent(error);
  });
  node.addEventListener("submit", (event) => {
    event.preventDefault();
    const data = new FormData(node);
    const values = Object.fromEntries([...data].map(([name, value]) => [name, value || null]));
    setContent(error);
    // The message of an earlier action would read as the outcome of this one.
    clearMessage();
    async function submitOnce() {
      await submit(values, data);
      askedReason?.remove();
    }
    whileBusy(submitButton, submitOnce, showError);
  });
  return node;
}

function openDialog(spec, title, content) {
  forgetUnconfirmed();
  const close = () => node.close();
  const node = h(
    spec,
    { "aria-label": title, onclose: () => node.remove() },
    h(".stack", h("h2", title), content(close)),
  );
  document.body.append(node);
  node.showModal();
  return node;
}

const closeButton = (label, close) => h("button", { type: "button", onclick: close }, label);

/** Open a dialog with a form. It closes when `submit` succeeds. */
export const formDialog = (title, content, action, submit) =>
  openDialog("dialog", title, (close) =>
    form(content, action, (...given) => submit(...given).then(close), closeButton("Cancel", close)),
  );

/** Open a dialog that only shows something. */
export const infoDialog = (title, content, wide = false) =>
  openDialog(wide ? "dialog.wide" : "dialog", title, (close) => [content, h(".row", closeButton("Close", close))]);
