"""Where people reach this installation's pages."""

from contextlib import suppress
from pathlib import Path

from django.conf import settings

# Where `govsite serve` listens unless it is told otherwise.
_USUAL_ADDRESS = "http://127.0.0.1:8000"
_ADDRESS_FILE = "served-at"


def dashboard_address() -> str:
    """For where no request says it."""
    if settings.GOVSITE_PUBLIC_URL:
        return str(settings.GOVSITE_PUBLIC_URL)
    served = ""
    with suppress(OSError, UnicodeError):
        served = Path(settings.GOVSITE_HOME, _ADDRESS_FILE).read_text(encoding="utf-8").strip()
    return served or _USUAL_ADDRESS


def record_address(address: str) -> None:
    """Where this machine last served the pages. A data folder that cannot be written must not stop the serving."""
    with suppress(OSError):
        Path(settings.GOVSITE_HOME, _ADDRESS_FILE).write_text(address, encoding="utf-8")
