"""Two agents share a CI runner, and a lead's job outlives its worker: python scripts/demo.py

Every line is a real command, against a server in a temporary folder. A wrong exit code or output ends the demo with 1.
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from rich.console import Console
from rich.text import Text

from trunkline.terminal.output import use_utf8

INSTALLED = shutil.which("trunkline", path=sysconfig.get_path("scripts"))
COMMAND = [INSTALLED] if INSTALLED else [sys.executable, "-m", "trunkline"]
PATIENCE_SECONDS = 60
OPERATOR, FIXER, BUILDER, LEAD = "operator", "fixer", "builder", "lead"
COLOURS = {OPERATOR: "yellow", FIXER: "cyan", BUILDER: "magenta", LEAD: "green"}
MARGIN = 10
PATCH = """\
--- a/ci/runner.Dockerfile
+++ b/ci/runner.Dockerfile
@@ -1,2 +1,2 @@
 FROM debian:12-slim
-RUN apt-get update && apt-get install -y gcc make
+RUN apt-get update && apt-get install -y gcc make libssl3
"""
JOBS = """\
{"to": "builder", "subject": "size", "body": "How big is the new image?"}
{"to": "@tester", "subject": "tests", "body": "Run the tests on build 43."}
"""
SLOW_WORKER = """\
import json, sys, time
print("working on:", json.load(sys.stdin)["messages"][0]["body"], flush=True)
time.sleep(60)
"""


class Mishap(Exception):
    """A command did not do what the story says."""


@dataclass
class Running:
    who: str
    line: str
    process: subprocess.Popen[str]


class Stage:
    """A folder for each part, and a home that none of the user's own settings reach."""

    def __init__(self, folder: Path, screen: Console, cleanup: ExitStack) -> None:
        self.folder, self.screen, self._cleanup = folder, screen, cleanup
        for who in COLOURS:
            (folder / who).mkdir()
        port = _free_port()
        homes = ("HOME", "USERPROFILE", "XDG_CONFIG_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA")
        self._environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(("TRUNKLINE_", "DJANGO_"))},
            **dict.fromkeys(homes, str(folder / "home")),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
            "TRUNKLINE_PORT": str(port),
            "TRUNKLINE_PUBLIC_URL": f"http://127.0.0.1:{port}",
        }

    def scene(self, title: str) -> None:
        self.screen.print(Text(f"\n{title}", "bold underline"))

    def run(self, who: str, line: str, *, shows: str, exits: int = 0) -> str:
        self._prompt(who, line)
        return self._check(self.launch(who, line), shows, exits)

    def start(self, who: str, line: str) -> Running:
        self._prompt(who, f"{line} &")
        return self.launch(who, line)

    def finish(self, running: Running, *, shows: str) -> str:
        self.screen.print(_name(running.who), Text(f"`{running.line.split()[0]}` returns:", "italic"))
        return self._check(running, shows, 0)

    def launch(self, who: str, line: str) -> Running:
        """Without a word on the screen."""
        process = subprocess.Popen(
            [*COMMAND, *shlex.split(line)],
            cwd=self.folder / who,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        self._cleanup.enter_context(process)
        self._cleanup.callback(_kill, process)
        return Running(who, line, process)

    def kill(self, running: Running) -> None:
        _kill(running.process)
        self.screen.print(_name(running.who), Text("is killed, with its job half done.", "bold red"))

    def await_line(self, running: Running, pattern: str) -> str:
        """The first match in the output of a command that goes on running."""
        seen = ""
        for line in running.process.stdout or ():
            if found := re.search(pattern, line):
                return found[0]
            seen += line
        raise Mishap(f"`trunkline {running.line}` ended: {seen.strip()}")

    def await_listening(self, name: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            phonebook, _ = self.launch(name, "phonebook --json").process.communicate(timeout=PATIENCE_SECONDS)
            if any(agent["name"] == name and agent["listening"] for agent in json.loads(phonebook).get("agents", ())):
                return
        raise Mishap(f"{name} never listened")

    def show(self, output: str) -> None:
        for line in output.replace(f"{self.folder}{os.sep}", "").splitlines():
            self.screen.print(Text(" " * (MARGIN + 1) + line, "" if line.startswith(("#", "|")) else "dim"))

    def _prompt(self, who: str, line: str) -> None:
        self.screen.print(_name(who), Text(f"$ trunkline {line}", "bold"))

    def _check(self, running: Running, shows: str, exits: int) -> str:
        output, _ = running.process.communicate(timeout=PATIENCE_SECONDS)
        code = running.process.returncode
        self.show(output + (f"(exit {code})" if code else ""))
        if code != exits or shows not in output:
            raise Mishap(f"`trunkline {running.line}` should exit {exits} and print {shows!r}")
        return output


def _name(who: str) -> Text:
    return Text(who.rjust(MARGIN - 2), f"bold {COLOURS[who]}")


def _kill(process: subprocess.Popen[str]) -> None:
    """With all that it started."""
    with suppress(psutil.Error):
        children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        process.kill()
        for child in children:
            child.kill()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def staged(screen: Console) -> Iterator[Stage]:
    """Afterwards every process has ended, and the folder is gone."""
    with tempfile.TemporaryDirectory(prefix="trunkline-demo-") as folder, ExitStack() as cleanup:
        yield Stage(Path(folder).resolve(), screen, cleanup)


def play(stage: Stage) -> None:
    for scene in (join, ask, cross, hand_over, leave_voicemail, outlive_a_worker):
        scene(stage)


def join(stage: Stage) -> None:
    stage.scene("1. A server starts. Two agents join: one fixes a CI runner, and the other builds on it.")
    stage.show(stage.await_line(stage.start(OPERATOR, "serve"), "trunkline listening.*"))
    for name in (FIXER, BUILDER):
        enrol(stage, name)


def enrol(stage: Stage, name: str) -> None:
    invitation = stage.run(OPERATOR, f"admin invite --name {name}", shows="trunkline join")
    stage.run(name, re.findall("trunkline (join .*)", invitation)[0], shows=f"as {name}")


def ask(stage: Stage) -> None:
    stage.scene("2. The phone rings. One command asks, waits, and gets the answer.")
    listening = stage.start(FIXER, "listen")
    stage.await_listening(FIXER)
    question = "Build 42 fails: libssl.so.3 is missing. Can you look?"
    asking = stage.start(BUILDER, f'ask fixer --subject "CI runner is broken" -m "{question}"')
    stage.finish(listening, shows=question)
    stage.run(FIXER, 'lease take ci/runner --note "rebuilding the image"', shows="is yours")
    stage.run(FIXER, 'send --reply-to 1 -m "On it. I hold ci/runner until it works."', shows="sent #2")
    stage.finish(asking, shows="On it.")


def cross(stage: Stage) -> None:
    stage.scene("3. A patch goes to voicemail. Two messages cross, and both agents are told.")
    (stage.folder / FIXER / "libssl.patch").write_text(PATCH, encoding="utf-8")
    stage.run(
        FIXER, 'send --to builder --attach libssl.patch -m "This fixes it. Do not restart the runner yet."', shows="#3"
    )
    stage.run(BUILDER, 'send --to fixer -m "Shall I just restart the runner?"', shows="Do not restart")
    stage.run(FIXER, "inbox", shows="[may not have read your #3]")
    stage.run(BUILDER, "save 3", shows="libssl.patch")
    if (stage.folder / BUILDER / "libssl.patch").read_text(encoding="utf-8") != PATCH:
        raise Mishap("the saved patch differs from the one that was sent")


def hand_over(stage: Stage) -> None:
    stage.scene("4. A lease keeps them from using the runner at the same time.")
    stage.run(BUILDER, "lease take ci/runner", shows="held by fixer", exits=2)
    waiting = stage.start(BUILDER, 'lease take ci/runner --wait 60 --note "build 43"')
    stage.run(FIXER, 'send --reply-to 4 -m "No need: the new image is up. The runner is yours."', shows="sent #5")
    stage.run(FIXER, "lease release ci/runner", shows="released")
    stage.finish(waiting, shows="is yours")


def leave_voicemail(stage: Stage) -> None:
    stage.scene("5. Voicemail comes again until it is acked, and the sender sees how far it got.")
    stage.run(BUILDER, "inbox", shows="This fixes it.")
    stage.run(BUILDER, 'send --reply-to 5 -m "Thanks. Build 43 is running."', shows="sent #6")
    stage.run(BUILDER, "history 1 --after 3", shows="[fixer: queued]")
    stage.run(FIXER, "ack --all", shows="acked through #6")


def outlive_a_worker(stage: Stage) -> None:
    stage.scene("6. A lead hands out two jobs in one call. A worker dies, and another does its job.")
    enrol(stage, LEAD)
    (stage.folder / LEAD / "jobs.jsonl").write_text(JOBS, encoding="utf-8")
    (stage.folder / FIXER / "work.py").write_text(SLOW_WORKER, encoding="utf-8")
    for name in (FIXER, BUILDER):
        stage.run(name, "checkin --role tester", shows="roles: tester")
    working = stage.start(FIXER, f'listen --exec "{Path(sys.executable).name} work.py"')
    stage.await_listening(FIXER)
    asking = stage.start(LEAD, "ask --batch jobs.jsonl --pickup 5")
    stage.show(JOBS)
    stage.await_line(working, "working on: Run the tests")
    stage.kill(working)
    answer_next(stage, "How big", "212 MB.")
    answer_next(stage, "Run the tests", "All 318 pass.")
    stage.finish(asking, shows="All 318 pass.")
    stage.run(LEAD, "pending", shows="no open questions")


def answer_next(stage: Stage, question: str, answer: str) -> None:
    number = re.findall(r"--reply-to (\d+)", stage.run(BUILDER, "listen --ack", shows=question))[0]
    stage.run(BUILDER, f'send --reply-to {number} -m "{answer}"', shows=f"that answers #{number}")


def main() -> int:
    use_utf8()
    screen = Console(soft_wrap=True)
    try:
        with staged(screen) as stage:
            play(stage)
    except (Mishap, subprocess.TimeoutExpired) as mishap:
        print(f"error: {mishap}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    screen.print(Text("\nThat server is gone again. Start your own with: trunkline serve", "bold"))
    return 0


if __name__ == "__main__":
    sys.exit(main())
