"""The server's log: lines of text for people, or one JSON object a line for collectors.

Modules log with `logging.getLogger(__name__)`. Fields passed as `extra` become keys in JSON.
"""

import json
import logging
import re
from datetime import UTC, datetime

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def configure(log_format: str, level: str) -> None:
    """Send this process's log to standard error. Libraries are heard from warnings up."""
    threshold = logging.getLevelNamesMapping()[level.upper()]
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if log_format == "json" else _TextFormatter())
    logging.basicConfig(handlers=[handler], level=max(threshold, logging.WARNING), force=True)
    logging.getLogger("hedgerow_service").setLevel(threshold)
    logging.captureWarnings(True)


def _time(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        # Users' text must not start a line of its own, or drive the terminal.
        message = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], record.message)
        return f"{_time(record)} {record.levelname:<7} {message}"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
        }
        line |= {
            key: value for key, value in vars(record).items() if key not in {*_BUILT_IN, *line}
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)
