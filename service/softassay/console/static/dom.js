// Building the page. Every string becomes a text node, so a user's markup stays text.

/** Create an element from "tag.class.class" (the tag defaults to div), optional attributes, and its children. */
export function h(spec, ...content) {
  const [tag, ...classes] = spec.split(".");
  const svg = ["svg", "polyline", "polygon"].includes(tag);
  const node = svg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag || "div");
  node.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") node.style.cssText = value;
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...flattenContent(content));
  return node;
}

const flattenContent = (content) => content.flat(Infinity).filter((each) => each != null && each !== false);

/** Replace a node's content, keeping the keyboard focus and the scroll position of its tables. */
export function setContent(node, ...content) {
  const controls = () => [...node.querySelectorAll("a, button, input, select")];
  const name = (each) => each.getAttribute("aria-label") ?? each.textContent;
  const focused = node.contains(document.activeElement) && document.activeElement;
  const before = [...node.querySelectorAll(".scroll")].map(({ className, scrollTop }) => ({ className, scrollTop }));
  node.replaceChildren(...flattenContent(content));
  for (const [index, box] of node.querySelectorAll(".scroll").entries()) {
    if (before[index]?.scrollTop) Object.assign(box, before[index]);
  }
  if (focused) {
    const replacement = controls().find((each) => name(each) === name(focused));
    replacement?.focus({ preventScroll: true });
  }
  return node;
}

/** Render `data` into a node, but only if it has changed, so that nothing moves under the pointer. */
export function updateContent(node, data, render) {
  const text = JSON.stringify(data);
  if (node.renderedData !== text) setContent(node, render(data));
  node.renderedData = text;
}

export const emptyNote = (...words) => h("p.empty", words);
export const badge = (word, level) => h(level ? `span.badge.${level}` : "span.badge", word);
export const qualityBadge = (word) => badge(word, { uncertain: "warn", bad: "bad" }[word]);
export const heading = (tag, title, ...actions) => h(".row", h(`${tag}.grow`, title), actions);
export const panel = (title, ...content) =>
  h("section.panel.stack", title instanceof Node ? title : h("h2", title), content);

/** A cell with more characters than this is prose, and keeps a width at which it can be read. */
const PROSE_LENGTH = 36;

/** Show each row of a table as a block of labelled values if its columns do not fit side by side. */
function fitTable(box) {
  const { scrollTop } = box;
  box.classList.remove("stacked");
  box.classList.toggle("stacked", box.scrollWidth > box.clientWidth);
  box.scrollTop = scrollTop;
}

const fitTables = () => document.querySelectorAll(".scroll").forEach(fitTable);
addEventListener("resize", fitTables);
// A table in a closed details element has no width until that is opened.
addEventListener("toggle", fitTables, { capture: true });

/** Build a table. `columns` maps each heading to a function of the row; a heading with a leading # marks numbers. */
export function table(columns, rows, whenEmpty) {
  if (!rows.length) return emptyNote(whenEmpty);
  const entries = Object.entries(columns).map(([name, show]) => ({
    label: name.replace("#", ""),
    classes: name.startsWith("#") ? ".number" : "",
    show,
  }));
  function cell({ label, classes, show }, row) {
    const node = h(`td${classes}`, { "data-label": label || null }, [show(row)]);
    node.classList.toggle("prose", Boolean(label) && node.textContent.length > PROSE_LENGTH);
    return node;
  }
  const head = h(
    "tr",
    entries.map(({ label, classes }) => h(`th${classes}`, label)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      entries.map((column) => cell(column, row)),
    ),
  );
  const box = h(".scroll", { tabindex: 0 }, h("table", h("thead", head), h("tbody", body)));
  requestAnimationFrame(() => fitTable(box));
  return box;
}

const MESSAGE_MS = 6000;
let messageTimer;

/** Show a message at the foot of the window for a few seconds. */
export function showMessage(message) {
  document.getElementById("message").textContent = message;
  clearTimeout(messageTimer);
  messageTimer = setTimeout(clearMessage, MESSAGE_MS);
}

export const clearMessage = () => document.getElementById("message").replaceChildren();

/** A button that is busy while `action` runs and shows its error, if any. `name` is its accessible name. */
export function button(label, action, { main = false, name } = {}) {
  const node = h(main ? "button.main" : "button", { type: "button", "aria-label": name }, label);
  node.addEventListener("click", () => whileBusy(node, action, (error) => showMessage(error.message)));
  return node;
}

/** Mark a button as busy while `action` runs. Further clicks are ignored until it has finished. */
export async function whileBusy(node, action, onError) {
  if (node.ariaBusy === "true") return;
  node.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    onError(error);
  } finally {
    node.ariaBusy = "false";
  }
}

/** A button that shows whether it is pressed. */
export const toggleButton = (label, pressed, action) =>
  h("button", { type: "button", "aria-pressed": String(pressed), onclick: action }, label);
