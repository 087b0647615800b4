"""Codex with a model that calls tools directly."""

import json

from tests.agents.models import responses
from tests.agents.models.scripted import API_KEY, Call
from tests.agents.pinned import installed_file

NAME = "codex"
API = responses
CONFIG = ".codex/config.toml"
OWN_RULES = (".codex/rules/own.rules", 'prefix_rule(pattern=["mkdir"], decision="prompt")')
LOOK_UP = [Call("tool_search", {"query": "govsite"})]


def config_for(server, program, arguments):
    return f"[mcp_servers.{server}]\ncommand = {json.dumps(program)}\nargs = {json.dumps(arguments)}\n"


def mcp_call(tool, arguments, server="govsite"):
    return Call(tool, arguments, namespace=f"mcp__{server}")


def shell(command):
    return Call("exec_command", {"cmd": command})


def write(path):
    return Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+text\n*** End Patch\n")


def launch(sandbox, model, choice=("-m", "gpt-5.5")):
    provider = f'{{name="scripted", base_url="{model.url}/v1", env_key="SCRIPTED_KEY", wire_api="responses"}}'
    settings = ["-c", 'model_provider="scripted"', "-c", f"model_providers.scripted={provider}", *choice]
    codex = installed_file("codex", "@openai/codex-linux-*/vendor/*/bin/codex")
    return [codex, "exec", "--skip-git-repo-check", "-s", "workspace-write", *settings, "go"], {"SCRIPTED_KEY": API_KEY}
