"""Switches the local server on and off, and starts it. A hook comes through here, so what is rare is imported late."""

from __future__ import annotations

import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trunkline.errors import UNREACHABLE, TrunklineError
from trunkline.local.files import HOST, PORTS, URL, Folder, Running, Saved, new_key
from trunkline.version import __version__

if TYPE_CHECKING:
    from subprocess import CompletedProcess

START_SECONDS = 30
STOP_SECONDS = 12
LOOK_SECONDS = 0.03
# A server that has not taken its lock this long after its launch has died.
RELAUNCH_SECONDS = 5
# What works in the background does not launch a failing server more often than this.
FAILURE_PAUSE_SECONDS = 60
SERVER_PACKAGE = "trunkline_site"
NO_SERVER = (
    "only the client is installed: for a server on this machine, run `pip install .` in Trunkline's folder;"
    " for a shared one, run the `trunkline join` line that `trunkline admin invite --machine NAME` prints there"
)
# What Python and notifications need. Nothing else of anybody's environment reaches the server.
SURROUNDINGS = re.compile(
    r"HOME|PATH|LANG|LD_LIBRARY_PATH|SSL_CERT_(FILE|DIR)|DISPLAY|DBUS_SESSION_BUS_ADDRESS|(HTTPS?|NO)_PROXY"
    r"|SYSTEMROOT|USERPROFILE|(LOCAL)?APPDATA|TEMP",
    re.IGNORECASE,
)

# By generation, while a server that this process launched is on its way.
_relaunch_at: dict[str, float] = {}


def installed() -> bool:
    """Whether this Python has the server."""
    from importlib.util import find_spec

    return find_spec(SERVER_PACKAGE) is not None and find_spec("django") is not None


def enable() -> None:
    """From now on, whoever needs the server starts it, from this installation."""
    import random
    import socket

    if not installed():
        raise TrunklineError(NO_SERVER)
    folder = Folder()
    with folder.editing() as saved:
        surroundings = {name: value for name, value in os.environ.items() if SURROUNDINGS.fullmatch(name)}
        folder.save(
            saved,
            enabled=True,
            machine=saved.machine or socket.gethostname().partition(".")[0],
            key=saved.key or new_key(),
            port=saved.port or random.choice(PORTS),
            **_this_installation(saved, surroundings),
        )


def disable() -> None:
    """Stops the server for good, and keeps its data."""
    _end(enabled=False)


def stop() -> bool:
    """Stops the server until something in the foreground needs it. Says whether it ran."""
    return _end(stopped=True)


def configure(**variables: str | None) -> None:
    """Saves settings for the server, which is restarted if it runs. None removes one."""
    folder = Folder()
    with folder.editing() as saved:
        wanted = {name: value for name, value in {**saved.variables, **variables}.items() if value is not None}
        if wanted == saved.variables:
            return
        was_running = folder.running()
        folder.save(saved, variables=wanted, generation=_new_generation())
    if was_running:
        start()


def start(wait: float = START_SECONDS) -> Running | None:
    """For what a person or an agent does: it undoes a `stop`, and replaces an older server.

    With `wait=0` it only launches the server, and gives None if that is not up yet.
    """
    folder = Folder()
    saved = folder.saved()
    if running := _current(folder, saved) if saved.version == __version__ else None:
        return running
    if saved.enabled and not _in_sandbox() and (saved.stopped or _is_outdated(saved)):
        with folder.editing() as saved:
            folder.save(saved, stopped=False, **(_this_installation(saved) if _is_outdated(saved) else {}))
    return _bring_up(folder, wait, failures_since=time.time())


def is_local(url: str) -> bool:
    """An agent that joined the local server by an invite has saved its address."""
    if url == URL:
        return True
    address, _, port = url.rpartition(":")
    if address == f"http://{HOST}" and port.isdecimal() and int(port) in PORTS:
        with suppress(TrunklineError):
            saved = Folder().saved()
            return saved.enabled and saved.port == int(port)
    return False


def start_if_at(url: str) -> None:
    """Launches the server if this is its address. The request that follows reports any failure."""
    if is_local(url.rstrip("/")):
        with suppress(TrunklineError):
            start(wait=0)


def reach(folder: Folder) -> Running:
    """For each request: the server, which is started if it is down, unless it was stopped."""
    running = _bring_up(folder, START_SECONDS, failures_since=time.time() - FAILURE_PAUSE_SECONDS)
    assert running is not None
    return running


def admin(*arguments: str) -> CompletedProcess[str]:
    """Runs `trunkline admin` on the server's database."""
    import subprocess

    folder = Folder()
    saved = folder.saved()
    return subprocess.run(
        [saved.python, "-P", "-m", "trunkline", "admin", *arguments],
        env={**saved.environment, **folder.variables()},
        cwd=folder.path,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )


def _current(folder: Folder, saved: Saved) -> Running | None:
    """One of an earlier generation is about to leave."""
    running = folder.running()
    return running if running and running.generation == saved.generation else None


def _bring_up(folder: Folder, wait: float, failures_since: float) -> Running | None:
    deadline = time.monotonic() + wait
    while not (running := _current(folder, saved := folder.saved())):
        _require_startable(folder, saved, failures_since)
        is_due = time.monotonic() >= _relaunch_at.get(saved.generation, 0) or folder.failure.exists()
        if is_due and not _is_occupied(folder):
            _launch(folder, saved)
            _relaunch_at[saved.generation] = time.monotonic() + RELAUNCH_SECONDS
        if not wait:
            return None
        if time.monotonic() > deadline:
            raise TrunklineError(f"the local server is not up after {wait:g} s: see {folder.log}", UNREACHABLE)
        time.sleep(LOOK_SECONDS)
    _relaunch_at.clear()
    return running


def _require_startable(folder: Folder, saved: Saved, failures_since: float) -> None:
    if not saved.enabled:
        raise TrunklineError("the local server is not set up: run `trunkline setup`", UNREACHABLE)
    if _in_sandbox():
        raise TrunklineError("this sandbox has no network, not even to the local server: use the MCP tools")
    if saved.stopped:
        raise TrunklineError("the local server was stopped: the next command or tool call starts it", UNREACHABLE)
    with suppress(OSError):
        if failures_since < folder.failure.stat().st_mtime <= time.time():
            reason = folder.failure.read_text(encoding="utf-8")
            raise TrunklineError(f"the local server cannot start: {reason} (see {folder.log})", UNREACHABLE)


def _in_sandbox() -> bool:
    return bool(os.environ.get("CODEX_SANDBOX_NETWORK_DISABLED"))


def _is_occupied(folder: Folder) -> bool:
    """Whether a server is starting, running or leaving."""
    from filelock import Timeout

    try:
        with folder.server_lock().acquire(timeout=0):
            return False
    except Timeout:
        return True
    except OSError as error:
        raise folder.unwritable(error) from None


def _launch(folder: Folder, saved: Saved) -> None:
    """Of several that are launched at once, all but the one that gets the lock leave again."""
    import subprocess
    import threading

    apart: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}

    def note_failure(reason: str) -> None:
        with suppress(OSError):
            folder.failure.write_text(f"{reason}: install Trunkline again, and run `trunkline setup`", encoding="utf-8")

    def reap(launcher: subprocess.Popen[bytes]) -> None:
        if launcher.wait() > 0:
            note_failure(f"{saved.python} cannot load it")

    try:
        folder.failure.unlink(missing_ok=True)
        log = folder.log.open("ab")
    except OSError as error:
        raise folder.unwritable(error) from None
    with log:
        command = [saved.python, "-P", "-m", f"{SERVER_PACKAGE}.local"]
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        try:
            launcher = subprocess.Popen(command, cwd=folder.path, env=saved.environment, **streams, **apart)
        except OSError as error:
            return note_failure(f"{saved.python} does not run ({error.strerror})")
    return threading.Thread(target=reap, args=[launcher], daemon=True).start()


def _end(**changes: bool) -> bool:
    folder = Folder()
    if not folder.saved().enabled:
        return False
    with folder.editing() as saved:
        running = folder.running()
        folder.save(saved, generation=_new_generation(), **changes)
    _await_exit(folder, running)
    if running and folder.running() == running:
        import psutil

        with suppress(psutil.NoSuchProcess):
            psutil.Process(running.pid).kill()  # it hangs; all that it has confirmed is on disk
        _await_exit(folder, running)
    return running is not None


def _await_exit(folder: Folder, running: Running | None) -> None:
    """Another server in its place counts as its exit."""
    deadline = time.monotonic() + STOP_SECONDS
    while _is_occupied(folder) and folder.running() in (running, None) and time.monotonic() < deadline:
        time.sleep(LOOK_SECONDS)


def _is_outdated(saved: Saved) -> bool:
    """Whether this installation should take the place of the saved one."""
    is_newer = _numbers(__version__) > _numbers(saved.version)
    return (is_newer or not Path(saved.python).exists()) and installed()


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", version)]


def _this_installation(saved: Saved, surroundings: dict[str, str] | None = None) -> dict[str, Any]:
    """The settings that run this very code, also from a checkout that is not installed."""
    import sysconfig
    from importlib.util import find_spec

    packages = [Path(spec.origin or "") for spec in map(find_spec, ("trunkline", SERVER_PACKAGE)) if spec]
    roots = [str(file.parents[1]) for file in packages if file.parents[1] != Path(sysconfig.get_path("purelib"))]
    environment = {**(surroundings or saved.environment), "PYTHONPATH": os.pathsep.join(dict.fromkeys(roots))}
    is_same = (saved.python, saved.version) == (sys.executable, __version__)
    generation = saved.generation if is_same else _new_generation()
    return {"python": sys.executable, "version": __version__, "environment": environment, "generation": generation}


def _new_generation() -> str:
    return os.urandom(4).hex()
