"""How a run stands. `state/run_states.py` works out its state and its detail."""

from gateway.models import Run
from gateway.runtime.wording.words import Tone, Wording, worded

# For a run with no detail.
_SENTENCES: dict[str, str] = {
    Run.State.RUNNING: "It has not ended.",
    Run.State.AWAITING_REVIEW: "It is finished, and a request waits.",
    Run.State.APPLYING: "It is finished, and some of its actions are still to be sent or answered.",
    Run.State.COMPLETED: "Nothing is left to do.",
}


def of_run(run: Run, *, overdue: bool = False) -> Wording:
    """`overdue` says that all its waiting requests have expired, though no gateway has closed them yet."""
    if overdue and run.state == Run.State.AWAITING_REVIEW:
        return worded("expired", "It is finished, and nobody decided in time what it waited for.")
    sentence = run.detail or _SENTENCES.get(run.state, "")
    if run.state != Run.State.COMPLETED:
        return worded(run.state, sentence)
    if run.rollback_by:
        # It stays `completed` until all of it is undone, which must not look like success.
        return worded("rollback_incomplete", sentence)
    # A completed task run has a detail only if it did not get all that it asked for.
    return worded(run.state, sentence, tone=Tone.NEUTRAL if run.detail and not run.standing else None)
