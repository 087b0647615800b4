"""Encryption at rest, with a key that is kept outside the database."""

import json

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from gateway.policy.values import Json, dump


class SealError(Exception):
    """The value was encrypted with another key."""


def seal(value: Json) -> str:
    return Fernet(settings.GOVSITE_ENCRYPTION_KEY).encrypt(dump(value).encode()).decode()


def unseal(token: str) -> Json:
    try:
        return json.loads(Fernet(settings.GOVSITE_ENCRYPTION_KEY).decrypt(token))
    except InvalidToken:
        raise SealError(
            "A stored value cannot be decrypted. Restore secrets/encryption-key in GOVSITE_HOME, "
            "or set GOVSITE_ENCRYPTION_KEY to the key that this database was used with."
        ) from None
