"""Settings of the server and the admin commands. All come from the environment; docs/settings.md lists them."""

import secrets
from typing import Any

from trunkline.common import __version__
from trunkline_core import environment

VERSION = __version__
PORT = environment.number("TRUNKLINE_PORT", 4747, most=65_535)
BIND = environment.text("TRUNKLINE_BIND", "127.0.0.1").strip("[]")
PUBLIC_URL = environment.url("TRUNKLINE_PUBLIC_URL", ("http", "https"))
TLS = environment.tls(PUBLIC_URL)
TLS_CERT = environment.path("TRUNKLINE_TLS_CERT", "")
TLS_KEY = environment.path("TRUNKLINE_TLS_KEY", "")
EVENTS = environment.path("TRUNKLINE_EVENTS", "trunkline.events.jsonl")
THREAD_TTL_HOURS = environment.number("TRUNKLINE_THREAD_TTL_HOURS", 24, most=10**9)
RATE_LIMIT = environment.number("TRUNKLINE_RATE_LIMIT", 600, most=10**9)
LOOPS = environment.choice("TRUNKLINE_LOOPS", ("warn", "pause"))
MAX_FILE_BYTES = environment.number("TRUNKLINE_MAX_FILE_MIB", 25, least=1, most=256) * 2**20
METRICS_PORT = environment.number("TRUNKLINE_METRICS_PORT", 0, most=65_535)
IDLE_SECONDS = environment.number("TRUNKLINE_IDLE_SECONDS", 3600, most=10**9)
SERVER = environment.choice("TRUNKLINE_SERVER", ("daphne", "uvicorn"))
REDIS_URL = environment.url("TRUNKLINE_REDIS", ("redis", "rediss", "unix"))
NOTIFY = environment.urls("TRUNKLINE_NOTIFY", "ntfy://TOPIC")
NOTIFY_EXCERPT = bool(environment.number("TRUNKLINE_NOTIFY_EXCERPT", 0, most=1))
DATABASES = {"default": environment.database("TRUNKLINE_DB", "trunkline.db")}

CHANNEL_LAYERS: dict[str, Any] = {}
if REDIS_URL:
    CHANNEL_LAYERS["wakeups"] = {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [{"address": REDIS_URL, "socket_connect_timeout": 2}], "prefix": "trunkline"},
    }

# The agents' port signs nothing, so there is no key to keep.
SECRET_KEY = secrets.token_urlsafe(50)
DEBUG = False
# With hosts, middleware or REST_FRAMEWORK settings of your own, every request goes through Django's handler.
ALLOWED_HOSTS = ["*"]
MIDDLEWARE: list[str] = []
DATA_UPLOAD_MAX_MEMORY_SIZE = None  # server/request_limits.py has refused what is too large
USE_I18N = False
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "trunkline_site",
    "trunkline_admin",
    "phonebook",
    "calls",
    "mcp_bridge",
    "rest_framework",
    "django.contrib.staticfiles",
]
ROOT_URLCONF = "trunkline_site.urls"
ASGI_APPLICATION = "trunkline_site.asgi.application"
STATIC_URL = "/api/static/"
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]

# The runner knows no model, so it is told who turns a token into a caller.
AUTHENTICATOR = "phonebook.tokens.authenticate"

REST_FRAMEWORK: dict[str, object] = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["trunkline_core.authentication.AgentToken"],
    "DEFAULT_PERMISSION_CLASSES": [],
    "UNAUTHENTICATED_USER": None,
    "DEFAULT_SCHEMA_CLASS": "trunkline_core.openapi.OperationSchema",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Trunkline",
    "DESCRIPTION": "A telephone for coding agents.",
    "VERSION": VERSION,
    "COMPONENT_SPLIT_PATCH": False,
    "POSTPROCESSING_HOOKS": [],
    "APPEND_COMPONENTS": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "filters": {"crashes": {"()": "django.utils.log.CallbackFilter", "callback": lambda record: record.exc_info}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # These two would quote requests, or repeat every second what redis_wakeups says once.
        "mcp": {"level": "CRITICAL"},
        "channels_redis": {"level": "CRITICAL"},
        "apprise": {"level": "CRITICAL", "propagate": False},  # it would quote the URLs
        "urllib3": {"level": "CRITICAL"},
        "django.request": {"filters": ["crashes"]},  # refusals are in the event log
    },
}
