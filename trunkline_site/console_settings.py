"""Settings of `admin console`: the server's, and the Django admin on top."""

from importlib import import_module

from django.conf import global_settings

from trunkline_site.entry import chosen_settings

_server = import_module(chosen_settings())
globals().update({name: value for name, value in vars(_server).items() if name.isupper()})

INSTALLED_APPS = [
    "trunkline_admin.console",
    *(app for app in _server.INSTALLED_APPS if not app.startswith("django.contrib.")),
    "django.contrib.staticfiles",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django_htmx",
]
# The admin imports these apps' models, but the console uses none, so they get no tables.
MIGRATION_MODULES = {"admin": None, "auth": None, "contenttypes": None}

ROOT_URLCONF = "trunkline_admin.console.urls"
STATIC_URL = "/static/"
DATA_UPLOAD_MAX_MEMORY_SIZE = global_settings.DATA_UPLOAD_MAX_MEMORY_SIZE
MIDDLEWARE = [
    "trunkline_admin.console.middleware.Shield",
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "trunkline_admin.console.middleware.RequireOperator",
    "django.middleware.csrf.CsrfViewMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# With any port, so that a tunnel or a published port may use another. `--bind` adds its address.
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]

# SECRET_KEY is new in each process, so a session ends with its console.
SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
SESSION_COOKIE_AGE = 7 * 24 * 3600
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
CSRF_USE_SESSIONS = True
CSRF_FAILURE_VIEW = "trunkline_admin.console.problems.forged"

# Django would log addresses, and with them the sign-in link and what the operator searches for.
_quiet = {"level": "CRITICAL", "handlers": [], "propagate": False}
LOGGING = {**_server.LOGGING, "loggers": {"django": _quiet, "django.server": _quiet}}
