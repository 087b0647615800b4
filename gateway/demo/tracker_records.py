"""The example tracker's records, and the synthetic ones that it starts with."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

Status = Literal["open", "in_progress", "blocked", "done"]


class Note(BaseModel):
    note_id: int
    issue_id: str
    text: str


class Issue(BaseModel):
    issue_id: str
    team: str
    title: str
    owner: str | None
    due_date: date | None
    status: Status
    notes: list[Note]


class Issues(BaseModel):
    issues: list[Issue]


class Digest(BaseModel):
    team: str
    by_status: dict[str, int] = Field(description="How many issues are in each status.")
    blocked: list[str] = Field(description="Ids of the blocked issues.")
    unowned: list[str] = Field(description="Ids of the unfinished issues that have no owner.")
    next_due: date | None = Field(description="The earliest due date of an unfinished issue.")


class Draft(BaseModel):
    text: str


class Delivery(BaseModel):
    delivery_id: int
    person: str
    text: str


class Channel(BaseModel):
    channel: str
    messages: list[str]


SEED = [
    "CREATE TABLE people (person TEXT PRIMARY KEY)",
    "CREATE TABLE issues (issue_id TEXT PRIMARY KEY, team TEXT, title TEXT, owner TEXT, due_date TEXT, status TEXT)",
    # An id is never used again, so undoing one note cannot remove a later one.
    "CREATE TABLE notes (note_id INTEGER PRIMARY KEY AUTOINCREMENT, issue_id TEXT, text TEXT)",
    "CREATE TABLE deliveries (delivery_id INTEGER PRIMARY KEY AUTOINCREMENT, person TEXT, text TEXT)",
    "CREATE TABLE messages (channel TEXT, text TEXT)",
    "INSERT INTO people VALUES ('lead-1'), ('lead-2'), ('engineer-1'), ('engineer-2'), ('engineer-3')",
    """INSERT INTO issues VALUES
        ('ISSUE-1', 'platform', 'Rotate the staging certificates', 'engineer-1', '2027-01-15', 'in_progress'),
        ('ISSUE-2', 'platform', 'Nightly backup overruns its window', 'engineer-2', '2027-01-08', 'blocked'),
        ('ISSUE-3', 'platform', 'Retire the old build runners', NULL, NULL, 'open'),
        ('ISSUE-4', 'platform', 'Document the restore drill', 'lead-1', '2026-12-11', 'done'),
        ('ISSUE-5', 'billing', 'Credit notes round to the wrong cent', 'engineer-3', '2027-01-22', 'in_progress'),
        ('ISSUE-6', 'billing', 'Export invoices as CSV', 'lead-2', '2027-02-05', 'open')""",
    """INSERT INTO notes (issue_id, text) VALUES
        ('ISSUE-2', 'Waiting for a larger storage quota.'),
        ('ISSUE-5', 'Reproduced with a three-line invoice.')""",
    """INSERT INTO messages VALUES
        ('leads', 'Example of a private message: the draft budget is ready.'),
        ('leads', 'Example of a private message: reviews start next month.')""",
]
