from gateway.policy.values import JsonObject
from gateway.setup.hook_settings.form import Hook, Settings, for_every_tool

# With these, bash reads no start-up file. If one printed anything, Gemini CLI would not see a denial, and run the tool.
_QUIET = {"BASH_ENV": "", "SHLVL": "1"}
_NO_PROMPTS = """\
[[rule]]
toolName = ["run_shell_command", "replace", "write_file", "web_fetch"]
decision = "allow"
priority = 0
modes = ["default", "autoEdit"]
allowRedirection = true"""
_VARIABLES = "Gemini CLI will no longer load a project's .env, which its agent can write. Use .gemini/.env."
_PROMPTS = "policies/govsite.toml stops Gemini CLI's own prompts. If you remove the hooks, remove that too."


def settings(hook: Hook) -> Settings:
    milliseconds = hook.timeout * 1000
    document = {
        "hooksConfig": {"enabled": True},
        "hooks": {
            "BeforeTool": for_every_tool(_failing_closed(hook), milliseconds, name="govsite-ask", env=_QUIET),
            "AfterTool": for_every_tool(hook.after_command, milliseconds, name="govsite-report", env=_QUIET),
        },
        # A variable such as LD_PRELOAD would run the agent's own code in the hook, and in every command.
        "advanced": {"ignoreLocalEnv": True},
    }
    folder = "/etc/gemini-cli" if hook.managed else "~/.gemini"
    files: dict[str, JsonObject | str] = {f"{folder}/settings.json": document}
    if hook.skip_prompts:
        files[f"{folder}/policies/govsite.toml"] = _NO_PROMPTS
    return hook.settings(files, _VARIABLES, hook.on_macos("GeminiCli"), _PROMPTS if hook.skip_prompts else "")


def _failing_closed(hook: Hook) -> str:
    """Gemini CLI runs the tool after a time-out, or any failure but a status above 1 with some text.

    This is for bash. macOS has no `timeout`, and Gemini CLI would fill in a variable that had a name.
    """
    watchdog = f"(trap 'kill $!; exit' TERM; sleep {hook.stuck_after} & wait $! && kill -9 $*) >/dev/null 2>&1"
    allowed = "{ kill $! 2>/dev/null; exit 0; }"
    failed = "kill $! 2>/dev/null; echo 'Nothing ran, as Govsite gave no answer.' >&2; exit 2"
    return f"{hook.command} <&0 & set -- $!; {watchdog} & wait $* && {allowed}; {failed}"
