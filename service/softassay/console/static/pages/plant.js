// The overview: a tile for each vessel. A tile is drawn, and fetches its trend, only once it scrolls into view.

import { get, path } from "../api.js";
import { badge, button, emptyNote, h, qualityBadge, setContent, toggleButton, updateContent } from "../dom.js";
import {
  batchLink,
  formatAge,
  formatAssay,
  formatInterval,
  formatNumber,
  pluralise,
  scaleOf,
  timeElement,
} from "../format.js";
import { sparkline } from "../sparkline.js";
import { hasRole, isUnacknowledged, state } from "../state.js";
import { alarmBadge, isQuestion } from "./alarms.js";
import { startBatch } from "./batch-forms.js";
import { answerButtons, inoculationButton } from "./batch-questions.js";
import { lastReading, noDataNote } from "./last-reading.js";
import { setupGuide } from "./setup-guide.js";

const POINTS = 80;
const DRAWN_AT_ONCE = 8;
const REFETCH_MS = 10_000;

const alarmsOf = (vessel) =>
  state.alarms.filter(
    (alarm) =>
      alarm.state !== "shelved" && (alarm.vessel ? alarm.vessel === vessel.name : alarm.source === vessel.source),
  );

function estimateRow(vessel, estimate, trend) {
  const assay = vessel.assays.find((each) => each.analyte === estimate.analyte);
  return h(
    ".reading",
    { "data-analyte": estimate.analyte },
    h("span", estimate.analyte),
    h("span.live", qualityBadge(estimate.quality)),
    h("span.live", h("span.value", formatNumber(estimate.value, scaleOf(estimate))), " ", estimate.unit),
    sparkline(trend?.time_h, trend?.estimates[estimate.analyte], `${estimate.analyte} over the batch so far`),
    h("span.small.faint.live", { title: "90 % interval" }, formatInterval(estimate)),
    h(
      "span.small.faint",
      assay
        ? [assay.held ? badge("held", "warn") : "Last assay", ` ${formatAssay(assay)} at ${formatAge(assay.time_h)}`]
        : !Object.hasOwn(state.plant.rates, estimate.analyte) && "No assay yet",
    ),
  );
}

function withoutEstimates({ name, batch, problem }) {
  if (!batch)
    return [
      emptyNote("No batch is running."),
      hasRole("operator") &&
        h(
          ".row",
          button("Start a batch", () => startBatch(name)),
        ),
    ];
  if (!batch.start) return [emptyNote("Waiting for inoculation."), h(".row", inoculationButton(batch.name))];
  if (batch.time_h == null && !problem) return emptyNote("Waiting for data from after the inoculation.");
  if (batch.time_h == null)
    return emptyNote("No data has arrived since its inoculation at ", timeElement(batch.start), ".");
  return emptyNote(
    "No sensor is live here. An engineer can deploy one under ",
    h("a", { href: "#/models" }, "Models"),
    ".",
  );
}

/** The foot of a tile: why there is no data or why an estimate is not good, and the vessel's alarms. */
function tileFooter(vessel, alarms) {
  const reasons = new Set(vessel.estimates.flatMap((each) => each.reason?.split("; ") ?? []).filter(Boolean));
  return [
    vessel.problem ? noDataNote(vessel) : [...reasons].map((each) => h("p", each)),
    alarms.map((alarm) => [
      h(
        "p",
        alarmBadge(alarm),
        " ",
        h("a", { href: "#/alarms" }, alarm.kind === "source" ? "Source lost" : alarm.message),
      ),
      // The body of the tile already has the button for a batch that waits for its inoculation.
      isQuestion(alarm) && (alarm.kind === "outage" || vessel.batch?.start) && h(".row.answers", answerButtons(alarm)),
    ]),
    !vessel.problem && !reasons.size && !alarms.length && h("p.faint", "No alarms"),
  ];
}

/** One vessel on the overview. */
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
    this.node.classList.toggle("alarmed", alarms.some(isUnacknowledged));
    this.head ??= h(".row");
    this.age ??= h("span.live");
    this.body ??= h(".stack");
    this.reading ??= h("div");
    this.foot ??= h("footer.small");
    if (!this.head.isConnected) setContent(this.node, this.head, this.body, this.reading, this.foot);
    updateContent(this.reading, [vessel.problem, vessel.last_reading], () => !vessel.problem && lastReading(vessel));
    updateContent(this.head, batch?.name ?? "", (name) => [
      h("h2", this.name),
      name && batchLink(name),
      h("span.grow"),
      this.age,
    ]);
    updateContent(this.age, [Boolean(vessel.problem), batch?.time_h], ([noData, hours]) => {
      if (noData) return badge("No data", "bad");
      return batch ? formatAge(hours) : "Idle";
    });
    updateContent(
      this.body,
      [
        state.me.role,
        vessel.estimates,
        vessel.assays,
        batch && [batch.name, batch.start, batch.time_h == null, Boolean(vessel.problem)],
        trend && this.fetchedAt,
      ],
      () =>
        vessel.estimates.length
          ? vessel.estimates.map((each) => estimateRow(vessel, each, trend))
          : withoutEstimates(vessel),
    );
    updateContent(
      this.foot,
      [
        state.me.role,
        batch?.start,
        vessel.problem && vessel.last_reading,
        vessel.problem,
        vessel.estimates.map((each) => each.reason),
        alarms,
      ],
      () => tileFooter(vessel, alarms),
    );
    if (this.visible && vessel.estimates.length) this.fetchTrend(batch, trend);
  }

  /** Fetch the trend, unless the batch has grown by less than one point since the last fetch. */
  async fetchTrend(batch, trend) {
    const behind = !trend || batch.time_h > (trend.time_h.at(-1) ?? 0) * (1 + 1 / POINTS);
    const askedRecently = this.askedFor === batch.id && Date.now() - this.askedAt < REFETCH_MS;
    if (this.fetching || !behind || askedRecently) return;
    Object.assign(this, { fetching: true, askedFor: batch.id, askedAt: Date.now() });
    const found = await get(path`batches/${batch.id}/trend`, { points: POINTS, tags: false }).catch(() => null);
    this.fetching = false;
    if (!found || !state.vessels.has(this.name)) return;
    Object.assign(this, { trend: found, trendOf: batch.id, fetchedAt: Date.now() });
    this.draw();
  }
}

// Tiles outlive the page, so that coming back to it fetches no trend again.
const tileCache = new Map();

export function show(page) {
  const tiles = new Map();
  const grid = h(".tiles", emptyNote("Connecting…"));
  const summary = h("span.faint.grow.live");
  const abnormalButton = h("span");
  const search = h("input", {
    type: "search",
    placeholder: "Find a vessel or batch",
    "aria-label": "Find a vessel or batch",
    oninput: () => filter(),
  });
  let abnormalOnly = false;
  const isAbnormal = (vessel) =>
    vessel.problem || alarmsOf(vessel).length || vessel.estimates.some((each) => each.quality !== "good");
  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        target.tile.visible = isIntersecting;
        if (isIntersecting) target.tile.draw();
      }
    },
    { rootMargin: "100px" },
  );
  page.signal.addEventListener("abort", () => observer.disconnect());

  function filter() {
    const vessels = [...state.vessels.values()];
    for (const vessel of vessels) {
      const found = `${vessel.name} ${vessel.batch?.name ?? ""}`
        .toLowerCase()
        .includes(search.value.trim().toLowerCase());
      tiles.get(vessel.name).node.hidden = !found || (abnormalOnly && !isAbnormal(vessel));
    }
    const withBatch = vessels.filter((each) => each.batch).length;
    const abnormalCount = vessels.filter(isAbnormal).length;
    const total = pluralise(vessels.length, "vessel");
    summary.textContent = `${total}, ${withBatch} with a batch, ${abnormalCount} abnormal`;
    updateContent(abnormalButton, abnormalOnly, () => toggleButton("Abnormal only", abnormalOnly, toggleAbnormalOnly));
  }

  function toggleAbnormalOnly() {
    abnormalOnly = !abnormalOnly;
    filter();
  }

  function layOutTiles() {
    observer.disconnect();
    tiles.clear();
    for (const name of state.vessels.keys()) {
      if (!tileCache.has(name)) tileCache.set(name, new Tile(name));
      const tile = tileCache.get(name);
      tile.visible = false;
      tiles.set(name, tile);
    }
    const ordered = [...tiles.values()];
    grid.classList.toggle("few", tiles.size <= 4);
    grid.style.setProperty("--count", tiles.size);
    setContent(
      grid,
      ordered.map((tile) => tile.node),
    );
    for (const tile of ordered.slice(0, DRAWN_AT_ONCE)) tile.draw();
    for (const tile of ordered) observer.observe(tile.node);
  }

  page.onLive(({ vessels, alarms, first }) => {
    if (first && String([...tiles.keys()]) !== String([...state.vessels.keys()])) layOutTiles();
    if (first && !tiles.size)
      setContent(grid, emptyNote("The plant has no vessels. An administrator adds them on the server."));
    // A change of the alarms can concern any tile.
    const changed = alarms ? tiles.keys() : vessels.map((vessel) => vessel.name);
    for (const name of changed) {
      if (tiles.get(name).drawn) tiles.get(name).draw();
    }
    if (alarms || vessels.length) filter();
  });
  return [h(".row", h("h1", "Plant"), summary, search, abnormalButton), setupGuide(page), grid];
}
