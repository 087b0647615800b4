import shlex

from gateway.policy.values import JsonObject
from gateway.setup.hook_settings.form import Hook, Settings

_UNTESTED = (
    "These settings follow Cursor's documentation, and are untested. "
    "Stop the gateway, and see that Cursor then runs no command."
)


def settings(hook: Hook) -> Settings:
    # With failClosed, Cursor takes silence for a failure.
    allow = shlex.quote('{"permission": "allow"}')
    before = f'said=$({hook.command}) || exit 2; [ "$said" ] || said={allow}; printf %s "$said"'
    after = [_entry(hook, hook.after_command)]
    hooks = {"preToolUse": [_entry(hook, before) | {"failClosed": True}], "postToolUse": after}
    path = "/etc/cursor/hooks.json" if hook.managed else "~/.cursor/hooks.json"
    document = {"version": 1, "hooks": hooks | {"postToolUseFailure": after}}
    return hook.settings({path: document}, _UNTESTED, hook.on_macos("Cursor"))


def _entry(hook: Hook, script: str) -> JsonObject:
    return {"command": shlex.join(["/bin/sh", "-c", script]), "timeout": hook.timeout}
