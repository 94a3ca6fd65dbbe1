"""Reads the TRUNKLINE_* variables. An empty one counts as unset; a bad one names itself and its cure."""

import os
import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

LOCK_WAIT_SECONDS = 5


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def number(name: str, default: int, *, least: int = 0, most: int) -> int:
    given = text(name, str(default))
    if not (given.isascii() and given.isdigit() and len(given) < 20 and least <= int(given) <= most):
        raise ImproperlyConfigured(f"{name} is {given!r}: set it to a whole number from {least} to {most}, or unset it")
    return int(given)


def choice(name: str, choices: Sequence[str]) -> str:
    given = text(name, choices[0]).lower()
    if given not in choices:
        raise ImproperlyConfigured(f"{name} is {given!r}: set it to {' or '.join(choices)}")
    return given


def path(name: str, default: str) -> Path:
    return Path(os.path.expanduser(text(name, default))).absolute()  # noqa: PTH111 - never raises, unlike Path's


def url(name: str, schemes: Sequence[str]) -> str:
    """The value is left out of the refusal, because it may hold a password."""
    given = text(name).rstrip("/")
    try:
        parts = urlsplit(given)
        usable = parts.scheme in schemes and parts.port != 0 and bool(parts.hostname or parts.path)
    except ValueError:
        usable = False
    if given and not usable:
        raise ImproperlyConfigured(f"{name} is not a usable address: write it as {schemes[0]}://HOST:PORT")
    return given


def tls(public_url: str) -> str:
    """Where the certificate comes from: "off", "auto" or "own"."""
    mode = choice("TRUNKLINE_TLS", ("off", "auto"))
    own = [name for name in ("TRUNKLINE_TLS_CERT", "TRUNKLINE_TLS_KEY") if text(name)]
    if own and text("TRUNKLINE_TLS"):
        raise ImproperlyConfigured(f"TRUNKLINE_TLS is {mode}, but {own[0]} names a file to use: unset one of them")
    if len(own) == 1:
        raise ImproperlyConfigured(f"only {own[0]} is set: set both TRUNKLINE_TLS_CERT and TRUNKLINE_TLS_KEY")
    if (own or mode == "auto") and public_url.lower().startswith("http:"):
        raise ImproperlyConfigured("TLS is on, but TRUNKLINE_PUBLIC_URL begins with http://: write https://")
    return "own" if own else mode


def urls(name: str, example: str) -> list[str]:
    """Several, between spaces or commas. They may be secrets, so the refusal leaves them out."""
    given = re.split(r"[\s,;]+(?=[a-zA-Z0-9]+://)", text(name).strip(",")) if text(name) else []
    if not all(re.match("[a-zA-Z0-9]{1,32}://", address) for address in given):
        raise ImproperlyConfigured(f"{name} is not a list of URLs: write it as {example}")
    return list(dict.fromkeys(given))


def require_extra(extra: str, module: str, wanted_by: str) -> None:
    if find_spec(module) is None:
        raise ImproperlyConfigured(
            f'{wanted_by} needs the extra "{extra}": in the checkout, run pip install ".[{extra}]"'
        )


def database(name: str, default: str) -> dict[str, Any]:
    if "://" in text(name):
        return postgres(text(name), name)
    return sqlite(path(name, default))


def sqlite(file: Path) -> dict[str, Any]:
    return {
        "ENGINE": "trunkline_core.sqlite_backend",
        "NAME": str(file),
        "OPTIONS": {
            "timeout": LOCK_WAIT_SECONDS,
            "transaction_mode": "IMMEDIATE",
            # FULL syncs every commit, so a 201 means that the message is on disk; macOS needs fullfsync for that.
            "init_command": "PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA journal_size_limit=67108864",
        },
    }


def postgres(address: str, source: str) -> dict[str, Any]:
    """`source` says where the address came from; refusals never repeat it, because it may hold a password."""
    refusal = f"{source} is not a usable address: write postgres://USER:PASSWORD@HOST:PORT/NAME, with symbols %-escaped"
    if not address.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured(refusal)
    require_extra("cluster", "psycopg", "PostgreSQL")
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        given = {key: str(value) for key, value in conninfo_to_dict(address).items()}
    except (ProgrammingError, UnicodeError):
        raise ImproperlyConfigured(refusal) from None
    # An unescaped "@" or "/" pushes a part of the password into the fields that errors print.
    ports = given.get("port", "").replace(",", "")
    if "dbname" not in given or "@" in given["dbname"] + given.get("host", "") or (ports and not ports.isdigit()):
        raise ImproperlyConfigured(refusal)
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": given.pop("dbname"),
        **{field.upper(): given.pop(field, "") for field in ("user", "password", "host", "port")},
        "OPTIONS": {
            "application_name": "trunkline",
            "connect_timeout": 3,
            # These notice a database that vanished without closing its connections.
            "tcp_user_timeout": 10_000,
            "keepalives_idle": 5,
            "keepalives_interval": 2,
            **given,
        },
    }
