"""Encryption at rest, with a key that is kept outside the database."""

import json

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from gateway.costs.ahead import grows_with
from gateway.policy.values import Json, dump_any_size


class SealError(Exception):
    """The value was encrypted with another key."""


@grows_with(0)
def seal(value: Json) -> str:
    return Fernet(settings.GOVSITE_ENCRYPTION_KEY).encrypt(dump_any_size(value).encode()).decode()


@grows_with(0)
def unseal(token: str) -> Json:
    try:
        return json.loads(Fernet(settings.GOVSITE_ENCRYPTION_KEY).decrypt(token))
    except InvalidToken:
        raise SealError(
            "A stored value cannot be decrypted. Restore secrets/encryption-key in GOVSITE_HOME, "
            "or set GOVSITE_ENCRYPTION_KEY to the key that this database was used with."
        ) from None
