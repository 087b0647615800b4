"""Govsite's Python API. Importing it loads neither Django nor any setting, which `govsite stdio` relies on."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gateway.runtime.launching import Agent, RunResult

__all__ = ["arun", "run"]


def run(
    agent_name: str,
    agent: Agent,
    *,
    tools: Collection[str] | None = None,
    review: str = "each",
    title: str = "",
    expires: str = "1h",
) -> RunResult:
    """Start a task run, call `agent` with its governed tools by name, and finish the run.

    `agent` may be sync or async. If it raises, the run fails and the error is raised again here.
    """
    if not callable(agent):
        raise TypeError("The agent must be a callable that takes its tools. Pass the function without calling it.")
    if isinstance(tools, str):
        raise TypeError(f"tools must be a list of names, as in [{tools!r}].")
    if _in_event_loop():
        raise RuntimeError("govsite.run would block this event loop. Use `await govsite.arun(...)`.")

    from govsite.embedding import set_up

    set_up()

    from django.db import connection

    from gateway.policy.written.durations import parse_duration
    from gateway.runtime.launching import launch

    try:
        return launch(agent_name, agent, tools=tools, review=review, title=title, lifetime=parse_duration(expires))
    finally:
        connection.close()


async def arun(agent_name: str, agent: Agent, **options: Any) -> RunResult:
    """`run`, for a caller in an event loop. An async agent runs in that loop."""
    from asgiref.sync import sync_to_async

    return await sync_to_async(run, thread_sensitive=False)(agent_name, agent, **options)


def _in_event_loop() -> bool:
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
