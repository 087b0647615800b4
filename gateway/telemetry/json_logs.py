"""Logs as one JSON object a line, which hold no secrets and no arguments.

Nothing here looks for secrets, since an argument looks like any other text. It leaves out all text that Govsite did
not word: what an exception says, and whatever a library puts into a message.
"""

import errno
import inspect
import json
import logging
import logging.config
import sys
import threading
import traceback
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from gateway.telemetry.trace_context import current_trace

logger = logging.getLogger(__name__)

_OWN_LOGGERS = ("gateway.", "govsite.", "evals.")
_LEFT_OUT = "(left out, as it may quote data)"
_MOST_EXCEPTIONS = 10
_MOST_FRAMES = 30


def configure(config: dict[str, Any]) -> None:
    """Also sends to the log what Python would print by itself."""
    logging.config.dictConfig(config)
    logging.captureWarnings(True)
    sys.excepthook = lambda _kind, error, _traceback: _log_uncaught(error)
    threading.excepthook = lambda fault: _log_uncaught(fault.exc_value)
    sys.unraisablehook = lambda fault: _log_uncaught(fault.exc_value)


def _log_uncaught(error: BaseException | None) -> None:
    if not isinstance(error, SystemExit):
        logger.critical("An exception was not caught", exc_info=error)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
        }
        if record.name.startswith(_OWN_LOGGERS):
            line |= {"message": _own_message(record), **getattr(record, "fields", {})}
        else:
            line |= {"message": _literal(record.msg), "source": f"{record.pathname}:{record.lineno}"}
        if trace := current_trace.get():
            line["trace_id"] = trace.trace_id
        if record.exc_info and (error := record.exc_info[1]):
            line["exceptions"] = [{"type": _name_of(each), "stack": _stack_of(each)} for each in _with_causes(error)]
        return json.dumps(line)


class JsonHandler(logging.StreamHandler):  # type: ignore[type-arg]
    def __init__(self) -> None:
        super().__init__()
        self.formatter = JsonFormatter()

    def handleError(self, record: logging.LogRecord) -> None:
        """The usual report would print the record's message and values."""


def _own_message(record: logging.LogRecord) -> str:
    if not (record.args and isinstance(record.args, tuple)):
        return str(record.msg)
    return str(record.msg) % tuple(_summary_of(arg) if isinstance(arg, BaseException) else arg for arg in record.args)


def _literal(message: object) -> str:
    """The message, unfilled, if the code that is logging it has it as a constant. An f-string is no such thing."""
    if isinstance(message, str):
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            if any(message is constant for constant in frame.f_code.co_consts):
                return message
    return _LEFT_OUT


def _with_causes(error: BaseException) -> Iterator[BaseException]:
    waiting = [error]
    for _ in range(_MOST_EXCEPTIONS):
        if not waiting:
            return
        yield (error := waiting.pop(0))
        if isinstance(error, BaseExceptionGroup):
            waiting.extend(error.exceptions)
        if cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
            waiting.append(cause)


def _summary_of(error: BaseException) -> str:
    return ", from ".join(map(_name_of, _with_causes(error)))


def _name_of(error: BaseException) -> str:
    """With the code that the system or the database gave, which says what went wrong and quotes nothing."""
    kind = type(error)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    code = errno.errorcode.get(error.errno or 0) if isinstance(error, OSError) else None
    code = code or getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None)
    return f"{name} ({code})" if code else name


def _stack_of(error: BaseException) -> list[str]:
    frames = list(traceback.walk_tb(error.__traceback__))[-_MOST_FRAMES:]
    return [f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}" for frame, line in frames]
