from django.contrib.auth.hashers import PBKDF2PasswordHasher


class Quick(PBKDF2PasswordHasher):
    """The product's algorithm, so a real gateway process reads its hashes too."""

    iterations = 1
