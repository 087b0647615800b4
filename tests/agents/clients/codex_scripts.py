"""Codex with its default model, which calls tools from scripts. One that takes over 30 s costs a turn of waiting."""

import json

from tests.agents.clients import codex
from tests.agents.models.scripted import Call

NAME, API, CONFIG, config_for = codex.NAME, codex.API, codex.CONFIG, codex.config_for
LOOK_UP = [Call("exec", 'text(ALL_TOOLS.filter(tool => tool.name.includes("govsite")))')]


def mcp_call(tool, arguments):
    return Call("exec", f"text(await tools.mcp__govsite__{tool}({json.dumps(arguments)}))")


def shell(command):
    return Call("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))")


def write(path):
    return Call("exec", f"text(await tools.apply_patch({json.dumps(codex.write(path).arguments)}))")


def launch(sandbox, model):
    return codex.launch(sandbox, model, choice=())
