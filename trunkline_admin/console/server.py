"""Runs the console until SIGTERM or Ctrl-C."""

import errno
import mimetypes
import signal
import sys
from contextlib import suppress
from socketserver import TCPServer

from django.conf import settings
from django.core.management import CommandError
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.urls import reverse

from trunkline_admin.console.sign_in import LINK_MINUTES, sessions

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
    bind = bind.lower() or "127.0.0.1"
    host = EVERY_ADDRESS.get(bind, bind)
    host = f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS.append(host)
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may call it text/plain
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _listen(bind, port) as server, suppress(KeyboardInterrupt):
        server.set_app(get_wsgi_application())
        link = f"http://{host}:{server.server_port}{reverse('admin:login')}?key={sessions.new_link_key()}"
        notice = (
            f"console on {bind}:{server.server_port} until Ctrl-C; this link works once, within {LINK_MINUTES} minutes:"
        )
        print(notice, file=sys.stderr, flush=True)
        print(link, flush=True)
        server.serve_forever()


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
