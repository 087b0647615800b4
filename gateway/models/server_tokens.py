"""The tokens that servers have issued to the gateway."""

from django.conf import settings
from django.db import models

from gateway.models.registry import Server


class ServerGrant(models.Model):
    """One sign-in to a server, or a token that a person has pasted.

    The policy names the gateway's own by id, so that a refresh makes no new version. A person's says, sealed with
    its tokens, whose it is.
    """

    id = models.CharField(primary_key=True, max_length=32)
    server = models.ForeignKey(Server, models.CASCADE, related_name="grants")
    # Both are empty for the gateway's own. `person` is the account's name as it was then.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="server_grants")
    person = models.CharField(max_length=150, blank=True, default="")
    # Empty for a pasted token, as `client` is.
    issuer = models.TextField()
    scope = models.TextField(blank=True)
    connected_by = models.TextField()
    connected_at = models.DateTimeField()
    # These two are sealed.
    client = models.TextField()
    tokens = models.TextField()
    # When the last refresh began or, once it has ended, when it ended. Changing it is how a process claims the next.
    tried_at = models.DateTimeField(null=True)
    refreshing = models.BooleanField(default=False)
    # Why the last refresh failed, and whether only a new sign-in can mend that.
    fault = models.TextField(blank=True)
    lapsed = models.BooleanField(default=False)
    # The scopes for which the server has refused calls.
    wanted_scope = models.TextField(blank=True, default="")

    def __str__(self) -> str:
        return self.id
