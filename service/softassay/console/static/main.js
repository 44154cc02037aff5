// The frame around the pages: signing in, navigation, and whether what is shown is live.

import { events, get, send } from "./api.js";
import { badge, button, empty, fill, h, refill } from "./dom.js";
import { clock } from "./format.js";
import { Page } from "./page.js";
import { changePassword, entrance, LINKS } from "./pages/entrance.js";
import { asking, listen, may, state, stopListening } from "./state.js";

const MENU = { plant: "Plant", batches: "Batches", lab: "Lab", models: "Models", sources: "Sources", audit: "Audit", people: "People", alarms: "Alarms" };
const [bar, main, warning] = ["bar", "page", "warning"].map((id) => document.getElementById(id));
const [alarmCount, link] = [h("span.count.live"), h("span.small")];
let page;

function showBar(current) {
  const entries = Object.entries(MENU).filter(([name]) => name !== "people" || may("administrator"));
  const item = ([name, title]) => h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, title, name === "alarms" && alarmCount);
  const signOut = () => send("DELETE", "session").then(forget);
  const me = button([state.me.name, h("span.role", `\u00a0(${state.me.role})`)], changePassword);
  me.title = "Change your password";
  fill(bar, h("strong", "softassay"), h("nav", entries.map(item)), link, h("a", { href: "docs" }, "API"), h("span", me, button("Sign out", signOut)));
}

events.addEventListener("live", () => {
  const { lost, heard, problems, alarms } = state;
  document.body.classList.toggle("stale", lost);
  refill(link, lost, () => (lost ? badge("Not live", "bad") : `● Live · ${state.plant.timezone}`));
  const open = alarms.filter((alarm) => alarm.state !== "shelved");
  refill(alarmCount, [open.length, open.some(asking)], ([count, unseen]) => count > 0 && badge(count, unseen ? "bad" : "seen"));
  const cut = `Not live: no connection to the service${heard ? ` since ${clock(heard)}` : ""}. Trying again by itself.`;
  refill(warning, lost ? cut : problems.join(". "), (text) => text || null);
});

function forget() {
  stopListening();
  Object.assign(state, { me: {}, heard: null, lost: false });
  document.body.classList.remove("stale");
  refill(warning, "", () => null);
  route();
}

async function content(own, name, argument) {
  if (LINKS.includes(name) || !(state.me.name || (state.me = await get("session")).name)) {
    fill(bar);
    return entrance(name, argument, (me) => {
      state.me = me;
      if (LINKS.includes(name)) history.replaceState(null, "", "#/plant");
      route();
    });
  }
  if (name === "sign-in") return location.replace(argument === "docs" ? "docs" : "#/plant");
  if (!state.heard) {
    state.plant = await get("plant");
    listen();
  }
  showBar(name === "batch" ? "batches" : name);
  if (!Object.hasOwn(MENU, name) && name !== "batch") return empty("There is no such page. Choose one from the menu.");
  document.title = `${argument ?? MENU[name]} · softassay`;
  return (await import(`./pages/${name}.js`)).show(own, argument);
}

async function route() {
  page?.leave();
  const own = (page = new Page());
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  fill(main, empty("Loading…"));
  let shown;
  try {
    const [, name, argument] = location.hash.split("/").map(decodeURIComponent);
    shown = await content(own, name || "plant", argument);
  } catch (error) {
    shown = h(".row", h("p.error", { role: "alert" }, error.message), button("Try again", () => location.reload()));
  }
  if (own.signal.aborted) return;
  fill(main, shown);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

events.addEventListener("stranger", () => state.me.name && forget());
addEventListener("hashchange", route);
route();
