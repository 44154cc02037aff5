// The overview: a tile for each vessel. A tile is first drawn, and fetches its trend, only on the screen.

import { get, path } from "../api.js";
import { badge, button, empty, fill, h, quality, refill, toggle } from "../dom.js";
import { age, batchLink, counted, figure, interval, result, scaleOf, when } from "../format.js";
import { sparkline } from "../sparkline.js";
import { asking, may, state } from "../state.js";
import { alarmBadge } from "./alarms.js";
import { startBatch } from "./batch-forms.js";

const POINTS = 80;
const DRAWN_AT_ONCE = 8;
const REFETCH_MS = 10_000;

const alarmsOf = (vessel) =>
  state.alarms.filter((alarm) => alarm.state !== "shelved" && (alarm.vessel ? alarm.vessel === vessel.name : alarm.source === vessel.source));

function reading(vessel, estimate, trend) {
  const assay = vessel.assays.find((each) => each.analyte === estimate.analyte);
  return h(".reading", { "data-analyte": estimate.analyte },
    h("span", estimate.analyte),
    h("span.live", quality(estimate.quality)),
    h("span.live", h("span.value", figure(estimate.value, scaleOf(estimate))), " ", estimate.unit),
    sparkline(trend?.time_h, trend?.estimates[estimate.analyte], `${estimate.analyte} over the batch so far`),
    h("span.small.faint.live", { title: "90 % interval" }, interval(estimate)),
    h("span.small.faint", assay ? [assay.held ? badge("held", "warn") : "Last assay", ` ${result(assay)} at ${age(assay.time_h)}`] : "No assay yet"),
  );
}

function withoutEstimates({ name, batch }) {
  if (!batch) return [empty("No batch is running."), may("operator") && h(".row", button("Start a batch", () => startBatch(name)))];
  if (batch.time_h == null) return empty("Waiting for inoculation. If it has happened, enter the start on the batch's page.");
  return empty("No sensor is live here. An engineer can deploy one under ", h("a", { href: "#/models" }, "Models"), ".");
}

function remarks(vessel, alarms) {
  const reasons = new Set(vessel.estimates.map((each) => each.reason).filter(Boolean));
  const since = vessel.time ? [" since ", when(vessel.time)] : "";
  return [
    vessel.problem ? h("p", h("a", { href: "#/sources" }, "No data"), since, ": ", vessel.problem) : [...reasons].map((each) => h("p", each)),
    alarms.map((alarm) => h("p", alarmBadge(alarm), " ", h("a", { href: "#/alarms" }, alarm.kind === "source" ? "Source lost" : alarm.message))),
    !vessel.problem && !reasons.size && !alarms.length && h("p.faint", "No alarms"),
  ];
}

class Tile {
  constructor(name) {
    this.name = name;
    this.node = h("article.tile.panel", { "aria-label": name }, h("h2", name));
    this.node.tile = this;
  }

  draw() {
    const vessel = state.vessels.get(this.name);
    const { batch } = vessel;
    this.drawn = true;
    const alarms = alarmsOf(vessel);
    const trend = this.trendOf === batch?.id ? this.trend : null;
    this.node.classList.toggle("dead", Boolean(vessel.problem));
    this.node.classList.toggle("alarmed", alarms.some(asking));
    this.head ??= h(".row");
    this.age ??= h("span.live");
    this.body ??= h(".stack");
    this.foot ??= h("footer.small");
    if (!this.head.isConnected) fill(this.node, this.head, this.body, this.foot);
    refill(this.head, batch?.name ?? "", (name) => [h("h2", this.name), name && batchLink(name), h("span.grow"), this.age]);
    refill(this.age, [Boolean(vessel.problem), batch?.time_h], ([dead, hours]) => (dead ? badge("No data", "bad") : batch ? age(hours) : "Idle"));
    refill(this.body, [state.me.role, vessel.estimates, vessel.assays, batch && batch.time_h == null, trend && this.fetchedAt], () =>
      vessel.estimates.length ? vessel.estimates.map((each) => reading(vessel, each, trend)) : withoutEstimates(vessel));
    refill(this.foot, [vessel.problem && vessel.time, vessel.problem, vessel.estimates.map((each) => each.reason), alarms], () => remarks(vessel, alarms));
    if (this.visible && vessel.estimates.length) this.fetchTrend(batch, trend);
  }

  /** Again once the batch has grown by a point's width. */
  async fetchTrend(batch, trend) {
    const behind = !trend || batch.time_h > (trend.time_h.at(-1) ?? 0) * (1 + 1 / POINTS);
    if (this.fetching || !behind || (this.askedFor === batch.id && Date.now() - this.askedAt < REFETCH_MS)) return;
    Object.assign(this, { fetching: true, askedFor: batch.id, askedAt: Date.now() });
    const found = await get(path`batches/${batch.name}/trend`, { points: POINTS, tags: false }).catch(() => null);
    this.fetching = false;
    if (!found || !state.vessels.has(this.name)) return;
    Object.assign(this, { trend: found, trendOf: batch.id, fetchedAt: Date.now() });
    this.draw();
  }
}

// Tiles outlive the page, so that coming back to it fetches no trend again.
const known = new Map();

export function show(page) {
  const tiles = new Map();
  const [grid, summary, only] = [h(".tiles", empty("Connecting…")), h("span.faint.grow.live"), h("span")];
  const search = h("input", { type: "search", placeholder: "Find a vessel or batch", "aria-label": "Find a vessel or batch", oninput: () => filter() });
  let abnormalOnly = false;
  const abnormal = (vessel) => vessel.problem || alarmsOf(vessel).length || vessel.estimates.some((each) => each.quality !== "good");
  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) if ((target.tile.visible = isIntersecting)) target.tile.draw();
  }, { rootMargin: "100px" });
  page.signal.addEventListener("abort", () => observer.disconnect());

  function filter() {
    const vessels = [...state.vessels.values()];
    for (const vessel of vessels) {
      const found = `${vessel.name} ${vessel.batch?.name ?? ""}`.toLowerCase().includes(search.value.trim().toLowerCase());
      tiles.get(vessel.name).node.hidden = !found || (abnormalOnly && !abnormal(vessel));
    }
    summary.textContent = `${counted(vessels.length, "vessel")}, ${vessels.filter((each) => each.batch).length} with a batch, ${vessels.filter(abnormal).length} abnormal`;
    refill(only, abnormalOnly, () => toggle("Abnormal only", abnormalOnly, () => filter((abnormalOnly = !abnormalOnly))));
  }

  page.live(({ vessels, alarms, first }) => {
    if (first && String([...tiles.keys()]) !== String([...state.vessels.keys()])) {
      observer.disconnect();
      tiles.clear();
      for (const name of state.vessels.keys()) tiles.set(name, known.get(name) ?? known.set(name, new Tile(name)).get(name));
      tiles.forEach((tile) => (tile.visible = false));
      grid.classList.toggle("few", tiles.size <= 4);
      grid.style.setProperty("--count", tiles.size);
      fill(grid, [...tiles.values()].map((tile) => tile.node));
      [...tiles.values()].slice(0, DRAWN_AT_ONCE).forEach((tile) => tile.draw());
      tiles.forEach((tile) => observer.observe(tile.node));
    }
    if (first && !tiles.size) fill(grid, empty("plant.toml has no vessels. Add them there, then restart the service."));
    for (const name of alarms ? tiles.keys() : vessels.map((vessel) => vessel.name)) if (tiles.get(name).drawn) tiles.get(name).draw();
    if (alarms || vessels.length) filter();
  });
  return [h(".row", h("h1", "Plant"), summary, search, only), grid];
}
