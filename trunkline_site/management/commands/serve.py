import errno
import gc
import socket
import sys
from argparse import RawDescriptionHelpFormatter
from importlib import import_module
from typing import Any, NoReturn

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import connection

from phonebook.models import Agent
from phonebook.presence import presence
from trunkline_admin import tls_key
from trunkline_admin.invitation import is_loopback, url_by_settings
from trunkline_admin.notifications import sending
from trunkline_admin.storage.opening import database_file, describe, open_database
from trunkline_core import environment
from trunkline_core.errors import first_line
from trunkline_site.entry import NAMED_SETTINGS, OUR_SETTINGS, chosen_settings
from trunkline_site.lean_imports import import_alone
from trunkline_site.local import LocalServer, unused_database
from trunkline_site.server.certificate import certificate
from trunkline_site.server.encryption import Listener

# A request changes threads several times, and beside a busy one waits this long each time. Python's default is 5 ms.
SWITCH_SECONDS = 0.0002
EXAMPLES = """\
It takes its settings from the environment:
  trunkline serve
  TRUNKLINE_TLS=auto TRUNKLINE_BIND=0.0.0.0 TRUNKLINE_PORT=4747 TRUNKLINE_DB=/srv/trunkline.db trunkline serve
"""


class Command(BaseCommand):
    help = "Migrate the database and run the server, until SIGTERM or Ctrl-C."
    requires_system_checks = []
    stealth_options = ("local",)
    suppressed_base_arguments = {"--version", "--verbosity", "--settings", "--pythonpath", "--traceback"}
    suppressed_base_arguments |= {"--no-color", "--force-color"}

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        parser = super().create_parser(
            prog_name, subcommand, epilog=EXAMPLES, formatter_class=RawDescriptionHelpFormatter, **options
        )
        parser.error = _usage_error  # type: ignore[method-assign]
        return parser

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            self._serve(options.get("local"))
        except CommandError as problem:
            raise ImproperlyConfigured(problem) from None  # the entry point prints it as one line

    def _serve(self, local: LocalServer | None) -> None:
        from trunkline_site.routing import router, settings_that_need_django
        from trunkline_site.server import open_files
        from trunkline_site.server.request_limits import RequestLimits

        if settings.SERVER == "uvicorn":
            for module in ("uvicorn", "httptools"):
                environment.require_extra("fast", module, "TRUNKLINE_SERVER=uvicorn")
        if settings.METRICS_PORT and settings.METRICS_PORT == settings.PORT:
            raise CommandError("TRUNKLINE_METRICS_PORT is the agents' port: give the metrics another, such as 9747")
        if settings.REDIS_URL:
            _reach_redis()
        sending.require_usable()
        if settings.TLS == "own":
            certificate.use_own()
        # The port first: it may be in use by 0.2, whose database must then stay as it is.
        with _bind(settings.PORT, "TRUNKLINE_PORT") as listener:
            open_database()
            if local:
                local.enrol()
            for_others = local.listen_for_others() if local else None
            _prepare_tls(shared=for_others is not None)
            port, listeners = listener.getsockname()[1], [Listener(listener, settings.TLS != "off")]
            presence.url = url_by_settings(port)
            if local and local.shared and for_others:
                listeners.append(Listener(for_others, encrypted=True))
                presence.url = local.shared.urls()[0]
            greeting = "\n".join(
                [_greeting(port, local), *_on_local_database(), *_on_settings(settings_that_need_django())]
            )
            if settings.METRICS_PORT:
                _bind(settings.METRICS_PORT, "TRUNKLINE_METRICS_PORT").close()
                import_module("trunkline_site.server.metrics").serve(settings.BIND, settings.METRICS_PORT)
            connection.close()
            open_files.allow_many()
            if settings.SERVER == "daphne":
                import_alone("daphne.server")
            server = import_module(f"trunkline_site.server.{settings.SERVER}")
            application = RequestLimits(router(fast=True))
            sys.setswitchinterval(SWITCH_SECONDS)
            gc.freeze()  # the collector need not walk all these modules again

            def ready() -> None:
                if local:
                    local.announce(port, shared=for_others is not None)
                print(greeting, flush=True)

            server.run(application, listeners, ready)


def _usage_error(message: str) -> NoReturn:
    """argparse would exit 2, which means "not yet" here."""
    raise ImproperlyConfigured(f"{message}: serve takes its settings from the environment, see `serve --help`")


def _prepare_tls(*, shared: bool = False) -> None:
    presence.pinned = settings.TLS == "auto" or shared
    if presence.pinned:
        certificate.use_key(tls_key.obtain())
    tls_key.note_start(serves_it=settings.TLS == "auto")
    if settings.TLS == "off" and not is_loopback(settings.BIND):
        risk = f"{settings.BIND} is beyond loopback and TLS is off, so tokens and messages travel in the clear"
        print(f"warning: {risk}: set TRUNKLINE_TLS=auto, unless a VPN or a proxy encrypts them", file=sys.stderr)


def _greeting(port: int, local: LocalServer | None) -> str:
    host = f"[{settings.BIND}]" if ":" in settings.BIND else settings.BIND
    line = f"trunkline listening on {host}:{port} (db: {describe()})"
    if settings.TLS != "off":
        line += (
            f"\nIt speaks only https://, with {f'the pin {certificate.pin}' if certificate.pin else settings.TLS_CERT}"
        )
    if local or Agent.objects.living().exists():
        return line
    program = "python manage.py" if sys.argv[0].endswith("manage.py") else "trunkline"
    return f"{line}\nThe phonebook is empty. Invite the first agent from this folder with: {program} admin invite"


def _on_local_database() -> list[str]:
    if (folder := unused_database()) is None or folder.database == database_file():
        return []
    return [f"This is not the local server of `trunkline setup`, whose agents and mail are in {folder.database}."]


def _on_settings(need_django: list[str]) -> list[str]:
    if need_django:
        return [f"The fast path is off: every request goes through Django, to apply {', '.join(need_django)}."]
    if chosen_settings() != NAMED_SETTINGS:
        return [f"DJANGO_SETTINGS_MODULE is set aside: {NAMED_SETTINGS} is missing, or does not extend {OUR_SETTINGS}."]
    return [] if NAMED_SETTINGS == OUR_SETTINGS else [f"The fast path is on: nothing in {NAMED_SETTINGS} needs it off."]


def _bind(port: int, variable: str) -> socket.socket:
    """Binds without listening, so that no client waits on a server that is still migrating."""
    host = settings.BIND
    try:
        family, kind, _, _, address = socket.getaddrinfo(host, port, _family(host), socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind)
        if sys.platform != "win32":  # where the option would let two servers share the port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None)
        if number == errno.EADDRINUSE:
            raise CommandError(f"port {port} is in use: stop what listens there, or set {variable}") from None
        if number == errno.EACCES:
            raise CommandError(f"port {port} needs privileges: set {variable} to one above 1023") from None
        cure = "set it to one of this machine's, such as 127.0.0.1, or to 0.0.0.0 for all"
        raise CommandError(f"TRUNKLINE_BIND is {host!r}, which is no address to listen on: {cure}") from None
    return listener


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def _reach_redis() -> None:
    environment.require_extra("cluster", "channels_redis", "TRUNKLINE_REDIS")
    import redis

    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=3, socket_timeout=3) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        cure = "start it, or correct TRUNKLINE_REDIS, or unset that to run without it"
        raise CommandError(f"cannot reach Redis ({first_line(error)}): {cure}") from None
