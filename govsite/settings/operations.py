"""Settings of logs, metrics and traces."""

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "plain"},
        "nowhere": {"class": "logging.NullHandler"},
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"level": "ERROR"},
        # These quote URLs and servers' replies, which can hold secrets. The gateway reports their faults, redacted.
        **{
            name: {"handlers": ["nowhere"], "propagate": False}
            for name in ("httpx2", "httpcore2", "client", "mcp.client", "mcp.shared")
        },
    },
}
