import json
from pathlib import Path

from gateway.setup.hook_settings.form import Hook, Settings

_MANAGED_PLUGIN = "/etc/opencode/govsite.js"


def settings(hook: Hook) -> Settings:
    values = json.dumps({"command": hook.words, "env": hook.env, "seconds": hook.stuck_after})
    plugin = f"const HOOK = {values}\n\n{Path(__file__).with_suffix('.js').read_text(encoding='utf-8')}"
    if not hook.managed:
        return hook.settings({"~/.config/opencode/plugins/govsite.js": plugin})
    config = {"plugin": [f"file://{_MANAGED_PLUGIN}"]}
    macos = hook.on_macos("opencode") + " Change the plugin's address to match."
    return hook.settings({_MANAGED_PLUGIN: plugin, "/etc/opencode/opencode.json": config}, macos)
