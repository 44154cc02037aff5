// Numbers and times as people read them. Times are the plant's, with the zone named.

import { path } from "./api.js";
import { h } from "./dom.js";
import { state } from "./state.js";

export const NOTHING = "—";

/** To `digits` significant digits of `scale`, so that a value and its interval end at the same place. */
export function figure(value, scale = value, digits = 3) {
  if (value == null) return NOTHING;
  const size = Math.abs(scale);
  if (size >= 1e6 || (size && size < 1e-4)) return value.toExponential(digits - 1);
  const text = value.toFixed(size ? Math.max(0, digits - 1 - Math.floor(Math.log10(size))) : 0);
  return Number(text) ? text : text.replace("-", "");
}

/** No more digits than the interval bears out. */
export const scaleOf = ({ lower, upper }) => Math.max(Math.abs(lower), Math.abs(upper), 5 * (upper - lower));
export const amount = (value, unit, scale) => (value == null ? NOTHING : `${figure(value, scale)} ${unit ?? ""}`.trim());
export const interval = (made) => (made.lower == null ? NOTHING : [made.lower, made.upper].map((each) => figure(each, scaleOf(made))).join(" to "));
export const signed = (value, scale) => (value > 0 ? "+" : "") + figure(value, scale);
export const age = (hours) => (hours == null ? NOTHING : `${hours.toFixed(1)} h`);
export const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;

/** An assay keeps the digits that the lab gave. */
export const result = ({ bound, value, unit }) => `${bound ?? ""}${Number(value.toPrecision(6))} ${unit}`;

let formats;
function parts(moment) {
  formats ??= new Intl.DateTimeFormat("en-GB", {
    timeZone: state.plant.timezone, timeZoneName: "short", hourCycle: "h23",
    year: "numeric", month: "2-digit", day: "2-digit", hour: "2-digit", minute: "2-digit", second: "2-digit",
  });
  return Object.fromEntries(formats.formatToParts(new Date(moment)).map(({ type, value }) => [type, value]));
}

export function clock(moment) {
  const { hour, minute, second, timeZoneName } = parts(moment);
  return `${hour}:${minute}:${second} ${timeZoneName}`;
}

/** As a datetime-local field holds it. */
export function typed(moment) {
  const { year, month, day, hour, minute } = parts(moment);
  return `${year}-${month}-${day}T${hour}:${minute}`;
}

export const when = (moment) =>
  moment ? h("time", { datetime: moment }, `${typed(moment).replace("T", " ")} ${parts(moment).timeZoneName}`) : NOTHING;

export const inZone = (label) => `${label} (${state.plant.timezone})`;
export const batchLink = (name) => h("a", { href: path`#/batch/${name}` }, name);
