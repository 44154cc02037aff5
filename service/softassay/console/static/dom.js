// Building the page. Every string becomes a text node, so a user's markup stays text.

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
  node.append(...present(content));
  return node;
}

const present = (content) => content.flat(Infinity).filter((each) => each != null && each !== false);

/** Replace a node's content, keeping the keyboard's place and the scroll position of its tables. */
export function fill(node, ...content) {
  const controls = () => [...node.querySelectorAll("a, button, input, select")];
  const name = (each) => each.getAttribute("aria-label") ?? each.textContent;
  const focused = node.contains(document.activeElement) && document.activeElement;
  const scrolled = [...node.querySelectorAll(".scroll")].map((each) => each.scrollTop);
  node.replaceChildren(...present(content));
  node.querySelectorAll(".scroll").forEach((each, index) => scrolled[index] && (each.scrollTop = scrolled[index]));
  if (focused) controls().find((each) => name(each) === name(focused))?.focus({ preventScroll: true });
  return node;
}

/** As `fill`, but only if `data` differs from what the node shows, so that nothing moves under a pointer. */
export function refill(node, data, render) {
  const text = JSON.stringify(data);
  if (node.showing !== text) fill(node, render(data));
  node.showing = text;
}

export const empty = (...words) => h("p.empty", words);
export const badge = (word, level) => h(level ? `span.badge.${level}` : "span.badge", word);
export const quality = (word) => badge(word, { uncertain: "warn", bad: "bad" }[word]);
export const heading = (tag, title, ...actions) => h(".row", h(`${tag}.grow`, title), actions);
export const panel = (title, ...content) => h("section.panel.stack", title instanceof Node ? title : h("h2", title), content);

/** `columns` maps each heading to a function of the row. A heading that starts with # holds numbers. */
export function table(columns, rows, whenEmpty) {
  if (!rows.length) return empty(whenEmpty);
  const cell = (tag, name, content) => h(name.startsWith("#") ? `${tag}.number` : tag, content);
  const entries = Object.entries(columns);
  const head = h("tr", entries.map(([name]) => cell("th", name, name.replace("#", ""))));
  const body = rows.map((row) => h("tr", entries.map(([name, show]) => cell("td", name, [show(row)]))));
  return h(".scroll", { tabindex: 0 }, h("table", h("thead", head), h("tbody", body)));
}

let hush;
export function say(message) {
  const said = document.getElementById("said");
  said.textContent = message;
  clearTimeout(hush);
  hush = setTimeout(() => (said.textContent = ""), 6000);
}

/** `act` may be slow or fail: the button waits for it, and says why. */
export function button(label, act, { main = false, name } = {}) {
  const node = h(main ? "button.main" : "button", { type: "button", "aria-label": name }, label);
  node.addEventListener("click", () => whileBusy(node, act, (error) => say(error.message)));
  return node;
}

export async function whileBusy(node, act, failed) {
  if (node.ariaBusy === "true") return;
  node.ariaBusy = "true";
  try {
    await act();
  } catch (error) {
    failed(error);
  } finally {
    node.ariaBusy = "false";
  }
}

export const toggle = (label, on, act) => h("button", { type: "button", "aria-pressed": String(on), onclick: act }, label);
