import json

from tests.agents.models import chat_completions
from tests.agents.models.scripted import API_KEY, Call
from tests.agents.pinned import installed_file

NAME = "opencode"
API = chat_completions
CONFIG = ".config/opencode/opencode.json"
OWN_RULES = (CONFIG, '{"permission": {"bash": {"*": "allow", "mkdir *": "deny"}}}')
LOOK_UP = []


def config_for(server, program, arguments):
    return json.dumps({"mcp": {server: {"type": "local", "command": [program, *arguments]}}})


def mcp_call(tool, arguments, server="govsite"):
    return Call(f"{server}_{tool}", arguments)


def shell(command):
    return Call("bash", {"command": command, "description": "A command"})


def write(path):
    return Call("write", {"filePath": path, "content": "text"})


def launch(sandbox, model):
    options = {"baseURL": f"{model.url}/v1", "apiKey": API_KEY}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"model": {}}}
    env = {
        "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"scripted": provider}, "model": "scripted/model"}),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "npm_config_offline": "true",
    }
    return [installed_file("opencode", "opencode-linux-*/bin/opencode"), "run", "go"], env
