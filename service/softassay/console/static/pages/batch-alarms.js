// The alarms of one batch.

import { get } from "../api.js";
import { h, panel } from "../dom.js";
import { closedTable, openTable } from "./alarms.js";

const MAX_ALARMS = 200;

/** A panel with the open and closed alarms of the batch that `currentBatch` returns. */
export function batchAlarms(page, currentBatch) {
  const tables = page.part(
    async () => {
      const query = { batch: currentBatch().id, limit: MAX_ALARMS };
      const [open, all] = await Promise.all([get("alarms", query), get("alarms", { ...query, closed: true })]);
      return [open.items, all.items.filter((each) => each.state === "closed"), Boolean(all.next)];
    },
    ([open, closed, hasMore]) => [
      openTable(open, closed.length ? "No alarm is open." : "This batch has had no alarm."),
      closed.length > 0 && [h("h3", "Closed"), closedTable(closed)],
      hasMore && h("p.small.faint", `These are the newest ${MAX_ALARMS}.`),
    ],
  );
  page.on("live", ({ alarms }) => alarms && tables.reload());
  return panel("Alarms", tables);
}
