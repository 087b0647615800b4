"""A client's file as a document: JSON with comments, or TOML."""

import json
import re
import tomllib
from collections import Counter
from pathlib import Path

import jsonc  # type: ignore[import-untyped]

from gateway.policy.values import Json, JsonObject
from gateway.refusals import Refused

# Claude Code keeps its history in the same file.
MAX_CONFIG_BYTES = 64 * 1024 * 1024
_DEEPEST = 100

_CODEX_TABLE = re.compile(r"^[ \t]*\[mcp_servers\b", re.MULTILINE)


def read_document(path: Path) -> JsonObject:
    """Fractions stay as they were written, and in JSON all numbers do, since each may become an argument."""
    text = read_text(path)
    try:
        if path.suffix.lower() == ".toml" or _CODEX_TABLE.search(text):
            return _shallow(tomllib.loads(text, parse_float=str))
        return _shallow(object_at(_json(path, text)))
    except tomllib.TOMLDecodeError as error:
        raise Refused(f"{path}: This is not valid TOML. {error}.") from None
    except ValueError:
        # Python has a limit on an integer's digits.
        raise Refused(f"{path} has a number that is too long. Write it in quotation marks.") from None
    except RecursionError:
        raise Refused(f"{path} is nested too deeply to be a client's config.") from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_CONFIG_BYTES + 1)
        if len(data) > MAX_CONFIG_BYTES:
            raise Refused(f"{path} is over {MAX_CONFIG_BYTES:,} bytes. Copy its mcpServers to a file of their own.")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refused(f"{path}, line {line}: This is not UTF-8 text. Save the file as UTF-8.") from None


def object_at(value: Json, *keys: str) -> JsonObject:
    """Empty if there is no object there."""
    found = value if isinstance(value, dict) else {}
    return object_at(found.get(keys[0]), *keys[1:]) if keys else found


def objects_in(value: Json) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _shallow(document: JsonObject) -> JsonObject:
    """What reads it recurses, and may not get as deep as its parser did. TOML's dotted keys have no limit at all."""
    level: list[Json] = [document]
    for _ in range(_DEEPEST):
        members = (member for value in level for member in (value.values() if isinstance(value, dict) else value))
        level = [member for member in members if isinstance(member, dict | list)]
    if level:
        raise RecursionError
    return document


def _json(path: Path, text: str) -> Json:
    def without_repeats(pairs: list[tuple[str, Json]]) -> JsonObject:
        if len(members := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise Refused(f"{path} has the key {key!r} twice in one object. Remove or rename one.")
        return members

    try:
        return jsonc.loads(text, object_pairs_hook=without_repeats, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        # The parser does not count the lines that block comments and trailing commas took up.
        further = " or below" if error.doc.count("\n") < text.count("\n") else ""
        line = min(error.lineno, text.count("\n") + 1)
        raise Refused(f"{path}, line {line}{further}: This is not valid JSON. {error.msg}.") from None
