"""Masking, between the server and everything else."""

from dataclasses import replace

from gateway.policy.masking.mask import Mask, Unmaskable
from gateway.runtime.sending.pending import Outcome, Status
from gateway.runtime.state.replies import error_result, text_of
from gateway.upstreams.progress import Progress


def masked(mask: Mask, outcome: Outcome) -> Outcome:
    if outcome.status is Status.NOT_SENT:
        return replace(outcome, result=error_result(mask.text(text_of(outcome.result))))
    try:
        return replace(outcome, result=mask.result(outcome.result))
    except Unmaskable as error:
        ending = {Status.DONE: "The tool ran", Status.FAILED: "The tool failed"}.get(outcome.status, "No answer came")
        return replace(outcome, result=error_result(f"{ending}, and its result is withheld. {error}"))


def without_messages(progress: Progress) -> Progress:
    """A field cannot be located in a progress message, so only the figures are passed on."""

    async def relay(done: float, total: float | None, message: str | None) -> None:
        await progress(done, total, None)

    return relay
