// Leaving an assay, a stretch or a batch out of training, and undoing that.

import { getAll, path, post, postNew } from "../api.js";
import { button, h, showMessage } from "../dom.js";
import { timeElement } from "../format.js";
import { formDialog, reasonInput } from "../forms.js";
import { hasRole } from "../state.js";

/** The exclusions that stand, of one batch or of all. */
export const getExclusions = (batch) => getAll("exclusions", { batch, status: "valid" });

export const excludeBatch = ({ id, name }) =>
  formDialog(
    `Leave ${name} out of training`,
    [
      h("p", "No later training uses it, until this is undone. Its data, and the models trained on it, do not change."),
      reasonInput(),
    ],
    "Leave out",
    async ({ reason }) => {
      const { created } = await postNew("exclusions", { batch: id, reason });
      if (!created) showMessage(`${name} was already left out for this reason.`);
    },
  );

export const undoExclusion = ({ id, batch, kind, description, reason }) =>
  formDialog(
    `Undo leaving ${kind === "batch" ? batch : description} out of training`,
    [h("p", `It was left out for this reason: ${reason}`), reasonInput()],
    "Undo",
    (values) => post(path`exclusions/${id}/void`, values),
  );

/** An exclusion's reason, who gave it and when, and the button that undoes it. */
const reasonAndUndo = (exclusion, subject) => [
  h(".grow", exclusion.reason, h("span.faint", ` · ${exclusion.entered_by}, `, timeElement(exclusion.entered))),
  hasRole("engineer") &&
    button("Undo", () => undoExclusion(exclusion), { name: `Undo leaving ${subject} out: ${exclusion.reason}` }),
];

function notices(exclusions) {
  const parts = exclusions.filter((each) => each.kind !== "batch");
  return [
    exclusions
      .filter((each) => each.kind === "batch")
      .map((each) => h(".row.panel", h("strong", "Left out of training"), reasonAndUndo(each, "it"))),
    parts.length > 0 &&
      h(
        "section.panel.stack",
        { "aria-label": "Parts left out of training" },
        h("h3", "Parts left out of training"),
        parts.map((each) => h(".row", h("strong", each.description), reasonAndUndo(each, each.description))),
      ),
  ];
}

/** The part of a batch's page that says what of it is left out of training, and why. It takes no room if nothing is. */
export function exclusionNotices(page, batch) {
  const node = page.part(() => getExclusions(batch), notices);
  // Without a box of its own, an empty part leaves no gap on the page.
  node.style.display = "contents";
  node.replaceChildren();
  return node;
}
