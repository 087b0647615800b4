import json

from tests.agents.models import messages
from tests.agents.models.scripted import API_KEY, Call
from tests.agents.pinned import installed_file

API = messages
CONFIG = ".claude.json"
LOOK_UP = [Call("ToolSearch", {"query": "govsite"})]


def config_for(server, program, arguments):
    return json.dumps({"mcpServers": {server: {"type": "stdio", "command": program, "args": arguments}}})


def mcp_call(tool, arguments):
    return Call(f"mcp__govsite__{tool}", arguments)


def launch(sandbox, model):
    claude = installed_file("claude-code", "@anthropic-ai/claude-code-linux-*/claude")
    env = {"ANTHROPIC_API_KEY": API_KEY, "ANTHROPIC_BASE_URL": model.url}
    return [claude, "-p", "go", "--permission-mode", "default"], env
