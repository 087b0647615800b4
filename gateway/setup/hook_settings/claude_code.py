from gateway.policy.values import JsonObject
from gateway.setup.hook_settings.form import Hook, Settings, for_every_tool


def settings(hook: Hook) -> Settings:
    command = f"{hook.command} --skip-prompts" if hook.skip_prompts else hook.command
    after = for_every_tool(hook.after_command, hook.timeout)
    before = for_every_tool(command, hook.timeout, onFailure="block")
    document: JsonObject = {"hooks": {"PreToolUse": before, "PostToolUse": after, "PostToolUseFailure": after}}
    if not hook.managed:
        return hook.settings({"~/.claude/settings.json": document})
    # Another hook could change a call's arguments after Govsite has allowed them.
    document["allowManagedHooksOnly"] = True
    return hook.settings({"/etc/claude-code/managed-settings.json": document}, hook.on_macos("ClaudeCode"))
