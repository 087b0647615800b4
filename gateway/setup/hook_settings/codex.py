import hashlib
import json
from pathlib import Path

from gateway.policy.values import JsonObject
from gateway.setup.hook_settings.form import Hook, Settings, for_every_tool

_HOOKS_FILE = "~/.codex/hooks.json"
_STORED_NAMES = {"PreToolUse": "pre_tool_use", "PostToolUse": "post_tool_use"}
# No hook sees what is typed into a terminal, and without one a command's input is closed.
_FEATURES = "[features]\nhooks = true\nunified_exec_tty = false"
_TRUST = (
    "Codex skips a hook that it does not trust, and says nothing. Open /hooks in Codex, and see that both are trusted. "
    "They will not be if it runs as another user, or if other hooks come first in the file."
)
_PROMPTS = "Codex's own prompts stay on: they are about leaving its sandbox, which no hook is told of."


def settings(hook: Hook) -> Settings:
    events = {
        "PreToolUse": for_every_tool(hook.command, hook.timeout, onFailure="block"),
        "PostToolUse": for_every_tool(hook.after_command, hook.timeout),
    }
    handlers = {event: groups[0]["hooks"][0] for event, groups in events.items()}
    prompts = _PROMPTS if hook.skip_prompts else ""
    # The hosted search runs at the model's provider, where no hook sees it.
    if hook.managed:
        top = 'allow_managed_hooks_only = true\nallowed_web_search_modes = ["disabled"]'
        tables = [_inline(event, handler) for event, handler in handlers.items()]
        return hook.settings({"/etc/codex/requirements.toml": "\n\n".join([top, _FEATURES, *tables])}, prompts)
    tables = [_trusted(_STORED_NAMES[event], handler) for event, handler in handlers.items()]
    config = "\n\n".join(['# Above the first table.\nweb_search = "disabled"', _FEATURES, *tables])
    return hook.settings({_HOOKS_FILE: {"hooks": events}, "~/.codex/config.toml": config}, _TRUST, prompts)


def _inline(event: str, handler: JsonObject) -> str:
    keys = (f"{key} = {_toml(value)}" for key, value in handler.items())
    return "\n".join([f"[[hooks.{event}]]", f"[[hooks.{event}.hooks]]", *keys])


def _trusted(event: str, handler: JsonObject) -> str:
    """What Codex writes when its user trusts this very hook, as the first of its event."""
    identity = {"event_name": event, "hooks": [handler | {"async": False}]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    place = _toml(f"{Path(_HOOKS_FILE).expanduser()}:{event}:0:0")
    return f'[hooks.state.{place}]\ntrusted_hash = "sha256:{hashlib.sha256(text.encode()).hexdigest()}"'


def _toml(value: str | int) -> str:
    return json.dumps(value, ensure_ascii=False)
