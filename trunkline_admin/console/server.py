"""Runs the console until SIGTERM or Ctrl-C."""

import errno
import hashlib
import mimetypes
import signal
import socket
import sys
from contextlib import suppress
from socketserver import TCPServer

from django.conf import settings
from django.core.management import CommandError
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.urls import reverse

from trunkline_admin.console import link_secret
from trunkline_admin.console.sign_in import LINK_MINUTES, new_link_key, sessions
from trunkline_admin.storage.opening import describe

EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Handler(WSGIRequestHandler):
    disable_nagle_algorithm = True


class Server(ThreadedWSGIServer):
    request_queue_size = 64

    def server_bind(self) -> None:
        """Without the base class's reverse DNS lookup, which can take many seconds."""
        TCPServer.server_bind(self)
        self.server_name, self.server_port = "localhost", self.server_address[1]
        self.setup_environ()


def run(bind: str, port: int) -> None:
    """Serves the console or, if it runs there already, only prints a new link to it."""
    bind = bind.lower() or "127.0.0.1"
    host = EVERY_ADDRESS.get(bind, bind)
    host = f"[{host}]" if ":" in host else host
    if secret := link_secret.of_running(_name(host, port)):
        _print_link(f"a console runs on {host}:{port} already", host, port, secret)
        return
    settings.ALLOWED_HOSTS.append(host)
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may call it text/plain
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _listen(bind, port) as server, suppress(KeyboardInterrupt):
        port = server.server_port
        # Cookies ignore ports, and two consoles must not sign each other out.
        settings.SESSION_COOKIE_NAME = _name(host, port)
        server.set_app(get_wsgi_application())
        with link_secret.shared(_name(host, port), sessions.link_secret):
            _print_link(f"console on {bind}:{port} until Ctrl-C", host, port, sessions.link_secret)
            server.serve_forever()


def _name(host: str, port: int) -> str:
    """Tells this console from any other, and stays the same after a restart."""
    place = ascii((socket.gethostname(), describe(), host, port))
    return f"trunkline-{hashlib.sha256(place.encode()).hexdigest()[:12]}"


def _print_link(state: str, host: str, port: int, secret: str) -> None:
    print(f"{state}; this link works once, within {LINK_MINUTES} minutes:", file=sys.stderr, flush=True)
    print(f"http://{host}:{port}{reverse('admin:login')}?key={new_link_key(secret)}", flush=True)


def _listen(bind: str, port: int) -> Server:
    try:
        # On Windows, reusing an address would let two consoles share the port.
        return Server((bind, port), Handler, ipv6=":" in bind, allow_reuse_address=sys.platform != "win32")
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        number = getattr(error, "errno", None)
        if number == errno.EADDRINUSE:
            raise CommandError(
                f"port {port} is in use: stop what listens there, or choose another with --port"
            ) from None
        if number == errno.EACCES:
            raise CommandError(f"port {port} needs privileges: choose one above 1023 with --port") from None
        raise CommandError(
            f"cannot listen on {bind!r}: give --bind an address of this machine, such as 127.0.0.1"
        ) from None
