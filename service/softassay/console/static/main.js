// The frame around the pages: signing in, navigation, and whether what is shown is live.

import { events, get, send } from "./api.js";
import { badge, button, emptyNote, h, setContent, updateContent } from "./dom.js";
import { formatClock } from "./format.js";
import { Page } from "./page.js";
import { changePassword, LINK_KINDS, signInPage } from "./pages/sign-in.js";
import { closeStream, hasRole, isUnacknowledged, openStream, state } from "./state.js";

const MENU = {
  plant: "Plant",
  batches: "Batches",
  lab: "Lab",
  models: "Models",
  sources: "Sources",
  audit: "Audit",
  people: "People",
  alarms: "Alarms",
};
const [bar, main, warning] = ["bar", "page", "warning"].map((id) => document.getElementById(id));
const plantNotice = h("span.small");
const alarmCount = h("span.count.live");
const connectionStatus = h("span.small");
let page;

function showMenuBar(current) {
  const entries = Object.entries(MENU).filter(([name]) => name !== "people" || hasRole("administrator"));
  const item = ([name, title]) =>
    h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, title, name === "alarms" && alarmCount);
  const signOut = () => send("DELETE", "session").then(showSignedOut);
  const me = button([state.me.name, h("span.role", `\u00a0(${state.me.role})`)], changePassword);
  me.title = "Change your password";
  setContent(
    bar,
    h("strong", "softassay"),
    h("nav", entries.map(item)),
    plantNotice,
    connectionStatus,
    h("a", { href: "docs" }, "API"),
    h("span", me, button("Sign out", signOut)),
  );
}

events.addEventListener("live", () => {
  const { disconnected, lastMessageAt, problems, alarms } = state;
  document.body.classList.toggle("stale", disconnected);
  updateContent(connectionStatus, [disconnected, state.plant.timezone], () =>
    disconnected ? badge("Not live", "bad") : `● Live · ${state.plant.timezone}`,
  );
  // An edited plant.toml is a notice to those who look after the plant, and nothing for an operator to act on.
  updateContent(plantNotice, hasRole("engineer") && state.plantNotice, (notice) =>
    notice ? h("a", { href: "#/sources", title: notice }, badge("plant.toml is not applied", "warn")) : null,
  );
  const open = alarms.filter((alarm) => alarm.state !== "shelved");
  updateContent(
    alarmCount,
    [open.length, open.some(isUnacknowledged)],
    ([count, unacknowledged]) => count > 0 && badge(count, unacknowledged ? "bad" : "acknowledged"),
  );
  const since = lastMessageAt ? ` since ${formatClock(lastMessageAt)}` : "";
  const lostMessage = `Not live: no connection to the service${since}. The console keeps trying to reconnect.`;
  updateContent(warning, disconnected ? lostMessage : problems.join(". "), (text) => text || null);
});

function showSignedOut() {
  closeStream();
  Object.assign(state, { me: {}, lastMessageAt: null, disconnected: false });
  document.body.classList.remove("stale");
  updateContent(warning, "", () => null);
  route();
}

/** The content of the page that the address names, or the sign-in form if nobody is signed in. */
async function pageContent(thisPage, name, argument) {
  const isLink = LINK_KINDS.includes(name);
  if (!isLink && !state.me.name) state.me = await get("session");
  if (isLink || !state.me.name) {
    setContent(bar);
    return signInPage(name, argument, (me) => {
      Object.assign(state, { me, lastMessageAt: null });
      if (isLink) history.replaceState(null, "", "#/plant");
      route();
    });
  }
  if (name === "sign-in") return location.replace(argument === "docs" ? "docs" : "#/plant");
  if (!state.lastMessageAt) {
    state.plant = await get("plant");
    openStream();
  }
  showMenuBar(name === "batch" ? "batches" : name);
  if (!Object.hasOwn(MENU, name) && name !== "batch")
    return emptyNote("There is no such page. Choose one from the menu.");
  document.title = `${argument ?? MENU[name]} · softassay`;
  const { show } = await import(`./pages/${name}.js`);
  return thisPage.signal.aborted ? null : show(thisPage, argument);
}

async function route() {
  page?.leave();
  const thisPage = new Page();
  page = thisPage;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  setContent(main, emptyNote("Loading…"));
  let shown;
  try {
    const [, name, argument] = location.hash.split("/").map(decodeURIComponent);
    shown = await pageContent(thisPage, name || "plant", argument);
  } catch (error) {
    shown = h(
      ".row",
      h("p.error", { role: "alert" }, error.message),
      button("Try again", () => location.reload()),
    );
  }
  if (thisPage.signal.aborted) return;
  setContent(main, shown);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

events.addEventListener("signed-out", () => state.me.name && showSignedOut());
events.addEventListener("reconfigured", () => {
  // Another tab may have signed in as someone else, and a stream stays that of the user who opened it.
  openStream();
  route();
});
addEventListener("hashchange", route);
route();
