"""Settings. They set limits and addresses: none of them turns a control off."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
from csp.constants import NONE, SELF
from django.http.request import split_domain_port

from gateway.policy.controls.credentials import FORBIDDEN_SCOPES
from govsite import environment, home
from govsite.settings.notifications import *  # noqa: F403
from govsite.settings.oauth import *  # noqa: F403
from govsite.settings.operations import *  # noqa: F403
from govsite.settings.sign_on import *  # noqa: F403

django_stubs_ext.monkeypatch()

MIB = 1024 * 1024

GOVSITE_HOME = home.prepare(home.home())
GOVSITE_PUBLIC_URL = environment.origin("GOVSITE_PUBLIC_URL")
GOVSITE_FORBIDDEN_SCOPES = FORBIDDEN_SCOPES.union(s.lower() for s in environment.items("GOVSITE_FORBIDDEN_SCOPES"))
GOVSITE_ENCRYPTION_KEY = environment.text("GOVSITE_ENCRYPTION_KEY") or home.secret(GOVSITE_HOME, "encryption-key")
GOVSITE_MAX_REQUEST_BYTES = environment.number("GOVSITE_MAX_REQUEST_BYTES", 4 * MIB)
GOVSITE_MAX_RESULT_BYTES = environment.number("GOVSITE_MAX_RESULT_BYTES", 16 * MIB)
GOVSITE_MAX_POLICY_BYTES = environment.number("GOVSITE_MAX_POLICY_BYTES", 4 * MIB)
GOVSITE_MAX_JSON_DEPTH = environment.number("GOVSITE_MAX_JSON_DEPTH", 64, most=128)
GOVSITE_MAX_WAITING = environment.number("GOVSITE_MAX_WAITING", 100)
GOVSITE_CALLS_PER_MINUTE = environment.number("GOVSITE_CALLS_PER_MINUTE", 6000)
GOVSITE_MAX_CALLS_IN_FLIGHT = environment.number("GOVSITE_MAX_CALLS_IN_FLIGHT", 1000)
GOVSITE_MAX_INSTANCES = environment.number("GOVSITE_MAX_INSTANCES", 32)
GOVSITE_IDLE_SECONDS = environment.number("GOVSITE_IDLE_SECONDS", 1800)
GOVSITE_CLIENT_SECONDS = environment.number("GOVSITE_CLIENT_SECONDS", 60, most=3600)
GOVSITE_DECISION_SECONDS = environment.number("GOVSITE_DECISION_SECONDS", 90, most=90)
GOVSITE_DATABASE_SECONDS = environment.number("GOVSITE_DATABASE_SECONDS", 10, most=3600)
GOVSITE_LEASE_SECONDS = environment.number("GOVSITE_LEASE_SECONDS", 15, most=25)
GOVSITE_EVALS = environment.text("GOVSITE_EVALS")
GOVSITE_CHECKPOINT_SECONDS = environment.number("GOVSITE_CHECKPOINT_SECONDS", 300, most=86400)
GOVSITE_CHECKPOINT_KEY_FILE = environment.text("GOVSITE_CHECKPOINT_KEY_FILE")
GOVSITE_CHECKPOINT_FOLDER = environment.text("GOVSITE_CHECKPOINT_FOLDER")
GOVSITE_CHECKPOINT_URL = environment.text("GOVSITE_CHECKPOINT_URL")
GOVSITE_RETENTION_DAYS = (
    environment.number("GOVSITE_RETENTION_DAYS", 1, most=36500) if environment.text("GOVSITE_RETENTION_DAYS") else None
)
GOVSITE_MODEL_URL = environment.text("GOVSITE_MODEL_URL")
GOVSITE_MODEL = environment.text("GOVSITE_MODEL")
GOVSITE_MODEL_KEY = environment.text("GOVSITE_MODEL_KEY")

DEBUG = False
SECRET_KEY = environment.text("GOVSITE_SECRET_KEY") or home.secret(GOVSITE_HOME, "secret-key")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if GOVSITE_PUBLIC_URL:
    ALLOWED_HOSTS.append(split_domain_port(urlsplit(GOVSITE_PUBLIC_URL).netloc)[0])
    CSRF_TRUSTED_ORIGINS = [GOVSITE_PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = GOVSITE_PUBLIC_URL.startswith("https:")
# Browsers share cookies between the ports of one host, where other Django sites may run.
SESSION_COOKIE_NAME = "govsite_session"
CSRF_COOKIE_NAME = "govsite_csrf"
DATA_UPLOAD_MAX_MEMORY_SIZE = 4 * GOVSITE_MAX_REQUEST_BYTES

DATABASES: dict[str, Any]
if _postgresql := environment.postgresql("GOVSITE_DATABASE_URL"):
    DATABASES = {"default": _postgresql | {"ENGINE": "govsite.postgresql"}}
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", min(5, GOVSITE_DATABASE_SECONDS))
else:
    if not (GOVSITE_HOME / home.DATABASE_FILE).exists():
        (GOVSITE_HOME / home.DATABASE_FILE).touch(mode=0o600)
    DATABASES = {
        "default": {
            "ENGINE": "govsite.sqlite3",
            "NAME": GOVSITE_HOME / home.DATABASE_FILE,
            "OPTIONS": {
                # Every transaction takes the write lock as it begins, which is how SQLite locks the log's head.
                "transaction_mode": "IMMEDIATE",
                "timeout": 30,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            },
        }
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    # First, so that its `policy` command takes the place of the one that it extends.
    "evals",
    "gateway",
    # The URLs import the admin's pages. Finding them here would make every command load the MCP SDK.
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    # Even where they are not used, so that every installation has the same tables.
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "axes",
    "csp",
    "django_filters",
    "django_htmx",
    "oauth2_provider",
    "template_partials",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "gateway.web.priority.give_way_to_calls",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "gateway.web.actors.name_the_actor",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "gateway.signon.middleware.check_the_session",
    "axes.middleware.AxesMiddleware",
    "gateway.web.forms.once.OnceMiddleware",
]
ROOT_URLCONF = "govsite.urls"
ASGI_APPLICATION = "govsite.asgi.application"

# A wheel carries the templates and static files inside the package. A checkout has them beside it.
_package = Path(__file__).resolve().parents[1]
_assets = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["gateway.web.forms.tag"],
            "libraries": {"govsite": "gateway.web.tags", "evals": "evals.web.tags"},
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
SERVESTATIC_USE_FINDERS = True

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "object-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "/login/"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "/login/"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = 0.25  # hours
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_LOCKOUT_TEMPLATE = "registration/locked_out.html"
AXES_RESET_ON_SUCCESS = True
AXES_VERBOSE = False

TIME_ZONE = "UTC"
USE_I18N = False
