"""Opens the local server to other machines, and closes it again."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address

from trunkline.errors import TrunklineError
from trunkline.local import control
from trunkline.local.files import Folder
from trunkline.local.shared_port import ALL, FIRST_PORT, SharedPort, own_addresses

PORTS_TO_TRY = 20


def current() -> SharedPort | None:
    saved = Folder().saved()
    return SharedPort.of(saved.variables) if saved.enabled else None


def stop() -> bool:
    """Says whether it was shared. The port stays saved, so that joined machines find it again."""
    if was_shared := SharedPort.of(Folder().saved().variables) is not None:
        control.configure(TRUNKLINE_SHARE=None)
    return was_shared


@contextmanager
def opening(bind: str | None, port: int | None) -> Iterator[SharedPort]:
    """Gives the open port. What is None stays as it is. If the block fails, all is as before."""
    folder = Folder()
    before = {name: folder.saved().variables.get(name) for name in ("TRUNKLINE_SHARE", "TRUNKLINE_SHARE_PORT")}
    last_bind, last_port = before.values()
    bind = (last_bind or ALL) if bind is None else _clean_address(bind)
    wanted = SharedPort(bind, port or int(last_port or _first_free_port(bind)))
    running = folder.running()
    _require_usable(wanted, is_ours=bool(running and running.shared) and str(wanted.port) == last_port)
    try:
        if running and last_bind and not running.shared:  # the port was taken when it started
            control.stop()
        control.configure(TRUNKLINE_SHARE=wanted.bind, TRUNKLINE_SHARE_PORT=str(wanted.port))
        if not ((running := control.start()) and running.shared):
            raise TrunklineError(f"the local server could not listen on {wanted}: see {folder.log}")
        yield wanted
    except BaseException:
        control.configure(**before)
        raise


def _clean_address(text: str) -> str:
    address = text.strip().strip("[]").lower()
    try:
        return str(ip_address("127.0.0.1" if address == "localhost" else address))
    except ValueError:
        raise _not_an_address(text) from None


def _first_free_port(bind: str) -> int:
    ports = range(FIRST_PORT, FIRST_PORT + PORTS_TO_TRY)
    return next((port for port in ports if not SharedPort(bind, port).problem()), FIRST_PORT)


def _require_usable(wanted: SharedPort, *, is_ours: bool) -> None:
    error = wanted.problem()
    if error is None or (error.errno == errno.EADDRINUSE and is_ours):
        return
    if error.errno == errno.EADDRINUSE:
        raise TrunklineError(f"port {wanted.port} is in use: stop what listens there, or give another with --port")
    if error.errno == errno.EACCES:
        raise TrunklineError(f"port {wanted.port} needs privileges: give --port one above 1023")
    raise _not_an_address(wanted.bind)


def _not_an_address(text: str) -> TrunklineError:
    choices = ", ".join(own_addresses(socket.AF_INET)) or "127.0.0.1"
    return TrunklineError(f"{text!r} is not an address of this machine: give --bind {choices}, or {ALL} for all")
