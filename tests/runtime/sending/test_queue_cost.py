"""A worker looks for its next action many times a second, so that must not cost more as finished ones pile up."""

from django.db import connection
from django.utils import timezone

from gateway.models import Action
from gateway.runtime.runs.task_runs import start_run
from gateway.runtime.sending import queues

FINISHED = 500


def test_sqlite_looks_at_no_finished_action_to_find_the_next(site):
    site.apply()
    done = {"run": start_run("writer", launcher="test")[0], "state": "done", "created_at": timezone.now(), "quorum": 1}
    Action.objects.bulk_create(Action(id=f"act_{n}", seq=n, arguments={}, binding={}, **done) for n in range(FINISHED))
    steps = []
    # PostgreSQL has no such count, and keeps statistics to choose its indexes by.
    if connection.vendor == "sqlite":
        connection.connection.set_progress_handler(lambda: steps.append(None), 1)
    for find in (queues.next_to_show, queues.next_in_queue, queues.next_message, queues.next_to_undo):
        assert find(Action.objects.filter(hooked=False)) is None
    assert len(steps) < FINISHED
