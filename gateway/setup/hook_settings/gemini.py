from gateway.policy.values import JsonObject
from gateway.setup.hook_settings.form import Hook, Settings, for_every_tool

_PROMPTED = ["run_shell_command", "replace", "write_file", "web_fetch"]
_PROMPTS = "tools.allowed stops Gemini CLI's own prompts. If you remove the hooks, remove that too."


def settings(hook: Hook) -> Settings:
    milliseconds = hook.timeout * 1000
    document: JsonObject = {
        "hooksConfig": {"enabled": True},
        "hooks": {
            "BeforeTool": for_every_tool(_failing_closed(hook), milliseconds, name="govsite-ask"),
            "AfterTool": for_every_tool(hook.after_command, milliseconds, name="govsite-report"),
        },
    }
    if hook.skip_prompts:
        document["tools"] = {"allowed": _PROMPTED}
    path = "/etc/gemini-cli/settings.json" if hook.managed else "~/.gemini/settings.json"
    return hook.settings({path: document}, hook.on_macos("GeminiCli"), _PROMPTS if hook.skip_prompts else "")


def _failing_closed(hook: Hook) -> str:
    """Gemini CLI runs the tool after a time-out, or any failure but a status above 1 with some text.

    This is for bash. macOS has no `timeout`, and Gemini CLI would fill in a variable that had a name.
    """
    watchdog = f"(trap 'kill $!; exit' TERM; sleep {hook.stuck_after} & wait $! && kill -9 $*) >/dev/null 2>&1"
    allowed = "{ kill $! 2>/dev/null; exit 0; }"
    failed = "kill $! 2>/dev/null; echo 'Nothing ran, as Govsite gave no answer.' >&2; exit 2"
    return f"{hook.command} <&0 & set -- $!; {watchdog} & wait $* && {allowed}; {failed}"
