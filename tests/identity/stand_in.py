"""Sessions of harnesses whose hooks and shells run in this process. Only their own processes are made up."""

import itertools
import json
from contextlib import chdir
from unittest.mock import patch

from tests.onboarding.stand_in import SHELL_VARIABLES
from trunkline.harness import hook
from trunkline.harness.base import Moment
from trunkline.harness.kinds import HARNESSES
from trunkline.identity import machine, processes, resolve


class Laptop:
    def __init__(self, office, monkeypatch):
        self.office, self.serial = office, itertools.count(1)
        self.caller, self.ended, self.command_lines = "terminal", set(), {}
        self.suspended = set()
        monkeypatch.setenv("HOME", str(office.folder))
        monkeypatch.setattr(hook, "PATIENCE_SECONDS", 60)
        monkeypatch.setattr(processes, "harness_process", lambda: self.caller)
        monkeypatch.setattr(processes, "ancestors", lambda: [self.caller])
        monkeypatch.setattr(processes, "has_ended", self.ended.__contains__)
        monkeypatch.setattr(processes, "is_suspended", self.suspended.__contains__)
        monkeypatch.setattr(processes, "command_line", lambda name: self.command_lines.get(name, []))

    def folder(self, name):
        (self.office.folder / name).mkdir(parents=True, exist_ok=True)
        return (self.office.folder / name).resolve()

    def invite(self, name="laptop"):
        return self.office.invite_machine(name=name)["code"]

    def switch_on(self):
        assert self.run("join", self.office.url, "--invite", self.invite()).returncode == 0
        machine.switch_on()
        return self

    def run(self, *args, folder="shop", by="terminal", **options):
        self.caller = by
        return self.office.cli(*args, cwd=self.folder(folder), **options)

    def whoami(self, **options):
        done = self.run("whoami", "--json", **options)
        return json.loads(done.out)["name"] if done.returncode == 0 else done.err

    def session(self, harness="claude", folder="shop", *, id=None, process=None, **env):
        number = next(self.serial)
        process = process or (f"process-{number}" if HARNESSES[harness].own_process else "daemon")
        return Session(self, harness, folder, id or f"id-{number}", process, env)

    def started(self, *args, source="startup", **options):
        session = self.session(*args, **options)
        session.briefing = session.start(source)
        return session


class Session:
    def __init__(self, laptop, harness, folder, session_id, process, env):
        self.laptop, self.harness, self.folder, self.id, self.process = laptop, harness, folder, session_id, process
        self.env = env

    def fire(self, moment, **fields):
        """The text for the agent or the person, or an empty one."""
        event = {"hook_event_name": HARNESSES[self.harness].events[moment], "session_id": self.id, **fields}
        options = {"folder": self.folder, "by": self.process, "stdin": json.dumps(event), **self.env}
        done = self.laptop.run("hook", self.harness, **options)
        assert done.returncode == 0
        if not done.out:
            return done.err
        answer = json.loads(done.out)
        return list(answer.get("hookSpecificOutput", answer).values())[-1]

    def start(self, source="startup"):
        return self.fire(Moment.START, source=source)

    def prompt(self):
        return self.fire(Moment.PROMPT)

    def use_tool(self):
        return self.fire(Moment.TOOL)

    def stop(self):
        return self.fire(Moment.STOP)

    def end(self, reason="exit"):
        return self.fire(Moment.END, reason=reason)

    def die(self):
        self.laptop.ended.add(self.process)

    def _shell(self, folder):
        variables = SHELL_VARIABLES[self.harness](self.id) | self.env
        return {"folder": folder or self.folder, "by": self.process, **variables}

    def run(self, *args, folder=None, **options):
        return self.laptop.run(*args, **self._shell(folder), **options)

    def whoami(self, folder=None, **env):
        return self.laptop.whoami(**self._shell(folder) | env)

    def relay(self, **options):
        """Who its relay is for a tool call."""
        self.laptop.caller = self.process
        named = {"session_id": self.id} if self.harness == "codex" else {}
        variables = {"CLAUDE_CODE_SESSION_ID": self.id} if self.harness == "claude" else {}
        with chdir(self.laptop.folder(self.folder)), patch.dict("os.environ", variables):
            return resolve(harness=self.harness, **named, **options)
