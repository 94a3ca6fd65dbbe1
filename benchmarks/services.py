"""A real PostgreSQL and a real Redis on loopback, from the programs on this machine."""

import contextlib
import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

import psutil

from benchmarks.processes import (
    LOOPBACK,
    StartError,
    family,
    free_port,
    kill_family,
    wait_for_exit,
    wait_until_ready,
)

START_SECONDS = 120


class Service(ABC):
    """After `stop` or `kill`, `start` resumes on the same port and data. Leaving the `with` block deletes the data."""

    def __init__(self) -> None:
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"trunkline-{type(self).__name__.lower()}-"))
        self._process: subprocess.Popen[bytes] | None = None
        self._account: dict[str, Any] = {}

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _ready(self) -> bool: ...

    def start(self) -> Self:
        """Return once it takes connections. Does nothing if it is running."""
        if self._process is None or self._process.poll() is not None:
            log = self.folder / "output.log"
            with log.open("ab") as output:
                self._process = subprocess.Popen(
                    self._command(), cwd=self.folder, stdout=output, stderr=output, **self._account
                )
            wait_until_ready(self._process, self._ready, log, START_SECONDS)
        return self

    def stop(self) -> None:
        if self._process is not None:
            members = family(self._process)
            self._process.send_signal(signal.SIGINT)  # on SIGTERM, PostgreSQL waits for its clients to leave
            wait_for_exit(members)
            self.kill()

    def kill(self) -> None:
        if self._process is not None:
            kill_family(self._process)

    def cpu_seconds(self) -> float:
        """Its children's too, also of those that have ended."""
        spent = 0.0
        for member in family(self._process) if self._process else ():
            with contextlib.suppress(psutil.NoSuchProcess):
                spent += sum(member.cpu_times()[:4])
        return spent

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()


class Postgres(Service):
    """Trusts the user `trunkline`, whatever the password. Commits are synced, as by default."""

    USER = "trunkline"

    def __init__(self) -> None:
        self._programs = _postgres_programs()
        super().__init__()
        self._serial = itertools.count(1)
        self._address = ["--host", LOOPBACK, "--port", str(self.port), "--username", self.USER]
        if sys.platform != "win32" and os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.folder, "nobody")
            self._account = {"user": "nobody", "group": 65534, "extra_groups": []}

    @property
    def url(self) -> str:
        return self._url_of("postgres")

    def new_database(self) -> str:
        """Create an empty database and return its URL."""
        name = f"trunkline_{next(self._serial)}"
        self._must_run("createdb", *self._address, name)
        return self._url_of(name)

    def execute(self, url: str, statement: str) -> None:
        self._must_run("psql", "--no-psqlrc", "--dbname", url, "--command", statement)

    def start(self) -> Self:
        if not (self.folder / "data").exists():
            self._must_run("initdb", "-D", "data", "-U", self.USER, "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        return super().start()

    def _url_of(self, database: str) -> str:
        return f"postgres://{self.USER}@{LOOPBACK}:{self.port}/{database}"

    def _command(self) -> list[str]:
        return [str(self._programs / "postgres"), "-D", "data", "-h", LOOPBACK, "-p", str(self.port), "-k", ""]

    def _ready(self) -> bool:
        return self._run("pg_isready", *self._address, "--dbname", "postgres").returncode == 0

    def _run(self, program: str, *args: str) -> subprocess.CompletedProcess[str]:
        command = [str(self._programs / program), *args]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self._account)

    def _must_run(self, program: str, *args: str) -> None:
        if (done := self._run(program, *args)).returncode:
            raise StartError(f"{program} failed:\n{done.stderr}")


class Redis(Service):
    """Keeps nothing on disk."""

    def __init__(self) -> None:
        if not (program := shutil.which("redis-server")):
            raise StartError("redis-server was not found. Install Redis (Debian: apt-get install redis-server).")
        self._program = program
        super().__init__()

    @property
    def url(self) -> str:
        return f"redis://{LOOPBACK}:{self.port}/0"

    def _command(self) -> list[str]:
        return [self._program, "--bind", LOOPBACK, "--port", str(self.port), "--save", ""]

    def _ready(self) -> bool:
        try:
            with socket.create_connection((LOOPBACK, self.port), timeout=5) as connection:
                connection.sendall(b"PING\r\n")
                return connection.recv(16).startswith(b"+PONG")
        except OSError:
            return False


def _postgres_programs() -> Path:
    folders = os.get_exec_path()
    if pg_config := shutil.which("pg_config"):
        folders.append(subprocess.run([pg_config, "--bindir"], capture_output=True, text=True).stdout.strip())
    folders += sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    if not (initdb := shutil.which("initdb", path=os.pathsep.join(folders))):
        raise StartError("initdb was not found. Install the PostgreSQL server (Debian: apt-get install postgresql).")
    return Path(initdb).resolve().parent
