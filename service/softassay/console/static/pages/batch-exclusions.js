// Leaving a batch out of training, and undoing that.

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

const undoExclusion = ({ id, batch, reason }) =>
  formDialog(
    `Undo leaving ${batch} out of training`,
    [h("p", `It was left out for this reason: ${reason}`), reasonInput()],
    "Undo",
    (values) => post(path`exclusions/${id}/void`, values),
  );

const notice = (exclusion) =>
  h(
    ".row.panel",
    h("strong", "Left out of training"),
    h(".grow", exclusion.reason, h("span.faint", ` · ${exclusion.entered_by}, `, timeElement(exclusion.entered))),
    hasRole("engineer") &&
      button("Undo", () => undoExclusion(exclusion), { name: `Undo leaving it out: ${exclusion.reason}` }),
  );

/** The part of a batch's page that says why it is left out of training. It takes no room if it is not. */
export function exclusionNotices(page, batch) {
  const node = page.part(
    () => getExclusions(batch),
    (exclusions) => exclusions.map(notice),
  );
  // Without a box of its own, an empty part leaves no gap on the page.
  node.style.display = "contents";
  node.replaceChildren();
  return node;
}
