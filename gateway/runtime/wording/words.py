"""A state as people are told it: a word, its tone and a sentence."""

from dataclasses import dataclass
from enum import StrEnum

from gateway.policy.values import JsonObject


class Tone(StrEnum):
    """The stylesheet gives each a symbol as well as a colour."""

    GOOD = "good"
    OPEN = "open"
    BAD = "bad"
    DOUBT = "doubt"
    NEUTRAL = "neutral"


_WORDS = {
    Tone.GOOD: "allow approved done completed undone rolled_back up active connected",
    Tone.OPEN: "ask running waiting staged queued bundled sending applying awaiting_review undoing rolling_back",
    Tone.BAD: "deny rejected refused failed not_sent undo_failed down lapsed",
    Tone.DOUBT: "unknown interrupted conflict withheld halted undo_conflict undo_unknown still_applied "
    "rollback_incomplete",
}
_TONES = {word: tone for tone, words in _WORDS.items() for word in words.split()}


def tone_of(word: str) -> Tone:
    return _TONES.get(word, Tone.NEUTRAL)


@dataclass(frozen=True, slots=True)
class Wording:
    word: str
    tone: Tone
    # It can quote people and servers, but never what the agent may not see.
    sentence: str

    @property
    def is_trouble(self) -> bool:
        return self.tone in (Tone.BAD, Tone.DOUBT)

    def as_json(self) -> JsonObject:
        return {"word": self.word, "tone": self.tone.value, "sentence": self.sentence}


def worded(word: str, *sentences: str, tone: Tone | None = None) -> Wording:
    return Wording(str(word), tone or tone_of(word), " ".join(filter(None, sentences)))
