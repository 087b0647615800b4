"""The previews that init proposes: a file as it is now, and what a commit would hold."""

import re
from collections.abc import Mapping

from gateway.policy.offers.conditions import argument
from gateway.policy.schema.kinds import kinds_of, plain_name
from gateway.policy.schema.subschemas import Place
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import PreviewSpec

_WRITES_A_FILE = re.compile(r"((over)?write|create|save)(text)?file")
_READS_A_FILE = re.compile(r"(read|get)(text)?file(contents?)?")
_COMMITS = re.compile(r"(git)?commit")
_SHOWS_STAGED = re.compile(r"(git)?diff(staged|cached)")


def propose_preview(definition: JsonObject, reads: Mapping[str, JsonObject]) -> PreviewSpec | None:
    """`reads` has the definitions of the same server's reads, by their names in the policy."""
    kinds, name = kinds_of(definition), plain_name(definition["name"])
    # Any further argument, such as a mode that appends or commits all files, could make the preview untrue.
    others = _arguments(definition) - set(kinds.paths)
    if _WRITES_A_FILE.fullmatch(name) and others == {kinds.content}:
        wanted, compare = _READS_A_FILE, kinds.content
    elif _COMMITS.fullmatch(name) and others == {"message"}:
        wanted, compare = _SHOWS_STAGED, ""
    else:
        return None
    paths = set(kinds.paths)
    if not paths <= _required(definition):
        return None
    fitting = [
        tool
        for tool, read in reads.items()
        if wanted.fullmatch(plain_name(read["name"])) and _required(read) <= paths <= _arguments(read)
    ]
    if not fitting:
        return None
    tool = min(fitting, key=lambda tool: "deprecated" in reads[tool].get("description", "").lower())
    return PreviewSpec(tool=tool, args={path: argument(path) for path in kinds.paths}, compare=compare)


def _arguments(definition: JsonObject) -> set[str]:
    return set(Place.top(definition["inputSchema"]).names)


def _required(definition: JsonObject) -> set[str]:
    return {name for node in Place.top(definition["inputSchema"]).nodes for name in node.get("required", ())}
