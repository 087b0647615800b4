"""The parts of the conformance benchmark that need no suite."""

import json
import subprocess

import pytest

from evals.benchmarks.conformance.__main__ import NODE, fault_of
from tests.rig.programs import program


def test_the_suites_imports_load_on_every_supported_node(tmp_path):
    script = tmp_path / "suite.mjs"
    script.write_text('import { existsSync, globSync } from "fs"; console.log(existsSync("."), typeof globSync);')
    assert subprocess.check_output([program("node"), *NODE[1:], script], text=True) == "true function\n"


@pytest.mark.parametrize(
    ("statuses", "passes"),
    [
        (["SUCCESS", "INFO"], True),
        (["SUCCESS", "WARNING"], False),
        (["SUCCESS", "FAILURE"], False),
        (["SKIPPED"], False),
    ],
)
def test_a_scenario_passes_only_by_a_success_of_its_own(tmp_path, statuses, passes):
    (folder := tmp_path / "server-tools-list-2026-01-01").mkdir()
    (folder / "checks.json").write_text(json.dumps([{"id": "check", "status": status} for status in statuses]))
    assert (not fault_of(tmp_path, "tools-list")) is passes
    assert fault_of(tmp_path, "tools") == "no check succeeded"
