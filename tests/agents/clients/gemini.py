import json
import shutil

from tests.agents.models import generate_content
from tests.agents.models.scripted import API_KEY, Call
from tests.agents.pinned import installed_file

NAME = "gemini"
API = generate_content
CONFIG = ".gemini/settings.json"
OWN_RULES = (
    ".gemini/policies/own.toml",
    """rule = [
        { toolName = "run_shell_command", commandPrefix = "touch", decision = "allow", priority = 1 },
        { toolName = "run_shell_command", commandPrefix = "mkdir", decision = "ask_user", priority = 2 },
    ]""",
)
LOOK_UP = []


def config_for(server, program, arguments):
    return json.dumps({"mcpServers": {server: {"command": program, "args": arguments}}})


def mcp_call(tool, arguments, server="govsite"):
    return Call(f"mcp_{server}_{tool}", arguments)


def shell(command):
    return Call("run_shell_command", {"command": command})


def write(path):
    return Call("write_file", {"file_path": path, "content": "text"})


def launch(sandbox, model):
    gemini = installed_file("gemini", "@google/gemini-cli/bundle/gemini.js")
    (project := sandbox.project / CONFIG).parent.mkdir(exist_ok=True)
    project.write_text(json.dumps({"security": {"auth": {"selectedType": "gemini-api-key"}}}))
    env = {"GEMINI_API_KEY": API_KEY, "GOOGLE_GEMINI_BASE_URL": model.url, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return [shutil.which("node"), gemini, "-m", "gemini-2.5-pro", "-p", "go"], env
