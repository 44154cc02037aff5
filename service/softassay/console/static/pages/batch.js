// One batch, live or past.

import { address, get, path, post } from "../api.js";
import { badge, button, empty, fill, h, heading, panel, quality, refill, table, toggle } from "../dom.js";
import { age, amount, interval, NOTHING, result, scaleOf, signed, when } from "../format.js";
import { form, input, number, optional, options, tell } from "../forms.js";
import { serial } from "../page.js";
import { loadPlotly } from "../plot.js";
import { may, state } from "../state.js";
import { drawBatch, MOST_OVERLAID } from "./batch-chart.js";
import { addAddition, correctBatch, endBatch, voidAddition } from "./batch-forms.js";
import * as side from "./batch-side.js";

const TAGS_AT_FIRST = 2;
const REDRAW_S = 2;

function exportBatch(name) {
  const file = (part, format) => h("a.button", { href: address(path`batches/${name}/${part}`, { format }), download: `${name} ${part}.${format}` }, format.toUpperCase());
  const parts = [["estimates", "Estimates"], ["comparison", "Assays beside estimates"], ["frames", "Tags"]];
  tell(`Export ${name}`, parts.map(([part, title]) => h(".row", h("span.grow", title), file(part, "csv"), file(part, "xlsx"))));
}

function title(batch) {
  const open = !batch.end && batch.duration_h == null;
  const facts = [
    batch.vessel ?? "Imported", batch.recipe && ` · ${batch.recipe}`, batch.start && [" · inoculated ", when(batch.start)],
    batch.end && [" · ended ", when(batch.end)], batch.duration_h != null && ` · ${age(batch.duration_h)}`,
  ];
  return h(".row", h("h1", batch.name), h("span.faint.grow", facts, " ", !batch.start_known && badge("The start is a guess: correct it", "warn")),
    may("operator") && [button(open && !batch.start ? "Enter the start" : "Correct", () => correctBatch(batch)), open && button("End the batch", () => endBatch(batch))],
    button("Export", () => exportBatch(batch.name)));
}

function comparison(compared, analyte) {
  const own = compared.filter((each) => each.analyte === analyte);
  const rows = [...new Set(own.map((each) => each.assay_id))].reverse()
    .map((id) => own.find((each) => each.assay_id === id && each.live) ?? { ...own.find((each) => each.assay_id === id), live: false });
  const live = (show) => (row) => (row.live ? show(row) : NOTHING);
  return table({
    "#Age": (row) => age(row.time_h),
    Sampled: (row) => when(row.time),
    "#Assay": (row) => [row.held && badge("held", "warn"), " ", result({ ...row, value: row.assay })],
    "#Estimate": live((row) => amount(row.estimate, row.unit, scaleOf(row))),
    "#90 % interval": live(interval),
    "#Error": live((row) => signed(row.error, scaleOf(row))),
    Quality: live((row) => quality(row.quality)),
    Model: live((row) => `${row.model} v${row.version}`),
  }, rows, `There is no ${analyte} result yet. Analysts enter them on the Lab page.`);
}

function journal(batch, { notes, additions }) {
  const describe = ({ volume, concentrations, note }) => [
    volume < 0 ? `Withdrew ${-volume} L` : `Added ${volume} L`,
    ...Object.entries(concentrations).map(([name, value]) => `${name} ${value} ${state.plant.analytes[name] ?? ""}`), note,
  ].filter(Boolean).join(", ");
  return table({
    "#Age": (row) => age(row.time_h),
    Entry: (row) => (row.text ? h("span.lines", row.text) : row.status === "void" ? [h("s", describe(row)), " void"] : describe(row)),
    By: (row) => row.entered_by,
    "": (row) => row.status === "valid" && may("operator") && button("Void", () => voidAddition(batch, row)),
  }, [...notes, ...additions].sort((a, b) => b.time_h - a.time_h), "Nothing is noted yet.");
}

export async function show(page, name) {
  loadPlotly().catch(() => {});
  const part = (what, query, batch = name) => get(path`batches/${batch}/${what}`, query);
  let batch = await get(path`batches/${name}`);
  const view = { analyte: null, tags: null, range: undefined, target: null };
  const data = { others: [] };
  const [top, tabs, chips, overlaid, assays, entries, now, ahead, moved] = [".stack", ".row", ".row.chips", ".row.chips", "div", "div", ".stack", "div", "div"].map((spec) => h(spec));
  const [chart, problem] = [h("div", { role: "img", "aria-label": "The estimate, assays and tags over batch age" }), h("p.error", { role: "alert" })];
  const vessel = () => [state.vessels.get(batch.vessel)].find((each) => each?.batch?.id === batch.id);
  const guarded = (work) => serial(() => work().then(() => fill(problem), (error) => fill(problem, error.message)));
  let drawnAt, explained;

  function showNow() {
    const live = vessel()?.estimates.find((each) => each.analyte === view.analyte);
    if (view.analyte) refill(now, [live ?? data.outlook, Boolean(live)], (shown) => side.estimateNow(...shown));
  }

  async function draw() {
    const { analyte, tags } = view;
    const choose = (change) => () => refresh(change());
    const analytes = [...new Set([...Object.keys(state.plant.analytes), ...Object.keys(data.trend.estimates)])];
    refill(tabs, [analytes, analyte], () => analytes.map((each) => toggle(each, each === analyte, choose(() => (view.analyte = each)))));
    const flip = (tag) => () => draw((view.tags = tags.includes(tag) ? tags.filter((each) => each !== tag) : [...tags, tag]));
    const known = Object.keys(data.trend.tags);
    refill(chips, [known, tags], () => (known.length ? [h("span.small.faint", "Tags"), known.map((tag) => toggle(tag, tags.includes(tag), flip(tag)))] : empty("There are no frames here yet. They appear once the batch is inoculated and data arrives.")));
    refill(overlaid, data.others.map((each) => each.name), (names) => names.map((other) =>
      button(`${other} ✕`, () => draw((data.others = data.others.filter((each) => each.name !== other))), { name: `Remove ${other}` })));
    refill(assays, [data.compared, analyte], () => comparison(data.compared, analyte));
    refill(entries, [data.notes, data.additions], () => journal(batch, data));
    showNow();
    if (page.signal.aborted) return;
    const first = !chart.on;
    await drawBatch(chart, data, { ...view, unit: data.trend.estimates[analyte]?.unit ?? state.plant.analytes[analyte] ?? "" });
    if (!first) return;
    page.signal.addEventListener("abort", () => Plotly.purge(chart));
    chart.on("plotly_relayout", (change) => {
      if (change["xaxis.autorange"]) zoom();
      else if ("xaxis.range[0]" in change) zoom([change["xaxis.range[0]"], change["xaxis.range[1]"]]);
    });
  }

  const explain = guarded(async () => {
    explained = [view.analyte, Date.now()];
    fill(moved, data.outlook ? side.influences(await part("explanation", { analyte: view.analyte })) : NOTHING);
  });

  const refresh = guarded(async () => {
    const [from_h, to_h] = view.range?.map((edge) => Math.max(0, edge)) ?? [];
    drawnAt = vessel()?.time;
    const [found, trend, { items: compared }, { items: notes }, { items: additions }] =
      await Promise.all([get(path`batches/${name}`), part("trend", { from_h, to_h }), part("comparison"), part("notes"), part("additions")]);
    refill(top, (batch = found), title);
    view.analyte ??= Object.keys(trend.estimates)[0] ?? compared[0]?.analyte ?? Object.keys(state.plant.analytes)[0] ?? "no analyte";
    if (!view.tags?.length && !Object.keys(data.trend?.tags ?? {}).length) view.tags = Object.keys(trend.tags).slice(0, TAGS_AT_FIRST);
    const estimated = trend.estimates[view.analyte]?.value.some((value) => value != null);
    const outlook = estimated ? await part("forecast", { analyte: view.analyte, target: view.target }) : null;
    Object.assign(data, { trend, compared, notes, additions, outlook, running: Boolean(vessel()) });
    forecastBox.hidden = !(outlook && data.running);
    if (outlook) fill(ahead, side.heading(outlook, view.target));
    await draw();
    if (explained?.[0] !== view.analyte || Date.now() - explained[1] > 60_000) explain();
  });

  const zoom = (range) => refresh((view.range = range));
  const lastHours = (hours) => () => {
    const end = vessel()?.batch.time_h ?? batch.duration_h ?? hours;
    zoom([Math.max(0, end - hours), end + (vessel() ? hours / 4 : 0)]);
  };
  const picker = h("select", { "aria-label": "Overlay another batch" }, options([["", "Overlay a batch…"]]));
  get("batches", { limit: 300 }).then(({ items }) => picker.append(...options(items.map((each) => each.name).filter((each) => each !== name))), () => {});
  const overlay = async () => {
    const other = picker.value;
    if (!other) throw new Error("Choose a batch from the list first.");
    const [trend, { items: compared }] = await Promise.all([part("trend", {}, other), part("comparison", {}, other)]);
    data.others = [...data.others.filter((each) => each.name !== other), { name: other, trend, compared }].slice(-MOST_OVERLAID);
    await draw();
  };
  const forecastBox = h(".stack", { hidden: true }, h("div", h("h3", "Forecast"), h(".live", ahead)),
    form(optional("When does it reach this value?", "target", { inputmode: "decimal" }), "Forecast", async ({ target }) => refresh((view.target = number(target)))));
  const note = form(input("Note", "text", { maxlength: 2000 }), "Add the note", (values) => post(path`batches/${name}/notes`, values).then(() => note.reset()),
    button("Enter an addition", () => addAddition(batch)));

  fill(top, title(batch));
  page.on("change", refresh);
  page.live(showNow);
  page.every(REDRAW_S, () => drawnAt !== vessel()?.time && refresh());
  refresh();
  return [
    top,
    h(".split",
      h("section.panel.stack", h(".row", tabs, h("span.grow"), h(".row.chips", button("Last 6 h", lastHours(6)), button("Last 48 h", lastHours(48)), button("Whole batch", () => zoom()))),
        problem, chart, chips, h(".row", picker, button("Overlay", overlay), overlaid)),
      h("aside.panel.stack", now, forecastBox, h("div", h("h3", "What moved it"), moved))),
    h(".split", panel("Assays beside estimates", assays), panel(heading("h2", "Notes and additions"), entries, may("operator") && note)),
  ];
}
