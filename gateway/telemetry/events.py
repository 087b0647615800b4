"""What metrics, traces and access lines are told. No event has a place for arguments, results or secrets."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

logger = logging.getLogger(__name__)

TOOL_CALL = "tools/call"
# Stands for any name that the policy does not have. No tool's name can hold a bracket.
UNKNOWN_TOOL = "(unknown)"


@dataclass(slots=True, kw_only=True)
class Call:
    """An agent's call, from its arrival at the log to its reply."""

    agent: str
    method: str
    tool: str = UNKNOWN_TOOL
    verdict: str = ""
    reason: str = ""
    rule: str = ""
    seq: int | None = None
    action: str = ""


@dataclass(slots=True, kw_only=True)
class Send:
    """A request to a server, on an agent's behalf or the gateway's own."""

    server: str
    method: str
    tool: str
    seq: int
    action: str
    status: str


@dataclass(slots=True, kw_only=True)
class HttpRequest:
    entrance: str
    method: str
    # As the client wrote it, so it may be looked up and never repeated.
    path: str
    client: str
    status: int


Event = Call | Send | HttpRequest
# Called as an event begins. What it returns is called with the seconds taken, once the event is filled in.
Observer = Callable[[Event], Callable[[float], None] | None]

# Those of this process. While there are none, no event is made.
observers: list[Observer] = []


class Observation:
    """Tells the observers of one event. One that fails must cost no call its outcome, so it is only logged."""

    __slots__ = ("_began", "_endings", "_event")

    def __init__(self, event: Event) -> None:
        self._event = event
        self._endings: list[Callable[[float], None]] = []

    def __enter__(self) -> None:
        self._began = perf_counter()
        for observer in observers:
            try:
                if ending := observer(self._event):
                    self._endings.append(ending)
            except Exception:
                logger.exception("The start of an event could not be observed")

    def __exit__(self, *_: object) -> None:
        seconds = perf_counter() - self._began
        for ending in self._endings:
            try:
                ending(seconds)
            except Exception:
                logger.exception("The end of an event could not be observed")
