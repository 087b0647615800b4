"""Every way in which Govsite may differ from a direct connection. docs/differences.md gives the reasons.

Each function takes one difference out of a pair of transcripts, and nothing else. What is left must be equal.
"""

import re
from copy import deepcopy
from dataclasses import dataclass

from tests.differential.client import STATELESS
from tests.differential.comparison import mismatches
from tests.differential.server import Server, Step
from tests.differential.sides import NAME, is_read

ALLOWED = {}
_SERVER_INFO = "io.modelcontextprotocol/serverInfo"
_CACHEABLE = re.compile(r".*/list|resources/read|server/discover")


@dataclass
class Pair:
    server: Server
    steps: list[Step]
    revision: str
    direct: dict
    through: dict
    held: bool = False

    @property
    def tools(self):
        """As the server lists them."""
        return self.direct["listing"]["tools"]

    @property
    def answers(self):
        return zip(self.steps, self.direct["answers"], self.through["answers"], strict=True)


def unexplained(pair):
    pair = deepcopy(pair)
    for take_out in ALLOWED.values():
        take_out(pair)
    return list(mismatches(pair.direct, pair.through, pair.server.varying))


def allowed(name):
    return lambda take_out: ALLOWED.setdefault(name, take_out)


def _take_meta(result, key):
    value = result["_meta"].pop(key)
    if not result["_meta"]:
        del result["_meta"]
    return value


def _results(pair, side):
    yield "tools/list", side["listing"]
    for step, answer in zip(pair.steps, side["answers"], strict=True):
        if "result" in answer:
            yield step.method, answer["result"]


@allowed("Name and capabilities")
def _greeting(pair):
    for side in (pair.direct, pair.through):
        side["instructions"] = side.pop("greeting").get("instructions")


@allowed("Instructions")
def _instructions(pair):
    theirs = pair.direct["instructions"]
    pair.direct["instructions"] = (
        "These tools are governed. A call may be denied, or wait for a person's approval. "
        "The reply then says that nothing has run, why, and what you can do next."
    ) + (f'\n\n<server-instructions server="{NAME}">\n{theirs.strip()}\n</server-instructions>' if theirs else "")


@allowed("Revision")
def _revision(pair):
    if pair.revision != STATELESS:
        return
    for method, result in _results(pair, pair.direct):
        if pair.server.stateless:
            _take_meta(result, _SERVER_INFO)
        result.setdefault("resultType", "complete")
        if _CACHEABLE.fullmatch(method):
            result |= {"ttlMs": 0, "cacheScope": "private"}
    for _, result in _results(pair, pair.through):
        assert _take_meta(result, _SERVER_INFO)["name"] == "govsite"


@allowed("Sampling and elicitation")
def _conditional_tools(pair):
    assert set(pair.server.conditional) <= {tool["name"] for tool in pair.tools}
    pair.tools[:] = [tool for tool in pair.tools if tool["name"] not in pair.server.conditional]


@allowed("Tasks")
def _tasks(pair):
    pair.tools[:] = [tool for tool in pair.tools if tool.pop("execution", {}).get("taskSupport") != "required"]


@allowed("Icons and `_meta`")
def _unpinned_fields(pair):
    for tool in pair.tools:
        tool.pop("icons", None)
        tool.pop("_meta", None)


@allowed("Order")
def _order(pair):
    pair.tools.sort(key=lambda tool: tool["name"])


@allowed("One more tool")
def _check_approval(pair):
    if not all(is_read(pair.server, tool) for tool in pair.tools):
        assert pair.through["listing"]["tools"].pop()["name"] == "govsite_check_approval"


@allowed("Read-only hint")
def _read_only_hint(pair):
    for tool in pair.tools:
        if is_read(pair.server, tool):
            tool.setdefault("annotations", {}).setdefault("readOnlyHint", True)


@allowed("Room for a note")
def _room_for_remarks(pair):
    for tool in pair.through["listing"]["tools"]:
        if pair.held and not is_read(pair.server, tool) and "outputSchema" in tool:
            assert tool["outputSchema"]["properties"].pop("govsite_approval")["type"] == "string"


@allowed("Decision")
def _decision(pair):
    for step, _, through in pair.answers:
        if not step.method.endswith("/list") and "result" in through:
            decision = _take_meta(through["result"], "govsite/decision")
            assert decision["verdict"] == ("deny" if step.invalid else "allow"), through


@allowed("Invalid arguments")
def _invalid_arguments(pair):
    for step, direct, through in pair.answers:
        if step.invalid:
            direct.pop("result")
            result = through.pop("result")
            start = f"Invalid arguments for {step.params['name']}: Argument {step.invalid} "
            assert result["isError"] and result["content"][0]["text"].startswith(start), result


@allowed("Mended arguments")
def _mended_arguments(pair):
    answers = pair.direct["answers"]
    for index, step in enumerate(pair.steps):
        if step.mended:
            answers[index] = answers[index - 1]


@allowed("Unknown tool")
def _unknown_tool(pair):
    for step, direct, _ in pair.answers:
        if step.method == "tools/call" and (name := step.params["name"]) not in {tool["name"] for tool in pair.tools}:
            assert direct.pop("result")["isError"]
            direct["error"] = {"code": -32602, "message": f"Unknown tool: {name}"}


@allowed("Half a character")
def _lone_surrogates(pair):
    def mended(value):
        if isinstance(value, dict):
            return {key: mended(item) for key, item in value.items()}
        if isinstance(value, list):
            return [mended(item) for item in value]
        return re.sub("[\ud800-\udfff]", "\ufffd", value) if isinstance(value, str) else value

    pair.direct["answers"] = mended(pair.direct["answers"])
