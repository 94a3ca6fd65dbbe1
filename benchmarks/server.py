"""A trunkline command under test, seen from outside: its server process and its command line."""

import asyncio
import contextlib
import http.client
import os
import re
import ssl
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from benchmarks.agent import Agent
from benchmarks.dataset import token_of
from benchmarks.processes import LOOPBACK, family, free_port, kill_family, wait_for_exit, wait_until_ready
from benchmarks.wire import REPLY_SECONDS, WrongReply

PEER, BEFORE, DAPHNE, TUNED = "peer", "before", "daphne", "tuned"
START_SECONDS = 900  # a first start may import a million messages
INHERITED = ("PATH", "SYSTEMROOT")


@dataclass(frozen=True)
class Side:
    name: str
    command: tuple[str, ...]
    # The side of ours whose server it runs, if it is an earlier version.
    like: str = ""


class Server:
    """Runs for the length of a `with` block, with all of its state in `folder`."""

    def __init__(self, side: Side, folder: Path, settings: Mapping[str, str] = {}) -> None:
        self.side, self.folder, self.port = side, folder, free_port()
        self._tls = _unverified() if settings.get("TRUNKLINE_TLS") == "auto" else None
        self._env = {
            **{name: os.environ[name] for name in INHERITED if name in os.environ},
            **({"TRUNKLINE_SERVER": "uvicorn"} if TUNED in (side.name, side.like) else {}),
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "TRUNKLINE_PORT": str(self.port),
            "TRUNKLINE_URL": f"{'https' if self._tls else 'http'}://{LOOPBACK}:{self.port}",
            "TRUNKLINE_DB": str(folder / "trunkline.db"),
            "TRUNKLINE_EVENTS": str(folder / "events.jsonl"),
            "TRUNKLINE_RATE_LIMIT": "0",
            **settings,
        }

    def __enter__(self) -> Self:
        log = self.folder / "server.log"
        with log.open("wb") as output:
            self._process = subprocess.Popen([*self.side.command, "serve"], env=self._env, stdout=output, stderr=output)
        wait_until_ready(self._process, self._healthy, log, START_SECONDS)
        if self._tls:
            (self._env["TRUNKLINE_PIN"],) = re.findall(r"sha256:\w+", log.read_text())
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        members = family(self._process)
        for member in members:  # the command may be a wrapper that passes no signal on
            with contextlib.suppress(psutil.NoSuchProcess):
                member.terminate()
        wait_for_exit(members)
        kill_family(self._process)
        if error:
            output = (self.folder / "server.log").read_text(errors="replace")
            error.add_note(f"The output of the {self.side.name} server ends:\n{output[-1500:]}")

    def agent(self, name: str) -> Agent:
        return Agent(self.port, name, token_of(name), self._tls)

    def megabytes(self) -> float:
        return sum(member.memory_info().rss for member in family(self._process)) / 1e6

    def peak_megabytes(self) -> float:
        """Where the system keeps no such mark, the present size."""
        statuses = [Path(f"/proc/{member.pid}/status") for member in family(self._process)]
        marks = [int(status.read_text().partition("VmHWM:")[2].split()[0]) for status in statuses if status.exists()]
        return sum(marks) * 1024 / 1e6 or self.megabytes()

    def cpu_seconds(self) -> float:
        times = [member.cpu_times() for member in family(self._process)]
        return sum(spent.user + spent.system for spent in times)

    def variables_of(self, agent: str) -> dict[str, str]:
        return {**self._env, "TRUNKLINE_TOKEN": token_of(agent)}

    async def run(self, agent: str, *args: str, program: Sequence[str] = ()) -> str:
        async with self.background(agent, *args, program=program) as output:
            return await output

    @contextlib.asynccontextmanager
    async def background(self, agent: str, *args: str, program: Sequence[str] = ()) -> AsyncIterator[asyncio.Task[str]]:
        """Start a verb, or another `program`, as `agent`. The task gives its output once it has exited with 0."""
        env, words = self.variables_of(agent), [*(program or self.side.command), *args]
        process = await asyncio.create_subprocess_exec(
            *words, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        output = asyncio.create_task(_output_of(process, args[0]))
        try:
            yield output
        finally:
            if process.returncode is None:
                process.kill()
            await asyncio.gather(output, return_exceptions=True)

    def _healthy(self) -> bool:
        connection = http.client.HTTPConnection(LOOPBACK, self.port, timeout=10)
        if self._tls:
            connection = http.client.HTTPSConnection(LOOPBACK, self.port, timeout=10, context=self._tls)
        with contextlib.closing(connection):
            try:
                connection.request("GET", "/api/health")
                return connection.getresponse().status == 200
            except (OSError, http.client.HTTPException):
                return False


def _unverified() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


async def _output_of(process: asyncio.subprocess.Process, verb: str) -> str:
    try:
        async with asyncio.timeout(REPLY_SECONDS):
            out, err = await process.communicate()
    except TimeoutError:
        raise WrongReply(f"`{verb}` did not exit in {REPLY_SECONDS} s") from None
    if process.returncode:
        raise WrongReply(f"`{verb}` exited with {process.returncode}: {(err or out).decode()}")
    return out.decode()
