"""Starting a vessel's sensors on a batch, with its assays, additions and conditions."""

from collections.abc import Sequence
from dataclasses import replace

from softassay.common.errors import UserError
from softassay.live.sensor import Sensor, SensorRun
from softassay.preparation.condition_binding import ConditionBinding
from softassay.preparation.stored_conditions import standing_records
from softassay.store.conditions import StoredCondition
from softassay.store.frames import Layout
from softassay_models.data.ledger import Ledger


def start_run(
    sensor: Sensor,
    batch_id: str,
    layout: Layout,
    ledger: Ledger | Exception | None,
    conditions: Sequence[StoredCondition],
    binding: ConditionBinding | None,
) -> SensorRun:
    """Return a run that has had no frame yet. Conditions describe the whole batch, so a change needs a new run."""
    if binding and not isinstance(ledger, Exception):
        try:
            entries = binding.entries(standing_records(conditions))
        except UserError as error:
            run = SensorRun(sensor, batch_id, layout, None)
            run.stop("correct the batch's conditions", error)
            return run
        ledger = replace(ledger or Ledger(), conditions=entries)
    return SensorRun(sensor, batch_id, layout, ledger, conditions)
