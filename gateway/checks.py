"""Django system checks for settings that would fail later and less clearly."""

from importlib.util import find_spec
from typing import Any

from cryptography.fernet import Fernet
from django.conf import settings
from django.core import checks

_TRACING_PACKAGES = ("opentelemetry.sdk.trace", "opentelemetry.exporter.otlp.proto.http.trace_exporter")


@checks.register("govsite")
def encryption_key_is_usable(**_: Any) -> list[checks.CheckMessage]:
    try:
        Fernet(settings.GOVSITE_ENCRYPTION_KEY)
    except ValueError:
        hint = "Set it to 32 random bytes in URL-safe base64, or unset it to use the key in GOVSITE_HOME."
        return [checks.Error("GOVSITE_ENCRYPTION_KEY is not a key.", hint=hint, id="govsite.E001")]
    return []


@checks.register("govsite")
def data_folder_is_private(**_: Any) -> list[checks.CheckMessage]:
    secrets = settings.GOVSITE_HOME / "secrets"
    if secrets.exists() and secrets.stat().st_mode & 0o077:
        hint = f"Run: chmod -R go= {settings.GOVSITE_HOME}"
        return [checks.Warning("Other users can read the gateway's secrets.", hint=hint, id="govsite.W001")]
    return []


@checks.register("govsite")
def tracing_is_installed(**_: Any) -> list[checks.CheckMessage]:
    if settings.GOVSITE_OTLP_URL and not all(map(_is_installed, _TRACING_PACKAGES)):
        hint = "Install Govsite with its tracing extra: pip install '.[tracing]'"
        return [checks.Error("GOVSITE_OTLP_URL is set, and the exporter is missing.", hint=hint, id="govsite.E002")]
    return []


def _is_installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ModuleNotFoundError:
        return False
