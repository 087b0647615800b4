"""How allauth stores and labels a second factor."""

from allauth.mfa.adapter import DefaultMFAAdapter
from django.contrib.auth.models import User

from gateway.models.sealing import seal, unseal


class Adapter(DefaultMFAAdapter):  # type: ignore[misc]
    def encrypt(self, text: str) -> str:
        return seal(text)

    def decrypt(self, encrypted_text: str) -> str:
        return str(unseal(encrypted_text))

    def get_totp_label(self, user: User) -> str:
        # With the host, so that an app tells two installations apart. A colon would end the issuer's name.
        return f"{user.username} at {self.request.get_host().replace(':', ' ')}"
