// One batch, live or past.

import { get, getAll, path, post } from "../api.js";
import { button, emptyNote, h, heading, panel, setContent, toggleButton, updateContent } from "../dom.js";
import { NO_VALUE } from "../format.js";
import { form, input, optionalInput, parseNumber } from "../forms.js";
import { oneAtATime } from "../page.js";
import { loadPlotly } from "../plot.js";
import { hasRole, state } from "../state.js";
import { addAddition } from "./batch-additions.js";
import { batchAlarms } from "./batch-alarms.js";
import { backtestControl } from "./batch-backtest.js";
import { drawBatch } from "./batch-chart.js";
import { conditionsPanel, getNeeded } from "./batch-conditions.js";
import { exclusionNotices } from "./batch-exclusions.js";
import { headerContent } from "./batch-header.js";
import { overlayControl } from "./batch-overlays.js";
import { isRate, lastRate } from "./batch-rates.js";
import { canForecast, contributionBars, estimateSummary, forecastSummary, lastReadingBox } from "./batch-sidebar.js";
import { spectraPanel } from "./batch-spectra.js";
import { comparisonTable, notesTable } from "./batch-tables.js";
import { zoomControl } from "./batch-zoom.js";

const DEFAULT_TAG_COUNT = 2;
const EXPLAIN_AGAIN_MS = 60_000;
const REDRAW_S = 2;

export async function show(page, name) {
  loadPlotly().catch(() => {});
  let batch = await get(path`batches/${name}`);
  // The id stays when the batch is renamed or discarded while its page is open.
  const route = path`batches/${batch.id}`;
  const getOfBatch = (what, query) => get(`${route}/${what}`, query);
  const view = { analyte: null, tags: null, targets: new Map() };
  const data = {};
  const zoom = zoomControl(() => refresh());
  const overlays = overlayControl(page, batch, () => refresh());
  const backtest = backtestControl(page, batch.id, () => data.trend && draw());
  const header = h(".stack");
  const analyteTabs = h(".row");
  const tagButtons = h(".row.chips");
  const formulaNotes = h("div");
  const assays = h("div");
  const notesBox = h("div");
  const estimateBox = h(".stack");
  const forecastText = h("div");
  const contributionsBox = h("div");
  const chart = h("div", { role: "img", "aria-label": "The estimate, assays and tags over batch age" });
  const problem = h("p.error", { role: "alert" });
  let drawnAt;
  let explained;
  let isListening = false;

  /** The vessel's live state, if it is running this batch. */
  function vessel() {
    const found = state.vessels.get(batch.vessel);
    return found?.batch?.id === batch.id ? found : undefined;
  }

  /** Keep the address and the title on this batch when its name has changed. */
  function showName(newName) {
    if (page.signal.aborted) return;
    history.replaceState(null, "", path`#/batch/${newName}`);
    document.title = `${newName} · softassay`;
  }

  /** Changes with each new frame, and when the source falls silent or comes back. */
  const progress = () => `${vessel()?.time} ${vessel()?.problem}`;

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

  function chooseAnalyte(analyte) {
    view.analyte = analyte;
    targetForm.elements.target.value = view.targets.get(analyte)?.typed ?? "";
    return refresh();
  }

  function toggleTag(tag) {
    view.tags = view.tags.includes(tag) ? view.tags.filter((each) => each !== tag) : [...view.tags, tag];
    return draw();
  }

  function showEstimate() {
    const live = vessel()?.estimates.find((each) => each.analyte === data.analyte);
    const estimate = live ?? data.outlook ?? lastRate(data.trend, data.analyte);
    if (data.analyte) updateContent(estimateBox, [estimate, Boolean(live)], (shown) => estimateSummary(...shown));
  }

  async function draw() {
    const { analyte, range } = data;
    const { tags } = view;
    const analytes = [...new Set([...Object.keys(state.plant.analytes), ...Object.keys(data.trend.estimates)])];
    updateContent(analyteTabs, [analytes, analyte], () =>
      analytes.map((each) => toggleButton(each, each === analyte, () => chooseAnalyte(each))),
    );
    const known = Object.keys(data.trend.tags);
    updateContent(tagButtons, [known, tags, data.trend.time_h.length > 0], () => {
      // A batch whose only source is a probe has frames and no tags.
      if (!known.length && !data.trend.time_h.length)
        return emptyNote("There is no data yet. It appears once the batch is inoculated and readings arrive.");
      const buttons = known.map((tag) => toggleButton(tag, tags.includes(tag), () => toggleTag(tag)));
      return known.length > 0 && [h("span.small.faint", "Tags"), buttons];
    });
    const calculated = Object.entries(data.trend.formulas).filter(([tag]) => tags.includes(tag));
    updateContent(formulaNotes, calculated, () =>
      calculated.map(([tag, { formula, problem }]) =>
        h(
          "p.small.faint",
          `${tag} = ${formula}`,
          problem && `. It has no value at the last frame, because ${problem}.`,
        ),
      ),
    );
    updateContent(assays, [data.results, data.compared, analyte], () => comparisonTable(data, analyte));
    updateContent(notesBox, [data.notes, data.additions, batch.discarded], () => notesTable(batch, data));
    showEstimate();
    for (const node of [contributions, assaysPanel]) node.hidden = isRate(data.trend, analyte);
    backtest.runButton.hidden = batch.duration_h == null;
    data.computed = backtest.show(analyte);
    if (page.signal.aborted) return;
    await drawBatch(chart, data, {
      analyte,
      range,
      tags: tags.filter((tag) => known.includes(tag)),
      unit: data.trend.estimates[analyte]?.unit ?? state.plant.analytes[analyte] ?? "",
    });
    if (isListening) return;
    isListening = true;
    page.signal.addEventListener("abort", () => Plotly.purge(chart));
    zoom.listenTo(chart);
  }

  const explain = reportingErrors(async () => {
    explained = { analyte: data.analyte, sensor: data.outlook?.sensor, at: Date.now() };
    const explanation = data.outlook && (await getOfBatch("explanation", { analyte: data.analyte }));
    setContent(contributionsBox, explanation ? contributionBars(explanation) : NO_VALUE);
  });

  const refresh = reportingErrors(async () => {
    const range = zoom.range(vessel()?.batch.time_h ?? batch.duration_h, Boolean(vessel()));
    const [from_h, to_h] = range?.map((edge) => Math.max(0, edge)) ?? [];
    drawnAt = progress();
    const [found, trend, results, { items: compared }, notes, additions, others] = await Promise.all([
      get(route),
      getOfBatch("trend", { from_h, to_h }),
      getAll("assays", { batch: batch.id }),
      getOfBatch("comparison"),
      getAll(`${route}/notes`),
      getAll(`${route}/additions`),
      // The last hours of a running batch move on, so an overlay needs its later ages too.
      overlays.load(zoom.choice(), { from_h, to_h: zoom.choice().lastH ? undefined : to_h }),
    ]);
    if (found.name !== batch.name) showName(found.name);
    batch = found;
    updateContent(header, batch, showHeader);
    additionButton.hidden = Boolean(batch.discarded);
    view.analyte ??=
      Object.keys(trend.estimates)[0] ?? compared[0]?.analyte ?? Object.keys(state.plant.analytes)[0] ?? "no analyte";
    const hadTags = Object.keys(data.trend?.tags ?? {}).length > 0;
    if (!view.tags?.length && !hadTags) view.tags = Object.keys(trend.tags).slice(0, DEFAULT_TAG_COUNT);
    const { analyte } = view;
    const target = view.targets.get(analyte)?.value;
    const estimated = !isRate(trend, analyte) && trend.estimates[analyte]?.value.some((value) => value != null);
    // The chart is drawn even if the model cannot give a forecast.
    const [forecast] = await Promise.allSettled([estimated ? getOfBatch("forecast", { analyte, target }) : null]);
    const outlook = forecast.value ?? null;
    Object.assign(data, { analyte, range, trend, results, compared, notes, additions, others, outlook });
    data.running = Boolean(vessel());
    forecastBox.hidden = !(outlook && data.running);
    targetForm.hidden = Boolean(outlook) && !canForecast(outlook);
    if (outlook) setContent(forecastText, forecastSummary(outlook, target));
    await draw();
    if (forecast.reason) throw forecast.reason;
    const isExplained = explained?.analyte === analyte && explained.sensor === outlook?.sensor;
    if (!isExplained || Date.now() - explained.at > EXPLAIN_AGAIN_MS) explain();
  });

  const targetForm = form(
    optionalInput("When does it reach this value?", "target", { inputmode: "decimal" }),
    "Forecast",
    async ({ target }) => {
      view.targets.set(view.analyte, { typed: target, value: parseNumber(target) });
      await refresh();
    },
  );
  const forecastBox = h(
    ".stack",
    { hidden: true },
    h("div", h("h3", "Forecast"), h(".live", forecastText)),
    targetForm,
  );
  const additionButton = button("Enter an addition", () => addAddition(batch));
  const note = form(
    input("Note", "text", { maxlength: 2000 }),
    "Add the note",
    (values) => post(`${route}/notes`, values).then(() => note.reset()),
    additionButton,
  );

  async function loadConditions() {
    const now = await get(route);
    // An imported batch, or one whose vessel has left plant.toml, is compared with the sensors of all vessels.
    const ownVessel = state.plant.vessels.includes(now.vessel) ? now.vessel : null;
    return [now, ...(await Promise.all([getOfBatch("conditions"), getNeeded(ownVessel)]))];
  }
  const conditions = page.part(loadConditions, (loaded) => conditionsPanel(...loaded));

  const spectra = spectraPanel(page, route, vessel);
  const showHeader = () => headerContent(batch, spectra.probes);

  setContent(header, showHeader());
  page.on("change", refresh);
  page.onLive(showEstimate);
  page.every(REDRAW_S, () => drawnAt !== progress() && refresh());
  refresh();
  const chartPanel = h(
    "section.panel.stack",
    h(".row", analyteTabs, h("span.grow"), zoom.node),
    problem,
    chart,
    tagButtons,
    formulaNotes,
    h(".row", overlays.node, h("span.grow"), backtest.runButton),
  );
  const assaysPanel = panel("Assays beside estimates", assays);
  const contributions = h("div", h("h3", "Contributions to the estimate"), contributionsBox);
  const sidebar = h("aside.panel.stack", lastReadingBox(page, vessel), estimateBox, forecastBox, contributions);
  return [
    header,
    exclusionNotices(page, batch.id),
    h(".split", chartPanel, sidebar),
    spectra,
    backtest.panel,
    batchAlarms(page, () => batch),
    h("section.panel", { "aria-label": "Conditions" }, conditions),
    assaysPanel,
    panel(heading("h2", "Notes and additions"), notesBox, hasRole("operator") && note),
  ];
}
