"""A real harness in a terminal, on a new machine where `join` and `setup` were run, talking to a scripted model."""

import json
import os
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

from tests.harnesses.model import Model
from tests.onboarding.machine import Machine
from tests.rig import INSTALLED, Server, eventually

PATIENCE = 120
KEY = "made-up"
HEADLESS = {"claude": ["-p"], "codex": ["exec", "--dangerously-bypass-hook-trust"], "gemini": ["-p"]}


class Stage:
    """The harness is bob, although the folder is carol's; alice calls."""

    def __init__(self, folder, harness, programs):
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        self.harness, self.program = harness, str(Path(programs) / harness)
        self.model, self.machine = Model(), Machine(folder)
        self.server = Server(folder).start()
        self.alice = self.server.agent("alice")
        self.tools = {tool["name"] for tool in self.alice.rpc("tools/list").json()["result"]["tools"]}
        scratch = str(self.machine.folder("tmp"))
        search = [programs, Path(shutil.which("node")).parent, Path(INSTALLED).parent, os.defpath]
        self.machine.env |= {"PATH": os.pathsep.join(map(str, search)), "TMPDIR": scratch, "XDG_RUNTIME_DIR": scratch}
        subprocess.run(["git", "init", "-q"], cwd=self.machine.project, env=self.machine.env, check=True)
        getattr(self, f"_configure_{harness}")()
        for name in ("carol", "bob"):
            self.machine.ok("join", self.server.url, "--invite", self.server.secret("invite", "--name", name))
        self.machine.ok("setup", harness, "--as", "bob")

    def _configure_claude(self):
        self.machine.env |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_AUTH_TOKEN": KEY}
        self.machine.env["CLAUDE_CODE_TMPDIR"] = self.machine.env["TMPDIR"]
        trusted = {str(self.machine.project): {"hasTrustDialogAccepted": True}}
        self.machine.write("../.claude.json", json.dumps({"hasCompletedOnboarding": True, "projects": trusted}))

    def _configure_codex(self):
        self.machine.env["OPENAI_API_KEY"] = KEY
        self.machine.write(
            "../.codex/config.toml",
            f"""model = "scripted"
            model_provider = "scripted"
            mcp_optional_startup_grace_ms = 60000  # a loaded machine takes longer than the default to start the relay
            model_providers.scripted = {{ name = "m", base_url = "{self.model.url}", env_key = "OPENAI_API_KEY" }}
            projects."{self.machine.project}".trust_level = "trusted"
            """,
        )

    def _configure_gemini(self):
        self.machine.env |= {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": KEY}
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-pro"}}
        self.machine.write("../.gemini/settings.json", json.dumps(settings))
        self.machine.write("../.gemini/trustedFolders.json", json.dumps({str(self.machine.project): "TRUST_FOLDER"}))

    def run_headless(self, prompt, *flags):
        done = subprocess.run(
            [self.program, *HEADLESS[self.harness], prompt, *flags],
            env=self.machine.env,
            cwd=self.machine.project,
            stdin=subprocess.DEVNULL,
            timeout=PATIENCE,
        )
        assert done.returncode == 0

    def open_terminal(self):
        self._tmux("new-session", "-d", "-x", "160", "-y", "50", shlex.quote(self.program))
        if self.harness == "codex":
            self.see("Trust all and continue")
            self.press("2")
            self.press("Enter")
        self.see({"claude": "❯", "codex": "scripted default", "gemini": "Type your message"}[self.harness])

    def prompt(self, text):
        if self.harness == "claude":  # it would not wait for its MCP servers
            self.type("/mcp")
            self.see(f"{len(self.tools)} tools")
            self.press("Escape")
        self.type(text)

    def type(self, text):
        self.press(text)
        self.see(text)
        self.press("Enter")

    def press(self, keys):
        self._tmux("send-keys", keys, ";", "run-shell", "sleep 1")  # an Enter that follows at once counts as pasted

    def screen(self):
        return self._tmux("capture-pane", "-p").stdout

    def see(self, text):
        assert eventually(lambda: text in self.screen(), PATIENCE), f"{text!r} is not on the screen"

    def _tmux(self, *args):
        command = [shutil.which("tmux"), "-S", self.machine.home / "tmux", *args]
        return subprocess.run(command, env=self.machine.env, cwd=self.machine.project, capture_output=True, text=True)

    def ring(self, body):
        self.alice.ok("POST", "/calls", 201, json={"to": "bob", "subject": "SUBJECT", "body": body})

    def answers(self):
        return [(message["sender"], message["body"]) for message in self.alice.inbox()["messages"]]

    def bob_is_listening(self):
        return next(agent["listening"] for agent in self.alice.ok("GET", "/agents")["agents"] if agent["name"] == "bob")
