"""The messages that would have waited in bundles under the draft."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from evals.replay.past import Past, PastRun
from gateway.policy.controls import contact
from gateway.policy.decisions import Allow, Call, Charge
from gateway.policy.history import Bundle


@dataclass(frozen=True, slots=True)
class Message:
    run: PastRun
    call: Call
    # Its action, if it really waited for the same moment. The log then says when it went, which is a little later.
    action: str


@dataclass(slots=True)
class Parcel:
    bundle: Bundle
    interruption: Charge
    messages: list[Message] = field(default_factory=list)


class Outbox:
    def __init__(self, past: Past) -> None:
        self._past = past
        self._parcels: dict[str, Parcel] = {}

    def __bool__(self) -> bool:
        return bool(self._parcels)

    def add(self, message: Message, allowed: Allow, seq: int) -> None:
        queued = allowed.queued
        assert queued is not None
        if not queued.bundle:
            kind = contact.bundle_kind(allowed.tool, message.call.arguments, message.run.person)
            bundle = Bundle(kind=kind, id=str(seq), due=queued.due, texts=())
            self._parcels[bundle.id] = Parcel(bundle, queued.interruption)
        parcel = self._parcels[queued.bundle or str(seq)]
        self._fill(parcel, [*parcel.messages, message])

    def cancel(self, action: str) -> None:
        for parcel in list(self._parcels.values()):
            if any(message.action == action for message in parcel.messages):
                self._fill(parcel, [message for message in parcel.messages if message.action != action])

    def take_due(self, now: datetime, released: set[str]) -> Iterator[tuple[datetime, Charge, list[Message]]]:
        for parcel in sorted((p for p in self._parcels.values() if p.bundle.due <= now), key=lambda p: p.bundle.due):
            messages = parcel.messages
            actions = {message.action for message in messages} - {""}
            if not actions or released & actions:
                self._fill(parcel, [])
                yield now if actions else parcel.bundle.due, parcel.interruption, messages

    def _fill(self, parcel: Parcel, messages: list[Message]) -> None:
        texts = tuple(contact.message_of(message.call.arguments).text for message in messages)
        parcel.messages, parcel.bundle = messages, replace(parcel.bundle, texts=texts)
        if not messages:
            del self._parcels[parcel.bundle.id]
        account = parcel.interruption.account
        self._past.waiting[account] = [p.bundle for p in self._parcels.values() if p.interruption.account == account]
