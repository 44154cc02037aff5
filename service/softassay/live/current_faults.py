"""The faults that vessels and sensors have now. Each is shown in the status, logged once, and tried again."""

import logging
import time

from softassay.common.errors import UserError
from softassay.common.supervision import FaultLog
from softassay.live.faults import describe
from softassay.live.status import PlantStatus

log = logging.getLogger(__name__)
FIRST_RETRY_S = 1.0
# Trying a sensor again can mean replaying its whole batch, so that is done less often.
MAX_VESSEL_RETRY_S, MAX_SENSOR_RETRY_S = 10.0, 60.0


class Fault(FaultLog):
    """A lasting fault of one vessel or sensor. The pause before each new attempt doubles, up to `max_pause_s`."""

    def __init__(self, component: str, max_pause_s: float) -> None:
        super().__init__(log, component)
        self._max_pause_s, self._pause_s = max_pause_s, FIRST_RETRY_S
        self.retry_at = time.monotonic() + FIRST_RETRY_S

    def take_turn(self) -> bool:
        """Say whether it is time for another attempt, and if so set the time of the next."""
        if (now := time.monotonic()) < self.retry_at:
            return False
        self._pause_s = min(2 * self._pause_s, self._max_pause_s)
        self.retry_at = now + self._pause_s
        return True


class CurrentFaults:
    def __init__(self, status: PlantStatus) -> None:
        self._status = status
        self.of_vessels: dict[str, Fault] = {}
        self.of_sensors: dict[str, dict[int, Fault]] = {}
        """By vessel and sensor id."""

    def report(self, name: str, what_failed: str, error: Exception) -> None:
        """Show that a vessel has stopped, and why."""
        fault = self.of_vessels.setdefault(name, Fault(f"vessel {name}", MAX_VESSEL_RETRY_S))
        try:
            raise error
        except Exception:  # The log takes its traceback from the exception that is being handled.
            fault.report(f"{what_failed}: {describe(error)}", traceback=not isinstance(error, UserError))
        status = self._status.vessels[name]
        status.fault, status.latest = f"{name} has stopped, as {fault.problem}", ()

    def clear(self, name: str) -> None:
        """Show that a vessel works again."""
        self.of_vessels.pop(name).clear()
        self._status.vessels[name].fault = None

    def show_sensors(self, name: str, problems: dict[int, str]) -> None:
        """Show what is wrong with a vessel's sensors, by their ids. Its other sensors work."""
        faults = self.of_sensors.pop(name, {})
        for sensor_id in faults.keys() - problems.keys():
            faults.pop(sensor_id).clear()
        for sensor_id, problem in problems.items():
            if sensor_id not in faults:
                faults[sensor_id] = Fault(f"sensor {sensor_id} on {name}", MAX_SENSOR_RETRY_S)
            faults[sensor_id].report(problem)
        if faults:
            self.of_sensors[name] = faults
        self._status.vessels[name].sensor_faults = problems

    def forget(self, name: str) -> None:
        """Drop the faults of a vessel that this process no longer runs."""
        self.of_vessels.pop(name, None)
        self.of_sensors.pop(name, None)
        self._status.vessels[name].fault, self._status.vessels[name].sensor_faults = None, {}
