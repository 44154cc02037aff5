// One batch, live or past.

import { get, getAll, path, post } from "../api.js";
import { button, emptyNote, h, heading, panel, setContent, toggleButton, updateContent } from "../dom.js";
import { NO_VALUE } from "../format.js";
import { form, input, optionalInput, options, parseNumber } from "../forms.js";
import { oneAtATime } from "../page.js";
import { loadPlotly } from "../plot.js";
import { hasRole, state } from "../state.js";
import { addAddition } from "./batch-additions.js";
import { drawBatch, MAX_OVERLAYS } from "./batch-chart.js";
import { conditionsPanel, getNeeded } from "./batch-conditions.js";
import { headerContent } from "./batch-header.js";
import { contributionBars, estimateSummary, forecastSummary } from "./batch-sidebar.js";
import { comparisonTable, notesTable } from "./batch-tables.js";

const DEFAULT_TAG_COUNT = 2;
const EXPLAIN_AGAIN_MS = 60_000;
const REDRAW_S = 2;

export async function show(page, name) {
  loadPlotly().catch(() => {});
  const getOfBatch = (what, query, batch = name) => get(path`batches/${batch}/${what}`, query);
  let batch = await get(path`batches/${name}`);
  const view = { analyte: null, tags: null, range: undefined, target: null };
  const data = { others: [] };
  const header = h(".stack");
  const analyteTabs = h(".row");
  const tagButtons = h(".row.chips");
  const overlayButtons = h(".row.chips");
  const assays = h("div");
  const notesBox = h("div");
  const estimateBox = h(".stack");
  const forecastText = h("div");
  const contributionsBox = h("div");
  const chart = h("div", { role: "img", "aria-label": "The estimate, assays and tags over batch age" });
  const problem = h("p.error", { role: "alert" });
  let drawnAt;
  let explained;

  /** The vessel's live state, if it is running this batch. */
  function vessel() {
    const found = state.vessels.get(batch.vessel);
    return found?.batch?.id === batch.id ? found : undefined;
  }

  /** Wrap `work` so that it runs one call at a time and its error shows above the chart. */
  function reportingErrors(work) {
    return oneAtATime(async () => {
      try {
        await work();
        setContent(problem);
      } catch (error) {
        setContent(problem, error.message);
      }
    });
  }

  function changeView(changes) {
    Object.assign(view, changes);
    return refresh();
  }

  function toggleTag(tag) {
    view.tags = view.tags.includes(tag) ? view.tags.filter((each) => each !== tag) : [...view.tags, tag];
    return draw();
  }

  function removeOverlay(other) {
    data.others = data.others.filter((each) => each.name !== other);
    return draw();
  }

  function showEstimate() {
    const live = vessel()?.estimates.find((each) => each.analyte === view.analyte);
    if (view.analyte)
      updateContent(estimateBox, [live ?? data.outlook, Boolean(live)], (shown) => estimateSummary(...shown));
  }

  async function draw() {
    const { analyte, tags } = view;
    const analytes = [...new Set([...Object.keys(state.plant.analytes), ...Object.keys(data.trend.estimates)])];
    updateContent(analyteTabs, [analytes, analyte], () =>
      analytes.map((each) => toggleButton(each, each === analyte, () => changeView({ analyte: each }))),
    );
    const known = Object.keys(data.trend.tags);
    updateContent(tagButtons, [known, tags], () => {
      if (!known.length)
        return emptyNote("There is no data yet. It appears once the batch is inoculated and readings arrive.");
      const buttons = known.map((tag) => toggleButton(tag, tags.includes(tag), () => toggleTag(tag)));
      return [h("span.small.faint", "Tags"), buttons];
    });
    updateContent(
      overlayButtons,
      data.others.map((each) => each.name),
      (names) => names.map((other) => button(`${other} ✕`, () => removeOverlay(other), { name: `Remove ${other}` })),
    );
    updateContent(assays, [data.results, data.compared, analyte], () => comparisonTable(data, analyte));
    updateContent(notesBox, [data.notes, data.additions], () => notesTable(batch, data));
    showEstimate();
    if (page.signal.aborted) return;
    // Plotly adds `on` to the node when it first draws there.
    const first = !chart.on;
    await drawBatch(chart, data, {
      ...view,
      unit: data.trend.estimates[analyte]?.unit ?? state.plant.analytes[analyte] ?? "",
    });
    if (!first) return;
    page.signal.addEventListener("abort", () => Plotly.purge(chart));
    chart.on("plotly_relayout", (change) => {
      if (change["xaxis.autorange"]) zoom();
      else if ("xaxis.range[0]" in change) zoom([change["xaxis.range[0]"], change["xaxis.range[1]"]]);
    });
  }

  const explain = reportingErrors(async () => {
    explained = { analyte: view.analyte, at: Date.now() };
    const explanation = data.outlook && (await getOfBatch("explanation", { analyte: view.analyte }));
    setContent(contributionsBox, explanation ? contributionBars(explanation) : NO_VALUE);
  });

  const refresh = reportingErrors(async () => {
    const [from_h, to_h] = view.range?.map((edge) => Math.max(0, edge)) ?? [];
    drawnAt = vessel()?.time;
    const [found, trend, results, { items: compared }, { items: notes }, { items: additions }] = await Promise.all([
      get(path`batches/${name}`),
      getOfBatch("trend", { from_h, to_h }),
      getAll("assays", { batch: name }),
      getOfBatch("comparison"),
      getOfBatch("notes"),
      getOfBatch("additions"),
    ]);
    batch = found;
    updateContent(header, batch, headerContent);
    view.analyte ??=
      Object.keys(trend.estimates)[0] ?? compared[0]?.analyte ?? Object.keys(state.plant.analytes)[0] ?? "no analyte";
    const hadTags = Object.keys(data.trend?.tags ?? {}).length > 0;
    if (!view.tags?.length && !hadTags) view.tags = Object.keys(trend.tags).slice(0, DEFAULT_TAG_COUNT);
    const estimated = trend.estimates[view.analyte]?.value.some((value) => value != null);
    // The chart is drawn even if the model cannot give a forecast.
    const [forecast] = await Promise.allSettled([
      estimated ? getOfBatch("forecast", { analyte: view.analyte, target: view.target }) : null,
    ]);
    const outlook = forecast.value ?? null;
    Object.assign(data, { trend, results, compared, notes, additions, outlook, running: Boolean(vessel()) });
    forecastBox.hidden = !(outlook && data.running);
    if (outlook) setContent(forecastText, forecastSummary(outlook, view.target));
    await draw();
    if (forecast.reason) throw forecast.reason;
    if (explained?.analyte !== view.analyte || Date.now() - explained.at > EXPLAIN_AGAIN_MS) explain();
  });

  const zoom = (range) => changeView({ range });
  const lastHours = (hours) => () => {
    const end = vessel()?.batch.time_h ?? batch.duration_h ?? hours;
    zoom([Math.max(0, end - hours), end + (vessel() ? hours / 4 : 0)]);
  };
  const picker = h("select", { "aria-label": "Overlay another batch" }, options([["", "Overlay a batch…"]]));
  async function offerOtherBatches() {
    const { items } = await get("batches", { limit: 300 });
    const names = items.map((each) => each.name).filter((each) => each !== name);
    picker.append(...options(names));
  }
  // The page is still useful without this list.
  offerOtherBatches().catch(() => {});
  const overlay = async () => {
    const other = picker.value;
    if (!other) throw new Error("Choose a batch from the list first.");
    const [trend, { items: compared }] = await Promise.all([
      getOfBatch("trend", {}, other),
      getOfBatch("comparison", {}, other),
    ]);
    const earlier = data.others.filter((each) => each.name !== other);
    data.others = [...earlier, { name: other, trend, compared }].slice(-MAX_OVERLAYS);
    await draw();
  };
  const forecastBox = h(
    ".stack",
    { hidden: true },
    h("div", h("h3", "Forecast"), h(".live", forecastText)),
    form(
      optionalInput("When does it reach this value?", "target", { inputmode: "decimal" }),
      "Forecast",
      async ({ target }) => changeView({ target: parseNumber(target) }),
    ),
  );
  const note = form(
    input("Note", "text", { maxlength: 2000 }),
    "Add the note",
    (values) => post(path`batches/${name}/notes`, values).then(() => note.reset()),
    button("Enter an addition", () => addAddition(batch)),
  );

  async function loadConditions() {
    const now = await get(path`batches/${name}`);
    // An imported batch, or one whose vessel has left plant.toml, is compared with the sensors of all vessels.
    const ownVessel = state.plant.vessels.includes(now.vessel) ? now.vessel : null;
    return [now, ...(await Promise.all([getOfBatch("conditions"), getNeeded(ownVessel)]))];
  }
  const conditions = page.part(loadConditions, (loaded) => conditionsPanel(...loaded));

  setContent(header, headerContent(batch));
  page.on("change", refresh);
  page.onLive(showEstimate);
  page.every(REDRAW_S, () => drawnAt !== vessel()?.time && refresh());
  refresh();
  const zoomButtons = h(
    ".row.chips",
    button("Last 6 h", lastHours(6)),
    button("Last 48 h", lastHours(48)),
    button("Whole batch", () => zoom()),
  );
  const chartPanel = h(
    "section.panel.stack",
    h(".row", analyteTabs, h("span.grow"), zoomButtons),
    problem,
    chart,
    tagButtons,
    h(".row", picker, button("Overlay", overlay), overlayButtons),
  );
  const contributions = h("div", h("h3", "Contributions to the estimate"), contributionsBox);
  const sidebar = h("aside.panel.stack", estimateBox, forecastBox, contributions);
  return [
    header,
    h(".split", chartPanel, sidebar),
    h("section.panel", { "aria-label": "Conditions" }, conditions),
    panel("Assays beside estimates", assays),
    panel(heading("h2", "Notes and additions"), notesBox, hasRole("operator") && note),
  ];
}
