import json

from tests.agents.models import messages
from tests.agents.models.scripted import API_KEY, Call
from tests.agents.pinned import installed_file

NAME = "claude-code"
API = messages
CONFIG = ".claude.json"
OWN_RULES = (".claude/settings.json", '{"permissions": {"allow": ["Bash"], "ask": ["Bash(mkdir *)"]}}')
LOOK_UP = [Call("ToolSearch", {"query": "govsite"})]


def config_for(server, program, arguments):
    return json.dumps({"mcpServers": {server: {"type": "stdio", "command": program, "args": arguments}}})


def mcp_call(tool, arguments, server="govsite"):
    return Call(f"mcp__{server}__{tool}", arguments)


def shell(command):
    return Call("Bash", {"command": command})


def write(path):
    return Call("Write", {"file_path": path, "content": "text"})


def launch(sandbox, model):
    claude = installed_file("claude-code", "@anthropic-ai/claude-code-linux-*/claude")
    env = {"ANTHROPIC_API_KEY": API_KEY, "ANTHROPIC_BASE_URL": model.url}
    return [claude, "-p", "go", "--permission-mode", "default"], env
