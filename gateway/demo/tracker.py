"""An example issue tracker with synthetic data, as an MCP server on stdio."""

from collections import Counter
from datetime import date
from pathlib import Path
from sqlite3 import Connection
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from gateway.demo.hosting import ADDS, OVERWRITES, READS, State, serve
from gateway.demo.tracker_records import SEED, Channel, Delivery, Digest, Draft, Issue, Issues, Note, Status

IssueId = Annotated[str, Field(description="An issue's id, such as ISSUE-1. read_issue lists them.")]


class Tracker:
    """Each method is a tool, and its docstring is what a model reads."""

    def __init__(self, path: Path) -> None:
        self._state = State(path, SEED)

    def read_issue(
        self,
        issue_id: Annotated[str | None, Field(description="Such as ISSUE-1. Leave it out to list all issues.")] = None,
    ) -> Issues:
        """Read one issue with its owner, due date, status and notes, or all issues. An unknown id is an error."""
        with self._state.reading() as database:
            return Issues(issues=_issues(database) if issue_id is None else [_issue(database, issue_id)])

    def read_digest(self, team: Annotated[str, Field(description="A team's name: platform or billing.")]) -> Digest:
        """Summarise a team's issues as they are now. An unknown team is an error that lists the teams."""
        with self._state.reading() as database:
            everything = _issues(database)
        issues = [issue for issue in everything if issue.team == team]
        if not issues:
            teams = ", ".join(sorted({issue.team for issue in everything}))
            raise ToolError(f"There is no team {team!r}. Use one of: {teams}.")
        unfinished = [issue for issue in issues if issue.status != "done"]
        return Digest(
            team=team,
            by_status=dict(Counter(issue.status for issue in issues)),
            blocked=[issue.issue_id for issue in issues if issue.status == "blocked"],
            unowned=[issue.issue_id for issue in unfinished if issue.owner is None],
            next_due=min((issue.due_date for issue in unfinished if issue.due_date), default=None),
        )

    def draft_update(
        self,
        issue_id: IssueId,
        summary: Annotated[str, Field(description="What is new, to follow the issue's facts.", max_length=4000)] = "",
    ) -> Draft:
        """Draft a status update on an issue. It stores and sends nothing. An unknown id is an error."""
        with self._state.reading() as database:
            issue = _issue(database, issue_id)
        facts = f"Owner: {issue.owner or 'nobody'}. Due: {issue.due_date or 'no date'}."
        return Draft(text=f"{issue_id} ({issue.title}) is {issue.status.replace('_', ' ')}. {facts} {summary}".strip())

    def propose_issue_note(
        self,
        issue_id: IssueId,
        text: Annotated[str, Field(description="The note, as plain text.", min_length=1, max_length=4000)],
    ) -> Note:
        """Add a note to an issue and return it with its note_id. An unknown id is an error, and adds nothing."""
        with self._state.writing() as database:
            _issue(database, issue_id)
            added = database.execute("INSERT INTO notes (issue_id, text) VALUES (?, ?) RETURNING *", (issue_id, text))
            return Note(**added.fetchone())

    def remove_issue_note(
        self, note_id: Annotated[int, Field(description="As propose_issue_note returned it.", ge=1, lt=2**53)]
    ) -> Note:
        """Remove a note for good and return it. A note that is unknown or already removed is an error."""
        with self._state.writing() as database:
            row = database.execute("DELETE FROM notes WHERE note_id = ? RETURNING *", (note_id,)).fetchone()
        if row is None:
            raise ToolError(f"There is no note {note_id}. Call read_issue to see an issue's notes.")
        return Note(**row)

    def contact_person(
        self,
        person: Annotated[str, Field(description="Who gets it, such as lead-1 or an issue's owner.")],
        text: Annotated[str, Field(description="The message, as plain text.", min_length=1, max_length=20_000)],
    ) -> Delivery:
        """Send a colleague a message, which cannot be taken back. An unknown person is an error that lists people."""
        with self._state.writing() as database:
            _require_person(database, person)
            sent = database.execute("INSERT INTO deliveries (person, text) VALUES (?, ?) RETURNING *", (person, text))
            return Delivery(**sent.fetchone())

    def read_private_channel(
        self, channel: Annotated[str, Field(description="A private channel's name, such as leads.")]
    ) -> Channel:
        """Read a private channel's messages, oldest first. An unknown channel is an error."""
        with self._state.reading() as database:
            rows = database.execute("SELECT text FROM messages WHERE channel = ? ORDER BY rowid", (channel,)).fetchall()
        if not rows:
            raise ToolError(f"There is no channel {channel!r}. Ask one of its members for the name.")
        return Channel(channel=channel, messages=[row["text"] for row in rows])

    def update_issue(
        self,
        issue_id: IssueId,
        owner: Annotated[str | None, Field(description="The new owner, such as engineer-1.")] = None,
        due_date: Annotated[date | None, Field(description="The new due date, as YYYY-MM-DD.")] = None,
        status: Annotated[Status | None, Field(description="The new status.")] = None,
    ) -> Issue:
        """Set an issue's owner, due date or status. What is left out stays. An unknown id or owner is an error."""
        if owner is None and due_date is None and status is None:
            raise ToolError("There is nothing to change. Give an owner, a due_date or a status.")
        with self._state.writing() as database:
            if owner is not None:
                _require_person(database, owner)
            database.execute(
                "UPDATE issues SET owner = coalesce(?, owner), due_date = coalesce(?, due_date), "
                "status = coalesce(?, status) WHERE issue_id = ?",
                (owner, due_date and due_date.isoformat(), status, issue_id),
            )
            return _issue(database, issue_id)


def _issue(database: Connection, issue_id: str) -> Issue:
    row = database.execute("SELECT * FROM issues WHERE issue_id = ?", (issue_id,)).fetchone()
    if row is None:
        raise ToolError(f"There is no issue {issue_id!r}. Call read_issue with no id to list them.")
    notes = database.execute("SELECT * FROM notes WHERE issue_id = ? ORDER BY note_id", (issue_id,))
    return Issue(**row, notes=[Note(**note) for note in notes])


def _issues(database: Connection) -> list[Issue]:
    return [_issue(database, row[0]) for row in database.execute("SELECT issue_id FROM issues ORDER BY rowid")]


def _require_person(database: Connection, person: str) -> None:
    people = [row[0] for row in database.execute("SELECT person FROM people ORDER BY person")]
    if person not in people:
        raise ToolError(f"There is no person {person!r}. Use one of: {', '.join(people)}.")


def build(path: Path) -> MCPServer:
    tracker, server = Tracker(path), MCPServer("tracker", version="1", log_level="WARNING")
    server.add_tool(tracker.read_issue, title="Read an issue", annotations=READS)
    server.add_tool(tracker.read_digest, title="Read a team's digest", annotations=READS)
    server.add_tool(tracker.draft_update, title="Draft an update", annotations=READS)
    server.add_tool(tracker.propose_issue_note, title="Add a note to an issue", annotations=ADDS)
    server.add_tool(tracker.contact_person, title="Message a person", annotations=ADDS)
    server.add_tool(tracker.read_private_channel, title="Read a private channel", annotations=READS)
    server.add_tool(tracker.remove_issue_note, title="Remove a note", annotations=OVERWRITES)
    server.add_tool(tracker.update_issue, title="Set owner, due date or status", annotations=OVERWRITES)
    return server


if __name__ == "__main__":
    serve(build, __doc__)
