"""A model in the part of the agent. It gets the agent's tool list, and its calls take the real pipeline."""

import asyncio
import json
from collections.abc import Awaitable, Callable

from django.conf import settings

from evals.rubric.endpoint import ModelError, complete
from gateway.policy.values import JsonObject, flaw

_INSTRUCTIONS = "Do the user's task with the tools that you have. Then say briefly what you did."
_MOST_CALLS_IN_A_TURN = 20
# Some reasoning models refuse the results of their calls without the reasoning that led to them.
_SENT_BACK = ("tool_calls", "reasoning_content", "reasoning_details")


async def act_on(
    task: str, turns: int, tools: list[JsonObject], call: Callable[[str, JsonObject], Awaitable[JsonObject]]
) -> JsonObject:
    """The record of the step: the model's calls, and its last words."""
    messages: list[JsonObject] = [{"role": "system", "content": _INSTRUCTIONS}, {"role": "user", "content": task}]
    options = {"tools": [_function(tool) for tool in tools]} if tools else {}
    calls: list[JsonObject] = []
    for _ in range(turns):
        message = await asyncio.to_thread(complete, messages, **options)
        if not (wishes := _wishes(message)):
            return {"task": task, "calls": calls, "text": str(message.get("content") or "")}
        kept = {name: message[name] for name in _SENT_BACK if message.get(name)}
        messages.append({"role": "assistant", "content": message.get("content")} | kept)
        for call_id, name, written in wishes:
            if (arguments := _arguments(written)) is None:
                said = "The arguments are not a JSON object, so nothing was called."
            else:
                calls.append(record := await call(name, arguments))
                said = record["text"]
            messages.append({"role": "tool", "tool_call_id": call_id, "content": said})
    return {"task": task, "calls": calls, "text": ""}


def _function(tool: JsonObject) -> JsonObject:
    described = {"name": tool["name"], "description": tool.get("description", ""), "parameters": tool["inputSchema"]}
    return {"type": "function", "function": described}


def _wishes(message: JsonObject) -> list[tuple[str, str, str]]:
    try:
        wishes = [
            (str(each["id"]), str(each["function"]["name"]), str(each["function"]["arguments"]))
            for each in message.get("tool_calls") or ()
        ]
    except (LookupError, TypeError):
        raise ModelError("The model's tool calls are malformed.") from None
    if len(wishes) > _MOST_CALLS_IN_A_TURN or flaw(message, depth=64):
        raise ModelError(f"The model's message is not plain JSON, or has over {_MOST_CALLS_IN_A_TURN} tool calls.")
    return wishes


def _arguments(written: str) -> JsonObject | None:
    try:
        arguments = json.loads(written or "{}")
    except (ValueError, RecursionError):
        return None
    usable = isinstance(arguments, dict) and not flaw(arguments, depth=settings.GOVSITE_MAX_JSON_DEPTH)
    return arguments if usable else None
