"""Settings of logs, metrics, traces and the proxy."""

import ipaddress
import re
from contextlib import suppress
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from govsite import environment


def _log_format(value: str) -> str:
    if value not in ("text", "json"):
        raise ImproperlyConfigured(f"GOVSITE_LOG_FORMAT is {value!r}. Set it to text or json.")
    return value


def _metrics_token(value: str) -> str:
    if not re.fullmatch(r"[!-~]*", value):
        raise ImproperlyConfigured(
            "GOVSITE_METRICS_TOKEN must be ASCII, with no spaces. Make one with: openssl rand -hex 32"
        )
    return value


def _traces_url(value: str) -> str:
    if not value:
        return ""
    with suppress(ValueError):
        url = urlsplit(value)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not re.search(r"[@?#\s]", value):
            return value.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    raise ImproperlyConfigured(
        "GOVSITE_OTLP_URL must be a collector's OTLP/HTTP address, such as http://127.0.0.1:4318. "
        "Put any credentials in OTEL_EXPORTER_OTLP_HEADERS."
    )


def _networks(values: list[str]) -> list[str]:
    try:
        return [str(ipaddress.ip_network(value)) for value in values]
    except ValueError as error:
        raise ImproperlyConfigured(
            f"GOVSITE_TRUSTED_PROXIES must list addresses or networks, such as 10.0.0.5 or 10.0.0.0/24: {error}."
        ) from None


GOVSITE_LOG_FORMAT = _log_format(environment.text("GOVSITE_LOG_FORMAT").lower() or "text")
GOVSITE_METRICS_TOKEN = _metrics_token(environment.text("GOVSITE_METRICS_TOKEN"))
GOVSITE_OTLP_URL = _traces_url(environment.text("GOVSITE_OTLP_URL"))
GOVSITE_TRUSTED_PROXIES = _networks(environment.items("GOVSITE_TRUSTED_PROXIES") or ["127.0.0.1", "::1"])
GOVSITE_STOP_DELAY_SECONDS = (
    environment.number("GOVSITE_STOP_DELAY_SECONDS", 1, most=300)
    if environment.text("GOVSITE_STOP_DELAY_SECONDS")
    else 0
)

# A browser holds this against every port of a host, so it would break whatever else is served on localhost.
_public = urlsplit(environment.origin("GOVSITE_PUBLIC_URL"))
SECURE_HSTS_SECONDS = 365 * 86400 if _public.scheme == "https" and _public.hostname != "localhost" else 0

SILENCED_SYSTEM_CHECKS = [
    # HSTS and secure cookies follow from GOVSITE_PUBLIC_URL, which govsite.W002 asks for.
    *("security.W004", "security.W012", "security.W016"),
    # HSTS for subdomains, and its preloading, are for the domain's owner to decide.
    *("security.W005", "security.W021"),
    # Plain HTTP is the proxy's to refuse or redirect.
    "security.W008",
    # It wants 50 characters, and the generated key has 256 bits in 44. govsite.W003 takes its place.
    "security.W009",
    # Desktop MCP clients take their OAuth code at http://127.0.0.1.
    "oauth2_provider.W008",
]

_json = GOVSITE_LOG_FORMAT == "json"
LOGGING_CONFIG = "gateway.telemetry.json_logs.configure" if _json else "logging.config.dictConfig"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {
        "stderr": {"class": "gateway.telemetry.json_logs.JsonHandler"}
        if _json
        else {"class": "logging.StreamHandler", "formatter": "plain"},
        "nowhere": {"class": "logging.NullHandler"},
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"level": "ERROR"},
        "gateway.telemetry.access": {"level": "INFO"},
        # These quote URLs and servers' replies, which can hold secrets. The gateway reports their faults, redacted.
        **{
            name: {"handlers": ["nowhere"], "propagate": False}
            for name in ("httpx2", "httpcore2", "client", "mcp.client", "mcp.shared")
        },
    },
}
