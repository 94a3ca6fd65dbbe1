"""The local server: `serve`, detached, on the settings that `trunkline setup` saved.

The client runs this module in the data folder. Django is loaded only once this process is known to be the one server.
"""

import os
import signal
import socket
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path

from trunkline.common import HOST, Folder, Running, Saved, SharedPort, TrunklineError, __version__, new_key
from trunkline_site import lean_imports

# A starter that only looks at the lock holds it for a moment.
LOCK_SECONDS = 1
LOOK_SECONDS = 0.25
LOG_BYTES = 10 * 2**20


def main() -> None:
    # A harness that ends its session's whole tree of processes must not find the server in it.
    if sys.platform != "win32" and os.fork():
        os._exit(0)
    os.umask(0o077)
    folder = Folder(Path.cwd())
    with suppress(TimeoutError), folder.server_lock().acquire(timeout=LOCK_SECONDS):
        try:
            saved = folder.saved()
            if saved.enabled and not saved.stopped:
                LocalServer(folder, saved).run()
        except Exception as error:
            traceback.print_exc()
            folder.failure.write_text(str(error) or repr(error), encoding="utf-8")


def adopt_database() -> None:
    """For `admin`: takes the local server's database and settings, if no other database is named or at hand."""
    if (folder := unused_database()) and not os.path.lexists("trunkline.db"):
        variables = {"TRUNKLINE_DB": str(folder.database)}
        with suppress(TrunklineError):  # damaged settings must not keep the operator from the data
            variables = folder.variables()
        os.environ.update({name: value for name, value in variables.items() if not os.environ.get(name, "").strip()})
        print(f"using the local server's database, {folder.database}", file=sys.stderr)


def unused_database() -> Folder | None:
    """The local server's folder, if it has a database and TRUNKLINE_DB names none."""
    if os.environ.get("TRUNKLINE_DB", "").strip():
        return None
    folder = Folder()
    return folder if os.path.lexists(folder.database) else None


class LocalServer:
    """What `serve` does besides serving, when it is the local server."""

    def __init__(self, folder: Folder, saved: Saved) -> None:
        self.folder, self.saved = folder, saved
        self.shared = SharedPort.of(saved.variables)
        self._awaits_shared_port = False

    def run(self) -> None:
        for log in (self.folder.log, self.folder.events):
            _keep_short(log)
        os.environ.update(self.folder.variables(), TRUNKLINE_PORT=str(_if_free(self.saved.port)))
        os.environ["DJANGO_SETTINGS_MODULE"] = "trunkline_site.settings"
        import django
        from django.core.management import call_command

        lean_imports.before_django()
        django.setup()
        call_command("serve", local=self)

    def enrol(self) -> None:
        """Puts this machine's key into the database. One that the operator has revoked is replaced."""
        from phonebook import machines

        with self.folder.editing() as saved:
            if machines.is_revoked(saved.key):
                saved = self.folder.save(saved, key=new_key())
            machines.enrol_own(saved.machine, saved.key)

    def listen_for_others(self) -> socket.socket | None:
        """The port of `trunkline share`. If that is not to be had, this machine's own sessions are still served."""
        try:
            return self.shared.listen() if self.shared else None
        except OSError as error:
            print(f"not shared for now: cannot listen on {self.shared} ({error.strerror})", flush=True)
            self._awaits_shared_port = True
            return None

    def announce(self, port: int, *, shared: bool) -> None:
        """Called on the event loop, once the port listens."""
        import asyncio

        from trunkline_site.server.lifecycle import lifecycle

        self.folder.announce(Running(os.getpid(), port, __version__, time.time(), self.saved.generation, shared))
        self.folder.failure.unlink(missing_ok=True)
        lifecycle.last_request_at = time.monotonic()
        lifecycle.before_stopping.append(self.folder.withdraw)
        self._watch = asyncio.create_task(self._leave_when_due())

    async def _leave_when_due(self) -> None:
        import asyncio

        while not (reason := await self._reason_to_leave()):
            await asyncio.sleep(LOOK_SECONDS)
        self.folder.withdraw()
        with suppress(OSError):
            print(f"{time.strftime('%Y-%m-%d %H:%M:%S')} leaving: {reason}", flush=True)
        signal.raise_signal(signal.SIGTERM)

    async def _reason_to_leave(self) -> str | None:
        from django.conf import settings
        from django.db import Error

        from phonebook import seats
        from trunkline_core import workers
        from trunkline_site.server.lifecycle import lifecycle

        # Neither settings that someone is editing nor a busy database is a reason.
        with suppress(TrunklineError, Error):
            if self.folder.saved().generation != self.saved.generation:
                return "it was stopped, or its settings or its version have changed"
            if self._awaits_shared_port and self.shared and not self.shared.problem():
                return "its next start can open the shared port"
            may_idle = settings.IDLE_SECONDS and not self.shared
            quiet_for = 0 if lifecycle.requests else time.monotonic() - lifecycle.last_request_at
            if may_idle and quiet_for > settings.IDLE_SECONDS and not await workers.readers().submit(seats.any_held):
                return f"no session and no request for {settings.IDLE_SECONDS} s"
        return None


def _if_free(port: int) -> int:
    """The port, or 0 for any other."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return 0
    return port


def _keep_short(log: Path) -> None:
    """Nobody looks after this server's logs, so each start keeps only the end of one that has grown long."""
    with suppress(OSError), log.open("r+b") as file:
        if file.seek(0, os.SEEK_END) > LOG_BYTES:
            file.seek(-LOG_BYTES // 2, os.SEEK_END)
            end = file.read().partition(b"\n")[2]
            file.seek(0)
            file.write(end)
            file.truncate()


if __name__ == "__main__":
    main()
