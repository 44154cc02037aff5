// Numbers and times as people read them. Times are the plant's, with the zone named.

import { path } from "./api.js";
import { h } from "./dom.js";
import { state } from "./state.js";

export const NO_VALUE = "—";

/** Round to `digits` significant digits of `scale`, so that a value and its interval have the same decimals. */
export function formatNumber(value, scale = value, digits = 3) {
  if (value == null) return NO_VALUE;
  const size = Math.abs(scale);
  if (size >= 1e6 || (size && size < 1e-4)) return value.toExponential(digits - 1);
  const decimals = size ? Math.max(0, digits - 1 - Math.floor(Math.log10(size))) : 0;
  const text = value.toFixed(decimals);
  // A small negative number must not show as "-0.00".
  return Number(text) ? text : text.replace("-", "");
}

/** The scale at which to round an estimate, so that it shows no more digits than its interval supports. */
export const scaleOf = ({ lower, upper }) => Math.max(Math.abs(lower), Math.abs(upper), 5 * (upper - lower));

/** A number with its unit. */
export function formatAmount(value, unit, scale) {
  if (value == null) return NO_VALUE;
  return `${formatNumber(value, scale)} ${unit ?? ""}`.trim();
}

/** An estimate's interval, as in "1.10 to 1.18". */
export function formatInterval(estimate) {
  if (estimate.lower == null) return NO_VALUE;
  const scale = scaleOf(estimate);
  return `${formatNumber(estimate.lower, scale)} to ${formatNumber(estimate.upper, scale)}`;
}

export const formatSigned = (value, scale) => (value > 0 ? "+" : "") + formatNumber(value, scale);
export const formatAge = (hours) => (hours == null ? NO_VALUE : `${hours.toFixed(1)} h`);
export const pluralise = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;
export const countBatches = (count) => pluralise(count, "batch", "batches");

/** An assay with its unit, and with the digits that the lab gave. */
export const formatAssay = ({ bound, value, unit }) => `${bound ?? ""}${Number(value.toPrecision(6))} ${unit}`;

// By time zone, since the plant's can change while the console is open.
const dateFormats = {};
function dateParts(moment) {
  const timeZone = state.plant.timezone;
  dateFormats[timeZone] ??= new Intl.DateTimeFormat("en-GB", {
    timeZone,
    timeZoneName: "short",
    hourCycle: "h23",
    year: "numeric",
    month: "2-digit",
    day: "2-digit",
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
  });
  const parts = dateFormats[timeZone].formatToParts(new Date(moment));
  return Object.fromEntries(parts.map(({ type, value }) => [type, value]));
}

/** The time of day in the plant's time zone. */
export function formatClock(moment) {
  const { hour, minute, second, timeZoneName } = dateParts(moment);
  return `${hour}:${minute}:${second} ${timeZoneName}`;
}

/** A time in the form that a datetime-local field holds, in the plant's time zone. */
export function formatForInput(moment) {
  const { year, month, day, hour, minute } = dateParts(moment);
  return `${year}-${month}-${day}T${hour}:${minute}`;
}

/** A <time> element with the date, the time and the plant's time zone. */
export function timeElement(moment) {
  if (!moment) return NO_VALUE;
  const text = `${formatForInput(moment).replace("T", " ")} ${dateParts(moment).timeZoneName}`;
  return h("time", { datetime: moment }, text);
}

export const withTimeZone = (label) => `${label} (${state.plant.timezone})`;
export const batchLink = (name) => h("a", { href: path`#/batch/${name}` }, name);

/** A link to the audit entries of a "result", "sample" or "batch". `what` describes it to a screen reader. */
export const historyLink = (kind, id, what, label = "History") =>
  h("a", { href: path`#/audit/${kind}-${id}`, "aria-label": `History of the ${kind}: ${what}` }, label);
