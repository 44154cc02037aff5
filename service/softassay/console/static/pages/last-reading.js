// When a vessel's last reading came, and why none comes now.

import { h } from "../dom.js";
import { formatClock, timeElement } from "../format.js";

/** The time of the last reading of a vessel or source whose data is arriving. */
export const lastReading = ({ last_reading }) =>
  last_reading &&
  h("span.small.faint.live", "Last reading ", h("time", { datetime: last_reading }, formatClock(last_reading)));

/** Since when a vessel has had no data, and why. The problem of a silent push vessel has the time in it already. */
export function noDataNote({ problem, last_reading }) {
  const since = last_reading && !problem.startsWith("no reading") && [" since ", timeElement(last_reading)];
  return h("p", h("a", { href: "#/sources" }, "No data"), since, ": ", problem);
}
