"""Whose a key is."""

from django.conf import settings
from django.db import models
from django.dispatch import Signal

from gateway.models.credentials import Key

# From the registry to the runtime, which stands above it. It is sent under the lock, with `log` and ids as `keys`.
keys_ended = Signal()


class Consent(models.Model):
    """Makes a key a person's. If it is for an OAuth client, nobody has its secret: the client's tokens name it."""

    key = models.OneToOneField(Key, models.CASCADE, primary_key=True, related_name="consent")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="consents")
    # Empty for a key whose secret the person holds.
    client_id = models.CharField(max_length=255, db_index=True)
    # Where the person was told that the client is.
    destination = models.CharField(max_length=500)

    def __str__(self) -> str:
        return self.key_id
