// The review step of the Train dialog: what training would learn from, what looks wrong, and what is excluded.

import { ask } from "../api.js";
import { button, h, setContent, showMessage } from "../dom.js";
import { checkbox, infoDialog, options, select } from "../forms.js";
import { oneAtATime, Page } from "../page.js";
import { getExclusions } from "./batch-exclusions.js";
import { reviewChart } from "./review-chart.js";
import { askToExclude } from "./review-exclusion-form.js";
import { assaysTable, batchesTable, exclusionsTable, findingsTable, summary } from "./review-tables.js";

const names = (items) => items.map(({ name }) => name);
const section = (title, content) => h("section.stack", { "aria-label": title }, h("h3", title), content);
const folded = (title, ...content) => h("details", h("summary", title), h(".stack", content));

/** Give a list new choices. It keeps the one that is selected, or else takes `fallback`. */
function offer(list, choices, fallback) {
  const chosen = choices.includes(list.value) ? list.value : fallback;
  setContent(list, options(choices, chosen));
}

/** Open the review of a training order, and return its dialog. */
export function reviewData(order) {
  const status = h("p", { role: "status" });
  const [findings, excluded, ownAssays, residuals, batches] = Array.from({ length: 5 }, () => h(".stack"));
  const fields = [select("Batch in front", "batch", []), select("Analyte or tag", "variable", [])];
  const [batchList, variableList] = fields.map((field) => field.querySelector("select"));
  const zoom = checkbox("Drag to zoom", "zoom", false);
  const chart = reviewChart(clicked, dragged);
  let review;
  // The exclusions that the review was made with.
  let reviewedWith;

  const findBatch = (name) => review.batches.find((batch) => batch.name === name);
  const shownTag = () => review.inputs.find(({ name }) => name === variableList.value)?.name;
  const actions = {
    exclude: (batch, proposal) => askToExclude(review, findBatch(batch), { ...proposal, complete: true }),
    show(batch, name) {
      if (batch) batchList.value = batch;
      if (name) variableList.value = name;
      showChosen();
      batchList.focus({ preventScroll: true });
      chart.node.scrollIntoView({ block: "nearest" });
    },
  };

  function clicked({ batch, assay }) {
    if (batch.name !== batchList.value) actions.show(batch.name);
    else if (!assay) actions.exclude(batch.name, { kind: "batch", tag: shownTag() });
    else if (assay.left_out) showMessage(`This assay is left out already (${assay.left_out}).`);
    else actions.exclude(batch.name, { kind: "assay", assay });
  }

  /** A drag past an end of the batch leaves that end open. */
  function dragged(first, last) {
    const { name, end_h } = findBatch(batchList.value);
    const stretch = { from_h: first > 0 ? first : null, to_h: last < end_h ? last : null };
    actions.exclude(name, { kind: shownTag() ? "tag" : "time", tag: shownTag(), ...stretch });
  }

  const excludeByKeyboard = () =>
    askToExclude(review, findBatch(batchList.value), { kind: shownTag() ? "tag" : "assay", tag: shownTag() });

  function showChosen() {
    const batch = findBatch(batchList.value);
    const variable = [...review.analytes, ...review.inputs].find(({ name }) => name === variableList.value);
    setContent(ownAssays, assaysTable(review, batch.assays, actions));
    chart.draw(review, batch, variable, zoom.querySelector("input").checked).catch(showProblem);
  }

  const controls = h(".row", { style: "align-items: end", onchange: showChosen }, fields, zoom);
  controls.append(button("Exclude…", excludeByKeyboard));
  const help =
    "Click a curve to bring its batch to the front. There, click an assay or the curve, or drag over a stretch, " +
    "to exclude it.";
  const overview = h(".stack", { hidden: true }, findings, controls, chart.node, h("p.small.faint", help));
  const tables = h(
    ".stack",
    { hidden: true },
    folded("Assays of the batch in front", ownAssays),
    folded(
      "Worst residuals",
      h("p.small", "Each estimate is from a quick model that has not seen the batch."),
      residuals,
    ),
    folded("All batches", batches),
  );

  function showReview() {
    const first = review.findings.find(({ batch }) => batch);
    offer(batchList, names(review.batches), first?.batch);
    offer(variableList, names([...review.analytes, ...review.inputs]), first?.tags[0] ?? first?.analytes[0]);
    setContent(status, summary(review));
    setContent(findings, review.findings.length > 0 && section("Findings", findingsTable(review, actions)));
    setContent(residuals, assaysTable(review, review.worst_residuals, actions));
    setContent(batches, batchesTable(review));
    overview.hidden = tables.hidden = false;
    showChosen();
  }

  function showProblem(error) {
    reviewedWith = undefined;
    overview.hidden = tables.hidden = true;
    setContent(status, h("span.error", error.message), " ", button("Try again", refresh));
  }

  /** Review again if the exclusions have changed. They are listed first, so that they can be undone if it fails. */
  async function followExclusions() {
    const exclusions = await getExclusions();
    if (JSON.stringify(exclusions) === reviewedWith) return;
    reviewedWith = JSON.stringify(exclusions);
    setContent(excluded, exclusionsTable(exclusions));
    setContent(status, "Reviewing the batches…");
    review = await ask("trainings/review", order);
    if (dialog.open) showReview();
  }
  const refresh = oneAtATime(() => followExclusions().catch(showProblem));

  const content = [status, overview, section("Exclusions", excluded), tables];
  const dialog = infoDialog(`Review the data for ${order.name}`, content, true);
  const lifetime = new Page();
  lifetime.on("change", refresh);
  dialog.addEventListener("close", () => {
    lifetime.leave();
    window.Plotly?.purge(chart.node);
  });
  refresh();
  return dialog;
}
