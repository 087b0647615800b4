"""One send of a form, as every process sees it. The first to claim it handles it, and the others get its answer."""

import base64
import json
import time
from contextlib import suppress
from datetime import timedelta

from cryptography.fernet import Fernet, InvalidToken
from django.db import IntegrityError, transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from gateway.models import SentForm
from gateway.policy.values import Json, JsonObject

# A repeat this soon after the answer is taken for a double click.
ANSWER_SECONDS = 10
WAIT_SECONDS = 30
_REMEMBERED = timedelta(days=30)


class Send:
    def __init__(self, content: Json) -> None:
        """`content` is all that two sends must share to be the same. Part of it is random, and is never stored."""
        text = json.dumps(content)
        self.id = salted_hmac("sent form", text, algorithm="sha256").hexdigest()
        self._cipher = Fernet(base64.urlsafe_b64encode(salted_hmac("its answer", text, algorithm="sha256").digest()))
        self._row = SentForm.objects.filter(id=self.id)

    def claim(self) -> SentForm | None:
        """Nothing if it is the caller's to handle. Otherwise the earlier send, once that is answered or overdue."""
        while True:
            if (earlier := self._row.first()) is None:
                with suppress(IntegrityError), transaction.atomic():
                    SentForm.objects.create(id=self.id, at=timezone.now())
                    _forget_old()
                    return None
            elif earlier.place or abs(timezone.now() - earlier.at) > timedelta(seconds=WAIT_SECONDS):
                return earlier
            time.sleep(0.05)

    def release(self) -> None:
        """It changed nothing, so a repeat is handled afresh."""
        self._row.delete()

    def record(self, answer: JsonObject, *, place: str, notice: str) -> None:
        sealed = self._cipher.encrypt(json.dumps(answer).encode()).decode()
        self._row.update(at=timezone.now(), answer=sealed, place=place, notice=notice)

    def fresh_answer(self, earlier: SentForm) -> JsonObject | None:
        try:
            answer: JsonObject = json.loads(self._cipher.decrypt(earlier.answer, ttl=ANSWER_SECONDS))
        except InvalidToken:
            return None
        return answer


def _forget_old() -> None:
    now = timezone.now()
    SentForm.objects.filter(at__lt=now - _REMEMBERED).delete()
    SentForm.objects.filter(at__lt=now - timedelta(seconds=ANSWER_SECONDS)).exclude(answer="").update(answer="")
