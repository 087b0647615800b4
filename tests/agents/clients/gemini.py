import json
import shutil

from tests.agents.models import generate_content
from tests.agents.models.scripted import API_KEY, Call
from tests.agents.pinned import installed_file

API = generate_content
CONFIG = ".gemini/settings.json"
LOOK_UP = []


def config_for(server, program, arguments):
    return json.dumps({"mcpServers": {server: {"command": program, "args": arguments}}})


def mcp_call(tool, arguments):
    return Call(f"mcp_govsite_{tool}", arguments)


def launch(sandbox, model):
    gemini = installed_file("gemini", "@google/gemini-cli/bundle/gemini.js")
    (project := sandbox.project / CONFIG).parent.mkdir(exist_ok=True)
    project.write_text(json.dumps({"security": {"auth": {"selectedType": "gemini-api-key"}}}))
    env = {"GEMINI_API_KEY": API_KEY, "GOOGLE_GEMINI_BASE_URL": model.url, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return [shutil.which("node"), gemini, "-m", "gemini-2.5-pro", "-p", "go"], env
