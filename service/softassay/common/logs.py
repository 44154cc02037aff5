"""The service's log: lines for a person at a terminal, or one JSON object a line."""

import json
import logging
from datetime import UTC, datetime
from enum import StrEnum


class LogFormat(StrEnum):
    """How log records are written."""

    TEXT = "text"
    JSON = "json"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": getattr(record, "event", None),
            "component": getattr(record, "component", record.name),
            "message": record.getMessage(),
            "traceback": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({key: value for key, value in line.items() if value}, ensure_ascii=False)


def start_logging(format: LogFormat = LogFormat.TEXT) -> None:
    """Log to standard error: softassay's messages from INFO up, and those of libraries from WARNING up."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Json() if format is LogFormat.JSON else logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("softassay").setLevel(logging.INFO)
    # These libraries log every failed attempt, and Apprise includes its address. softassay reports a failure once.
    for library in ("asyncua", "apprise", "urllib3", "psycopg", "sqlalchemy.pool"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
