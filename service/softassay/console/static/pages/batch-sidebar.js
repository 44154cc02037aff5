// The panel beside a batch's chart: the current estimate, the reason for its quality, and the forecast.

import { get, path } from "../api.js";
import { emptyNote, h, qualityBadge, updateContent } from "../dom.js";
import { formatAge, formatAmount, formatInterval, formatNumber, formatSigned, scaleOf } from "../format.js";
import { lastReading, noDataNote } from "./last-reading.js";
import { warningNotices } from "./model-report.js";

const TAGS_SHOWN = 5;
// A version never changes, so it is requested once. The keys are the versions' routes.
const versionRequests = new Map();

/** Call `show` with a model version as soon as it has been loaded. */
function withVersion({ model, version }, show) {
  const route = path`models/${model}/versions/${version}`;
  if (!versionRequests.has(route)) versionRequests.set(route, get(route));
  // After a failure, the next estimate tries again.
  versionRequests.get(route).then(show, () => versionRequests.delete(route));
}

/** A box that shows the warnings of a model version. */
function modelWarnings(estimate) {
  const box = h(".stack", { hidden: true });
  withVersion(estimate, ({ warnings }) => {
    box.append(...warningNotices(warnings));
    box.hidden = !warnings.length;
  });
  return box;
}

/** The reason for an estimate's quality. A formula cannot tell that an input is frozen or abnormal. */
function reasonOf(estimate) {
  const line = h("p.small", estimate.reason || "No input is missing, frozen or abnormal, and no assay is held.");
  if (estimate.model && !estimate.reason) {
    withVersion(estimate, ({ card }) => {
      if (card.formula) line.textContent = "No input is missing, and the latest assays bear the formula out.";
    });
  }
  return line;
}

/** A box that says when the last reading came, as long as `runningVessel` returns the batch's vessel. */
export function lastReadingBox(page, runningVessel) {
  const box = h(".small");
  page.onLive(() => {
    const vessel = runningVessel();
    box.hidden = !vessel;
    if (vessel)
      updateContent(box, [vessel.problem, vessel.last_reading], () =>
        vessel.problem ? noDataNote(vessel) : lastReading(vessel),
      );
  });
  return box;
}

/** Show an estimate and the reason for its quality. It is the live estimate, or the last one of a past batch. */
export function estimateSummary(estimate, live) {
  if (!estimate) return emptyNote("No sensor has estimated this analyte in this batch.");
  return [
    h(
      live ? ".live" : "div",
      h("p.faint", live ? "Now" : `Last estimate, at ${formatAge(estimate.time_h)}`),
      h(
        ".row",
        h(
          "span.grow",
          h("span.now", formatNumber(estimate.value, scaleOf(estimate) || estimate.value)),
          " ",
          estimate.unit,
        ),
        qualityBadge(estimate.quality),
      ),
      estimate.lower != null && h("p.faint", `90 % interval: ${formatInterval(estimate)} ${estimate.unit}`),
      estimate.model && h("p.small.faint", `From ${estimate.model} version ${estimate.version}`),
    ),
    h("div", h("h3", `Why it is ${estimate.quality}`), reasonOf(estimate)),
    estimate.model && modelWarnings(estimate),
  ];
}

/** Say when the forecast reaches a target value. The forecast runs from the age `nowH` to `endAge`. */
function describeTarget({ earliest_h, expected_h, latest_h }, target, nowH, endAge) {
  if (earliest_h == null) return `It is unlikely to reach ${target} by ${endAge}.`;
  if (latest_h === nowH) return `It has already reached ${target}.`;
  const earliest = `The earliest is ${formatAge(earliest_h)}`;
  if (expected_h == null) return `It is not expected to reach ${target} by ${endAge}. ${earliest}.`;
  const latest = latest_h == null ? `after ${endAge}` : formatAge(latest_h);
  return `It is expected to reach ${target} at ${formatAge(expected_h)}. ${earliest}, and the latest is ${latest}.`;
}

/** Whether the model has training batches to forecast from. A formula has none, which is no fault. */
export const canForecast = (outlook) => outlook.reference.time_h.length > 0;

/** The forecast for the end of the batch, its quality, and when it reaches `target`, if one is given. */
export function forecastSummary(outlook, target) {
  const { time_h, value, lower, upper, quality, reason } = outlook.forecast;
  if (!canForecast(outlook)) return emptyNote(`There is no forecast: ${reason}.`);
  if (quality === "bad") return h("p.small", qualityBadge(quality), ` There is no forecast: ${reason}.`);
  const endAge = formatAge(time_h.at(-1));
  const end = { lower: lower.at(-1), upper: upper.at(-1) };

  return [
    h("p.small", `${formatAmount(value.at(-1), outlook.unit, scaleOf(end))} (${formatInterval(end)}) at ${endAge}.`),
    outlook.target && h("p.small", describeTarget(outlook.target, `${target} ${outlook.unit}`, time_h[0], endAge)),
    h("p.small", qualityBadge(quality), reason && ` ${reason}`),
  ];
}

/** Bars that show how much each tag, and the lab correction, contributed to the estimate. */
export function contributionBars({ contributions, lab_correction, unit, time_h, uses_spectra }) {
  if (!Object.keys(contributions).length) {
    if (uses_spectra) return emptyNote("This model has no tags. Its bands are shown with the spectra.");
    return emptyNote("A formula has no usual course of its tags to compare with.");
  }
  const effects = [...Object.entries(contributions).slice(0, TAGS_SHOWN), ["lab results", lab_correction]];
  const largest = Math.max(...effects.map(([, size]) => Math.abs(size)));
  const bar = (size) => h("span", h("i", { style: `width: ${(100 * Math.abs(size)) / (largest || 1)}%` }));
  return [
    h(
      ".influence.small",
      effects.map(([name, size]) => [
        h("span", name),
        bar(size),
        h("span.number", `${formatSigned(size, 10 * largest)} ${unit}`),
      ]),
    ),
    h("p.small.faint", `At ${formatAge(time_h)}, compared with the usual course of each tag.`),
    uses_spectra && h("p.small.faint", "These are for the estimate from the tags, before the spectra are added."),
  ];
}
