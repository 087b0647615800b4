"""The built-in tools of the coding clients, by the names that their hooks give them."""

from dataclasses import dataclass
from enum import Enum


class Does(Enum):
    RUNS = "Runs a shell command."
    READS = "Reads or searches files."
    EDITS = "Changes files."
    DELETES = "Deletes a file."
    FETCHES = "Fetches a page from the web."
    SEARCHES = "Searches the web."
    NOTES = "Keeps the agent's own notes, or tells it about its own session."
    OTHER = "One of the client's own tools."


@dataclass(frozen=True, slots=True)
class OwnTool:
    """The fields after `does` name its arguments."""

    does: Does
    # The file or folder that it works on, or in. Left out of a call, that is the client's `cwd`.
    path: str = ""
    # Free text, and then values of any type, with spaces between. None changes which files it reaches.
    texts: str = ""
    options: str = ""
    # File patterns under `path`: one, or a list.
    patterns: str = ""
    patch: str = ""
    # Given a relative path that does not exist, it takes any file in the project whose path ends so.
    guesses: bool = False

    @property
    def names_files(self) -> bool:
        return self.does in (Does.READS, Does.EDITS, Does.DELETES)

    @property
    def arguments(self) -> list[str]:
        return " ".join((self.path, self.patterns, self.patch, self.texts, self.options)).split()


def _each(does: Does, names: str) -> dict[str, OwnTool]:
    return dict.fromkeys(names.split(), OwnTool(does))


_CLAUDE_CODE = {
    "Bash": OwnTool(Does.RUNS, texts="description", options="timeout run_in_background"),
    "Monitor": OwnTool(Does.RUNS, texts="description", options="timeout_ms persistent"),
    "Read": OwnTool(Does.READS, "file_path", options="offset limit pages allow_large"),
    "Glob": OwnTool(Does.READS, "path", patterns="pattern"),
    "Grep": OwnTool(
        Does.READS,
        "path",
        "pattern",
        "type output_mode multiline context head_limit offset -A -B -C -i -n -o",
        patterns="glob",
    ),
    "Edit": OwnTool(Does.EDITS, "file_path", "old_string new_string", "replace_all"),
    "Write": OwnTool(Does.EDITS, "file_path", "content"),
    "NotebookEdit": OwnTool(Does.EDITS, "notebook_path", "new_source", "cell_id cell_type edit_mode"),
    "WebFetch": OwnTool(Does.FETCHES, texts="url prompt"),
    "WebSearch": OwnTool(Does.SEARCHES, texts="query"),
    **_each(Does.NOTES, "TodoWrite TaskCreate TaskGet TaskList TaskUpdate TaskOutput EnterPlanMode ExitPlanMode"),
    **_each(Does.NOTES, "AskUserQuestion ToolSearch ListAgents CronList ReportFindings"),
    **_each(Does.OTHER, "Agent Skill Workflow SendMessage TaskStop ScheduleWakeup CronCreate CronDelete"),
    **_each(Does.OTHER, "EnterWorktree ExitWorktree"),
}
_CODEX = {
    "Bash": OwnTool(Does.RUNS),
    "apply_patch": OwnTool(Does.EDITS, patch="command"),
    "view_image": OwnTool(Does.READS, "path", options="detail"),
    **_each(Does.NOTES, "update_plan request_user_input request_user_input_async send_message_to_user_async"),
    # Its hook runs a namespace and a name together.
    **_each(Does.NOTES, "list_agent_models clockcurr_time clocksleep goalscreate_goal goalsget_goal goalsupdate_goal"),
    **_each(Does.NOTES, "message_userrequest_user_input collaborationlist_agents collaborationwait_agent"),
    **_each(Does.OTHER, "spawn_agent collaborationspawn_agent collaborationsend_message collaborationfollowup_task"),
    **_each(Does.OTHER, "collaborationinterrupt_agent"),
}
_GEMINI = {
    "run_shell_command": OwnTool(Does.RUNS, "dir_path", "description", "is_background delay_ms"),
    "read_file": OwnTool(Does.READS, "file_path", options="start_line end_line"),
    "read_many_files": OwnTool(
        Does.READS, options="exclude recursive useDefaultExcludes file_filtering_options", patterns="include"
    ),
    "list_directory": OwnTool(Does.READS, "dir_path", options="ignore file_filtering_options"),
    "glob": OwnTool(
        Does.READS, "dir_path", options="case_sensitive respect_git_ignore respect_gemini_ignore", patterns="pattern"
    ),
    "grep_search": OwnTool(
        Does.READS,
        "dir_path",
        "pattern",
        "exclude_pattern names_only case_sensitive fixed_strings context after before no_ignore"
        " max_matches_per_file total_max_matches",
        patterns="include_pattern",
    ),
    "replace": OwnTool(Does.EDITS, "file_path", "old_string new_string instruction", "allow_multiple", guesses=True),
    "write_file": OwnTool(Does.EDITS, "file_path", "content"),
    "web_fetch": OwnTool(Does.FETCHES, texts="prompt url"),
    "google_web_search": OwnTool(Does.SEARCHES, texts="query"),
    **_each(Does.NOTES, "write_todos update_topic enter_plan_mode exit_plan_mode ask_user complete_task"),
    **_each(Does.NOTES, "list_background_processes read_background_output get_internal_docs"),
    **_each(Does.OTHER, "invoke_agent activate_skill"),
}
_OPENCODE = {
    "bash": OwnTool(Does.RUNS, "workdir", "description", "timeout"),
    "read": OwnTool(Does.READS, "filePath", options="offset limit"),
    "glob": OwnTool(Does.READS, "path", patterns="pattern"),
    "grep": OwnTool(Does.READS, "path", "pattern", patterns="include"),
    "edit": OwnTool(Does.EDITS, "filePath", "oldString newString", "replaceAll"),
    "write": OwnTool(Does.EDITS, "filePath", "content"),
    "apply_patch": OwnTool(Does.EDITS, patch="patchText"),
    "webfetch": OwnTool(Does.FETCHES, texts="url", options="format timeout"),
    "websearch": OwnTool(Does.SEARCHES, texts="query"),
    **_each(Does.NOTES, "todowrite question plan_exit invalid"),
    **_each(Does.OTHER, "task skill"),
}
_CURSOR = {
    "Shell": OwnTool(Does.RUNS, "own_cwd", options="timeout"),
    "Read": OwnTool(Does.READS, "file_path", options="offset limit"),
    "Grep": OwnTool(Does.READS, "file_path", "pattern", "output_mode", patterns="glob"),
    "Write": OwnTool(Does.EDITS, "file_path", "content"),
    "Delete": OwnTool(Does.DELETES, "file_path"),
    "WebFetch": OwnTool(Does.FETCHES, texts="url"),
    "WebSearch": OwnTool(Does.SEARCHES),
    **_each(Does.OTHER, "Task"),
}
OWN_TOOLS = {"claude-code": _CLAUDE_CODE, "codex": _CODEX, "gemini": _GEMINI, "opencode": _OPENCODE, "cursor": _CURSOR}

# These can type into a program that they have started, and ask no hook about it.
TYPE_UNHOOKED = frozenset({"codex"})
# Any call from the client may carry these.
_ON_EVERY_CALL = {"gemini": ["wait_for_previous"]}


def own_tool(client: str, name: str) -> OwnTool | None:
    return OWN_TOOLS.get(client, {}).get(name)


def understood_arguments(client: str, tool: OwnTool) -> list[str]:
    """With any other, a call may do more than its `command` or its `paths` say."""
    judged = "command" if tool.does is Does.RUNS else "paths"
    return [judged, "cwd", *tool.arguments, *_ON_EVERY_CALL.get(client, ())]
