// How plant.toml differs from what is running, and applying it. This is a panel of the Sources page.

import { events, get, post } from "../api.js";
import { badge, button, h, panel, showMessage, table } from "../dom.js";
import { NO_VALUE, pluralise, timeElement } from "../format.js";
import { formDialog, infoDialog, reasonInput } from "../forms.js";
import { hasRole, state } from "../state.js";

const MAX_DIFFERENCES = 200;

const code = (text) => h("code", text);

function differenceLine(difference) {
  const { key, old } = difference;
  if (old === null) return h("p", "Add ", code(`${key} = ${difference.new}`));
  if (difference.new === null) return h("p", "Remove ", code(`${key} = ${old}`));
  return h("p", "Change ", code(key), " from ", code(old), " to ", code(difference.new));
}

const COPIES = { same: "The same as here", differs: "Differs from the one here", invalid: "Invalid" };
const INSTANCE_COLUMNS = {
  Instance: ({ name }) => name,
  Runs: (instance) => (instance.runs_applied ? "The applied file" : badge("An earlier file", "warn")),
  "Its copy": ({ copy }) => (copy === "same" ? COPIES.same : badge(COPIES[copy], "warn")),
  Problem: ({ problem }) => problem ?? NO_VALUE,
};

function describe({ differences, interrupted, effects }) {
  const hidden = differences.length - MAX_DIFFERENCES;
  return [
    differences.slice(0, MAX_DIFFERENCES).map(differenceLine),
    hidden > 0 && h("p.faint", `The audit trail will also list ${pluralise(hidden, "more difference")}.`),
    h(
      "p",
      interrupted.length
        ? `These vessels start again from their last frame, and may miss a few: ${interrupted.join(", ")}.`
        : "No running vessel has to start again.",
    ),
    effects.map(({ verdict, message }) => h({ refused: "p.error", warning: "p.notice" }[verdict] ?? "p", message)),
  ];
}

/** The dialog keeps the difference that it was opened with, and the service refuses any other. */
function confirm(changes) {
  formDialog("Apply plant.toml", [describe(changes), reasonInput(false)], "Apply", async ({ reason }) => {
    const { failures } = await post("plant/apply", { confirmation: changes.confirmation, reason });
    events.dispatchEvent(new Event("change"));
    if (!failures.length) return showMessage("plant.toml is applied.");
    infoDialog(
      "Not every instance has changed",
      failures.map((failure) => h("p.error", failure)),
    );
  });
}

function render(changes) {
  const { applied_at, applied_by, effects, instances, problem } = changes;
  const canApply = !effects.some(({ verdict }) => verdict === "refused");
  const summary = {
    applied: () => h("p", "The file is applied. That was ", timeElement(applied_at), `, by ${applied_by}.`),
    invalid: () => [
      h("p.notice", "The file is invalid, so the service goes on as it was. Correct it on the server."),
      problem.split("\n").map((line) => h("p.error", line)),
    ],
    differs: () => [
      h("p.notice", "The file differs from what is running, and is not applied yet."),
      describe(changes),
      canApply &&
        h(
          ".row",
          button("Apply…", () => confirm(changes), { main: true }),
        ),
    ],
  };
  const showInstances = instances.length > 1 || instances.some((instance) => instance.problem);
  return [summary[changes.state](), showInstances && table(INSTANCE_COLUMNS, instances)];
}

/** The panel, for an administrator. Anyone else sees only whether the file differs. */
export function plantFilePanel(page) {
  const isAdministrator = hasRole("administrator");
  const part = isAdministrator
    ? page.part(() => get("plant/changes"), render)
    : page.part(
        async () => [state.plantNotice],
        ([notice]) => (notice ? h("p.notice", `${notice}. Tell an administrator.`) : h("p", "The file is applied.")),
      );
  page.every(isAdministrator ? 3 : 1, part.reload);
  return panel("plant.toml", part);
}
