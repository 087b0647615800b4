"""What people have let OAuth clients do."""

from django.conf import settings
from django.db import models

from gateway.models.credentials import Key


class Consent(models.Model):
    """Makes a key a person's, for one client. Nobody has that key's secret: the client holds tokens that name it."""

    key = models.OneToOneField(Key, models.CASCADE, primary_key=True, related_name="consent")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="consents")
    client_id = models.CharField(max_length=255, db_index=True)
    # Where the person was told that the client is.
    destination = models.CharField(max_length=500)

    def __str__(self) -> str:
        return self.key_id
