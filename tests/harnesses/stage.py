"""Real harnesses on a new machine, talking to a scripted model."""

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
from trunkline.harness.offline import offer

PATIENCE = 120
KEY = "made-up"
TOOLS = {tool["name"] for tool in offer()["tools"]}
FOLDERS = ("project", "shop", "api")  # repositories that each harness trusts
HEADLESS = {
    "claude": ["--allowedTools=Bash", "-p"],
    "codex": ["exec", "--dangerously-bypass-hook-trust"],
    "gemini": ["--allowed-tools=run_shell_command", "-p"],
    "opencode": ["run"],
}
READY = {"claude": "❯", "codex": "scripted default", "gemini": "Type your message", "opencode": "Ask anything"}


class Stage:
    """The home folder has only what each harness needs to reach the model without asking anything."""

    def __init__(self, folder, programs):
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        self.model, self.machine, self.terminals = Model(), Machine(folder), []
        scratch = str(self.machine.folder("tmp"))
        search = [programs, Path(shutil.which("node")).parent, Path(INSTALLED).parent, os.defpath]
        self.machine.env |= {"PATH": os.pathsep.join(map(str, search)), "TMPDIR": scratch, "XDG_RUNTIME_DIR": scratch}
        self.folders = [str(self.machine.folder(name)) for name in FOLDERS]
        for repository in self.folders:
            subprocess.run(["git", "init", "-q"], cwd=repository, env=self.machine.env, check=True)
        for harness in HEADLESS:
            if shutil.which(harness, path=programs):
                getattr(self, f"_configure_{harness}")()

    def _configure_claude(self):
        self.machine.env |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_AUTH_TOKEN": KEY}
        self.machine.env["CLAUDE_CODE_TMPDIR"] = self.machine.env["TMPDIR"]
        trusted = {folder: {"hasTrustDialogAccepted": True} for folder in self.folders}
        self.machine.write("../.claude.json", json.dumps({"hasCompletedOnboarding": True, "projects": trusted}))

    def _configure_codex(self):
        self.machine.env["OPENAI_API_KEY"] = KEY
        self.machine.write(
            "../.codex/config.toml",
            f"""model = "scripted"
            model_provider = "scripted"
            mcp_optional_startup_grace_ms = 60000  # a loaded machine takes longer than the default to start the relay
            model_providers.scripted = {{ name = "m", base_url = "{self.model.url}", env_key = "OPENAI_API_KEY" }}
            """
            + "".join(f'projects."{folder}".trust_level = "trusted"\n' for folder in self.folders),
        )

    def _configure_gemini(self):
        self.machine.env |= {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": KEY}
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-pro"}}
        self.machine.write("../.gemini/settings.json", json.dumps(settings))
        self.machine.write("../.gemini/trustedFolders.json", json.dumps(dict.fromkeys(self.folders, "TRUST_FOLDER")))

    def _configure_opencode(self):
        self.machine.env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
        options = {"baseURL": self.model.url, "apiKey": KEY}
        provider = {"npm": "@ai-sdk/anthropic", "options": options, "models": {"scripted": {}}}
        settings = {"model": "scripted/scripted", "provider": {"scripted": provider}, "autoupdate": False}
        self.machine.write("../.config/opencode/opencode.json", json.dumps(settings))

    def run_headless(self, harness, prompt, *flags, folder="project", **env):
        done = subprocess.run(
            [harness, *HEADLESS[harness], *flags, prompt],
            env=self.machine.env | env,
            cwd=self.machine.folder(folder),
            stdin=subprocess.DEVNULL,
            timeout=PATIENCE,
        )
        assert done.returncode == 0

    def open_terminal(self, harness, *flags, folder="project"):
        terminal = Terminal(self.machine, harness, f"tmux{len(self.terminals)}", folder)
        first_of_its_kind = all(other.harness != harness for other in self.terminals)
        self.terminals.append(terminal)
        started = terminal.tmux("new-session", "-d", "-x", "160", "-y", "50", "exec " + shlex.join([harness, *flags]))
        assert (started.returncode, started.stderr) == (0, "")
        if harness == "codex" and first_of_its_kind:
            terminal.see("Trust all and continue")
            terminal.tmux("run-shell", "sleep 2")  # it may drop a key that comes as this screen appears
            terminal.press("2")
            terminal.press("Enter")
        terminal.see(READY[harness])
        return terminal

    def heard(self, text):
        """The first thing that the model was told with this text in it."""
        found = eventually(lambda: next((news for news in self.model.heard if text in news), None), PATIENCE)
        assert found, f"the model was not told {text!r}"
        return found


class Terminal:
    def __init__(self, machine, harness, socket_name, folder):
        self.machine, self.harness, self.folder = machine, harness, folder
        self.socket = f"../{socket_name}"  # its full path may be longer than a socket's can be

    def prompt(self, text):
        if self.harness == "claude":  # it would not wait for its MCP servers
            self.type("/mcp")
            self.see(f"{len(TOOLS)} tools")
            self.press("Escape")
        self.type(text)

    def type(self, text):
        self.press(text)
        self.see(text)
        self.press("Enter")

    def press(self, keys):
        self.tmux("send-keys", keys, ";", "run-shell", "sleep 1")  # an Enter that follows at once counts as pasted

    def screen(self):
        return self.tmux("capture-pane", "-p").stdout

    def see(self, text):
        assert eventually(lambda: text in self.screen(), PATIENCE), f"{text!r} is not on the screen"

    def process_id(self):
        return int(self.tmux("display-message", "-p", "#{pane_pid}").stdout)

    def tmux(self, *args):
        command, folder = [shutil.which("tmux"), "-S", self.socket, *args], self.machine.folder(self.folder)
        return subprocess.run(command, env=self.machine.env, cwd=folder, capture_output=True, text=True)


class SharedServer:
    """A server that the stage's machine has joined. The harness is bob, although the folder is carol's; alice calls."""

    def __init__(self, stage, harness):
        self.server = Server(stage.machine.home.parent).start()
        self.alice = self.server.agent("alice")
        for name in ("carol", "bob"):
            stage.machine.ok("join", self.server.url, "--invite", self.server.secret("invite", "--name", name))
        stage.machine.ok("setup", harness, "--as", "bob")

    def ring(self, body):
        self.alice.ok("POST", "/calls", 201, json={"to": "bob", "subject": "SUBJECT", "body": body})

    def answers(self):
        return [(message["sender"], message["body"]) for message in self.alice.inbox()["messages"]]

    def bob_is_listening(self):
        return next(agent["listening"] for agent in self.alice.ok("GET", "/agents")["agents"] if agent["name"] == "bob")
