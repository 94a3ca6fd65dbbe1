"""Today's command with the profile, the hook state and the harness settings that release 0.3.0 wrote."""

import json
import subprocess
import sys
import tomllib

import pytest

from tests.rig import INHERITED, INSTALLED, Agent, eventually
from tests.upgrade.released import load_home

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the files were recorded at Linux's paths")

# The file with its hooks, the event that ends a turn, and the file with its MCP servers.
HARNESSES = {
    "claude": (".claude/settings.local.json", "Stop", ".mcp.json"),
    "codex": (".codex/hooks.json", "Stop", ".codex/config.toml"),
    "gemini": (".gemini/settings.json", "AfterAgent", ".gemini/settings.json"),
    "cursor": (".cursor/hooks.json", "stop", ".cursor/mcp.json"),
}


class Home:
    def __init__(self, folder, server):
        load_home(folder, INSTALLED, f"127.0.0.1:{server.port}")
        self.project = folder / "project"
        self.options = {"env": {**INHERITED, "HOME": str(folder)}, "cwd": self.project, "encoding": "utf-8"}

    def shell(self, line, stdin=""):
        done = subprocess.run(line, shell=True, input=stdin, capture_output=True, timeout=60, **self.options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def settings(self, name):
        return (tomllib if name.endswith(".toml") else json).loads((self.project / name).read_text(encoding="utf-8"))

    def turn_end_commands(self, harness):
        file, event, _ = HARNESSES[harness]
        groups = self.settings(file)["hooks"][event]
        return [hook["command"] for group in groups for hook in group.get("hooks", [group])]

    def end_turn(self, harness, session):
        event = {"hook_event_name": HARNESSES[harness][1], "session_id": session}
        return self.shell(self.turn_end_commands(harness)[0], json.dumps(event))


@pytest.fixture
def home(tmp_path, upgraded):
    return Home(tmp_path.resolve(), upgraded)


@pytest.fixture
def ann(upgraded):
    return Agent(upgraded, "ann", upgraded.known["tokens"]["ann"])


# First, while Ben has just the mail that the recorded state knows of.
def test_a_session_is_not_told_again_what_the_release_told_it(home, ann):
    assert home.end_turn("claude", "told") == ""
    ann.send(1, "news")
    assert eventually(lambda: "from ann" in home.end_turn("claude", "told"), 30)


def test_the_profile_and_its_folder_still_say_who_this_is(home):
    said = home.shell(f"{INSTALLED} whoami")
    assert "ben" in said and str(home.project) in said


@pytest.mark.parametrize("harness", HARNESSES)
def test_an_installed_hook_announces_mail_and_setup_does_not_double_it(home, ann, harness):
    ann.send(1, "news")
    assert eventually(lambda: "from ann" in home.end_turn(harness, "new"), 30)
    installed = home.turn_end_commands(harness)
    home.shell(f"{INSTALLED} setup {harness}")
    assert len(home.turn_end_commands(harness)) == len(installed)


@pytest.mark.parametrize("harness", HARNESSES)
def test_an_installed_relay_speaks_as_the_agent(home, harness):
    settings = home.settings(HARNESSES[harness][2])
    entry = settings.get("mcpServers", settings.get("mcp_servers"))["trunkline"]
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "checkin", "arguments": {}}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([entry["command"], *entry["args"]], **pipes, **home.options) as relay:
        print(json.dumps(request), file=relay.stdin, flush=True)
        (content,) = json.loads(relay.stdout.readline())["result"]["content"]
    assert json.loads(content["text"])["name"] == "ben"
