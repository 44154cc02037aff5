// A lab result's status and the decisions about it, wherever results are listed.

import { get, path, post, postNew } from "../api.js";
import { badge, button, h, showMessage } from "../dom.js";
import { formatAge, formatAmount, formatAssay, formatInterval, historyLink, scaleOf } from "../format.js";
import { formDialog, input, parseNumber, reasonInput } from "../forms.js";
import { hasRole, state } from "../state.js";

const isWithdrawn = (assay) => ["replaced", "void"].includes(assay.status);

/** Read a typed result such as "1.25", "1,25" or "<0.1". */
export function parseResult(text) {
  const [, bound, digits] = text.match(/^\s*([<>])?(.*)$/);
  const value = parseNumber(digits);
  if (value == null) throw new Error("Type the result as a number, such as 1.25 or <0.1.");
  return { bound, value };
}

// An estimate is never changed once it is stored, so each is fetched once.
const estimates = new Map();
const estimateKey = ({ id, time }) => `${id} ${time}`;

/** Give each held result the `estimate` that the live sensor had at its sampling time, if it had one. */
export async function withEstimates(assays) {
  const unknown = assays.filter((each) => each.held && !estimates.has(estimateKey(each)));
  for (const batch of new Set(unknown.map((each) => each.batch))) {
    const { items } = await get(path`batches/${batch}/comparison`);
    for (const assay of unknown.filter((each) => each.batch === batch)) {
      const pair = items.find((each) => each.assay_id === assay.id && each.live && each.estimate != null);
      estimates.set(estimateKey(assay), pair);
    }
  }
  return assays.map((each) => ({ ...each, estimate: estimates.get(estimateKey(each)) }));
}

function doubt({ estimate }) {
  if (!estimate) return "far from the estimate";
  const value = formatAmount(estimate.estimate, estimate.unit, scaleOf(estimate));
  return `far from the estimate of ${value} (${formatInterval(estimate)})`;
}

/** Say what became of a typed result. */
export async function announceResult({ created, answer }) {
  const where = `${answer.batch} at ${formatAge(answer.time_h)}`;
  const whose = answer.sample ? `sample ${answer.sample}, ${where}` : where;
  const what = `${answer.analyte} ${formatAssay(answer)} for ${whose}`;
  const stored = created ? `Stored ${what}.` : `Nothing has changed: ${what} is already stored.`;
  if (!answer.held) return showMessage(stored);
  // The result is stored even if its estimate cannot be fetched.
  const [assay] = await withEstimates([answer]).catch(() => [answer]);
  showMessage(`${stored} It is held and not used, as it is ${doubt(assay)}. Accept, correct or void it.`);
}

export const resultValue = (assay) => (isWithdrawn(assay) ? h("s", formatAssay(assay)) : formatAssay(assay));

function statusWords(assay) {
  if (assay.held) return [badge("held", "warn"), " ", doubt(assay)];
  if (assay.status === "undecided")
    return [badge("undecided", "warn"), ` replicates differ: ${assay.replicates.map(([value]) => value).join(", ")}`];
  const reason = assay.status === "void" ? assay.void_reason : (assay.void_reason ?? assay.reason);
  return [assay.accepted && assay.status === "valid" ? "accepted" : assay.status, reason && ` (${reason})`];
}

// On a narrow screen the table scrolls, and a reason must not be squeezed to one word a line.
export const resultStatus = (assay) => h("div", { style: "min-width: 12rem" }, statusWords(assay));

function valueDialog(assay, title, action, explanation) {
  const unit = state.plant.analytes[assay.analyte];
  const isVoid = assay.status === "void";
  const value = isVoid && assay.unit === unit ? `${assay.bound ?? ""}${assay.value}` : null;
  formDialog(
    title,
    [
      h("p", explanation),
      input(`${isVoid ? "Result" : "Corrected result"} (${unit})`, "value", { value }),
      reasonInput(assay.status !== "undecided"),
    ],
    action,
    async (values) => {
      const body = { ...parseResult(values.value), reason: values.reason };
      await announceResult(await postNew(path`assays/${assay.id}/correct`, body));
    },
  );
}

/** The buttons that accept, correct and void a result, or enter a voided one again. */
function decisionButtons(assay, what) {
  if (!hasRole("analyst") || assay.status === "replaced") return null;
  const action = (label, run) => button(label, run, { name: `${label} ${what}` });
  // An analyte that plant.toml no longer has takes no new results.
  const takesResults = Object.hasOwn(state.plant.analytes, assay.analyte);
  if (assay.status === "void") {
    const explanation = `${formatAssay(assay)} was voided. The void stays on record.`;
    return takesResults && action("Enter again", () => valueDialog(assay, `Enter ${what} again`, "Enter", explanation));
  }
  const undoAcceptance = assay.accepted ? " Enter the same value to take back its acceptance." : "";
  const explanation = `The stored result is ${formatAssay(assay)}. It stays on record.${undoAcceptance}`;
  const voidAssay = () =>
    formDialog(`Void ${what}`, reasonInput(), "Void", (values) => post(path`assays/${assay.id}/void`, values));
  return [
    assay.held && action("Accept", () => post(path`assays/${assay.id}/accept`)),
    takesResults && action("Correct", () => valueDialog(assay, `Correct ${what}`, "Correct", explanation)),
    action("Void", voidAssay),
  ];
}

export function resultActions(assay) {
  const what = `${assay.analyte} of ${assay.batch} at ${formatAge(assay.time_h)}`;
  return h(".row", decisionButtons(assay, what), historyLink("result", assay.id, what));
}
