"""What the test knows of a real server: how to start it, on what state, and what to ask of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.rig.installs import installed

PINS = Path(__file__).parent / "pins"
TEXT = 'Grüße, 世界! 🧪 עברית e\u0301 \u2028 "quoted" \\ <b>&amp;</b> ${HOME} {{x}}\ttab'


@dataclass(frozen=True)
class Step:
    """One request. `shows` must be in the direct answer, so that two sides that fail alike prove nothing."""

    method: str
    params: dict
    shows: str
    progress: bool = False
    # The argument for which Govsite refuses the call, as it breaks the schema.
    invalid: str = ""
    # Whether it is the step before it with a slip, which the server refuses and Govsite mends.
    mended: bool = False


def call(tool, shows, /, **arguments):
    return Step("tools/call", {"name": tool, "arguments": arguments}, shows)


def with_progress(step):
    return replace(step, progress=True)


def mended(step):
    return replace(step, mended=True)


def invalid(argument, step):
    return replace(step, invalid=argument)


@dataclass(frozen=True, kw_only=True)
class Server:
    """It runs in a folder of its own, which `command`, `steps` and `prepare` are given."""

    command: Callable[[Path], list]
    steps: Callable[[Path], list[Step]]
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    prepare: Callable[[Path], None] | None = None
    # The path of its endpoint, if it is reached over HTTP.
    endpoint: str = ""
    # Whether it speaks 2026-07-28 itself.
    stateless: bool = False
    # Tools that the policy calls reads, beside those that the server marks so.
    reads: Sequence[str] = ()
    # Patterns of text that differs between two direct runs, such as the time.
    varying: Sequence[str] = ()
    # Further keys of the policy, by tool.
    settings: Mapping[str, dict] = field(default_factory=dict)
    # Tools that it lists only for a client with a capability that Govsite does not declare to it.
    conditional: Sequence[str] = ()


def from_npm(name):
    return installed(PINS / "npm") / "node_modules" / ".bin" / name


def from_pypi(pins, name):
    return installed(PINS / pins) / "bin" / name
