"""Programs written against a release keep working.

A release's `names.txt` has a line for each module: its name, its public classes, and its public functions with their
parameters.
"""

import ast
import inspect
import subprocess
import sys
from importlib import import_module

import pytest

from gateway.moved import MOVED
from tests.rig.programs import CHECKOUT

RELEASED = [
    (module, item.partition("(")[0], set(filter(None, item.partition("(")[2].rstrip(")").split(","))))
    for listing in sorted(CHECKOUT.glob("tests/upgrade/releases/*/names.txt"))
    for module, *items in map(str.split, listing.read_text().splitlines())
    for item in items
]
GONE = {old for old, new in MOVED.items() if new is None}
# Each takes an object that only the gateway makes, and names its parameter after that object's class.
RENAMED_PARAMETERS = {
    "gateway.runtime.observed:observed_send": {"errand"},
    "gateway.runtime.served:answer": {"errand"},
    "gateway.upstreams.diagnosis:diagnose": {"link", "delivery"},
}


def test_every_released_function_and_class_has_its_old_name_and_parameters():
    assert len(RELEASED) > 1000
    lacking = {}
    for module, name, parameters in RELEASED:
        if (old := f"{module}:{name}") in GONE:
            continue
        found = getattr(import_module(module), name, None)
        if found is None:
            lacking[old] = "gone"
        elif parameters:
            lacking[old] = parameters - set(inspect.signature(found, follow_wrapped=True).parameters)
    assert {old: what for old, what in lacking.items() if what} == RENAMED_PARAMETERS


def test_every_line_of_the_table_leads_somewhere():
    for new in filter(None, MOVED.values()):
        module, _, path = new.partition(":")
        found = import_module(module)
        assert not path or hasattr(found, path.partition(".")[0]), new


def test_an_old_name_is_the_same_object_in_a_new_process():
    program = """
import gateway.policy.specs
from gateway.policy.check import check
from gateway.policy.outline import *
from gateway.runtime import keys
from evals.harness import play
import evals.harness.playing, gateway.identity.keys, gateway.policy.check.whole_policy, gateway.policy.file.yaml_tree
assert keys.create_key is gateway.identity.keys.create_key
assert (check, play) == (gateway.policy.check.whole_policy.check, evals.harness.playing.play)
assert read_outline is gateway.policy.file.yaml_tree.read_tree
assert gateway.policy.specs.ServerSpec(url="http://127.0.0.1/", prompts={}).shelves.keys() == {"prompts"}
"""
    subprocess.run([sys.executable, "-W", "error", "-c", f"import django; django.setup(){program}"], check=True)


def test_setting_an_old_name_sets_the_new_one(monkeypatch):
    sender = import_module("gateway.runtime.sending.sender")
    usual = sender.RETRY_SECONDS
    with monkeypatch.context() as patches:
        patches.setattr("gateway.runtime.courier.RETRY_SECONDS", 7)
        assert sender.RETRY_SECONDS == 7
    assert usual == sender.RETRY_SECONDS


def test_a_part_of_a_mechanism_that_is_gone_says_so():
    with pytest.raises(ImportError, match="no longer has"):
        import_module("gateway.policy.wire").fields_of  # noqa: B018


def test_the_project_uses_no_old_name():
    """mypy sees to the source, where an old name does not exist. This sees to the tests."""
    used = []
    for path in (path for path in CHECKOUT.glob("tests/**/*.py") if "node_modules" not in path.parts):
        imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        for module, name in ((node.module, alias.name) for node in imports for alias in node.names):
            if not is_file(f"{module}.{name}") and {f"{module}.{name}", f"{module}:{name}", module} & MOVED.keys():
                used.append(f"{path}: {module}.{name}")
    assert used == []


def is_file(module):
    path = CHECKOUT.joinpath(*module.split("."))
    return path.with_suffix(".py").exists() or (path / "__init__.py").exists()
