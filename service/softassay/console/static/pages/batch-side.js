// Beside a batch's chart: the estimate now, why its quality is what it is, and where it is heading.

import { empty, h, quality } from "../dom.js";
import { age, amount, figure, interval, scaleOf, signed } from "../format.js";

const TAGS_SHOWN = 5;

/** `estimate` is the live one, or a past batch's last. */
export function estimateNow(estimate, live) {
  if (!estimate) return empty("No sensor has estimated this analyte in this batch.");
  const reasons = estimate.reason || "No input is missing, frozen or out of line, and no assay is held.";
  return [
    h(live ? ".live" : "div",
      h("p.faint", live ? "Now" : `Last estimate, at ${age(estimate.time_h)}`),
      h(".row", h("span.grow", h("span.now", figure(estimate.value, scaleOf(estimate) || estimate.value)), " ", estimate.unit), quality(estimate.quality)),
      estimate.lower != null && h("p.faint", `90 % interval: ${interval(estimate)} ${estimate.unit}`),
      estimate.model && h("p.small.faint", `From ${estimate.model} version ${estimate.version}`)),
    h("div", h("h3", `Why it is ${estimate.quality}`), h("p.small", reasons)),
  ];
}

export function heading(outlook, target) {
  const { time_h, value, lower, upper } = outlook.forecast;
  if (!time_h.length) return empty("The batch is older than those that the model knows, so there is no forecast.");
  const end = { lower: lower.at(-1), upper: upper.at(-1) };
  const { earliest_h, expected_h, latest_h } = outlook.target ?? {};
  const later = (hours) => (hours == null ? "after its usual end" : age(hours));
  return [
    h("p.small", `${amount(value.at(-1), outlook.unit, scaleOf(end))} (${interval(end)}) at ${age(time_h.at(-1))}.`),
    outlook.target && h("p.small", earliest_h == null
      ? `It is unlikely to reach ${target} ${outlook.unit}.`
      : latest_h === time_h[0] ? `It has reached ${target} ${outlook.unit} already.`
      : `Reaches ${target} ${outlook.unit}: ${later(expected_h)}; earliest ${later(earliest_h)}, latest ${later(latest_h)}.`),
  ];
}

export function influences({ contributions, lab_correction, unit, time_h }) {
  const moved = [...Object.entries(contributions).slice(0, TAGS_SHOWN), ["lab results", lab_correction]];
  const largest = Math.max(...moved.map(([, size]) => Math.abs(size)));
  const bar = (size) => h("span", h("i", { style: `width: ${(100 * Math.abs(size)) / (largest || 1)}%` }));
  return [
    h(".influence.small", moved.map(([name, size]) => [h("span", name), bar(size), h("span.number", `${signed(size, 10 * largest)} ${unit}`)])),
    h("p.small.faint", `At ${age(time_h)}, against each tag running as usual.`),
  ];
}
