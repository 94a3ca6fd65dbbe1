"""`trunkline setup` with no project. All but the last test have joined a server, and so start no local one."""

import json
import os
import sys
import time
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from tests.onboarding.test_setup import THEIR_HOOKS, THEIR_SERVER, holds, parsed
from trunkline import local
from trunkline.identity import machine as machine_file
from trunkline.setup import changes

THEIRS = {
    "claude": {".claude.json": THEIR_SERVER, ".claude/settings.json": THEIR_HOOKS},
    "codex": {
        ".codex/config.toml": 'model = "big"\n',
        ".codex/hooks.json": THEIR_HOOKS,
        ".codex/AGENTS.md": "Be kind.",
    },
    "cursor": {".cursor/mcp.json": THEIR_SERVER},
    "gemini": {".gemini/settings.json": THEIR_SERVER, ".gemini/GEMINI.md": "Be kind.\n"},
    "opencode": {".config/opencode/opencode.json": '{"model": "big"}'},
}
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links and file modes")


@pytest.fixture
def unjoined(in_process_machine):
    in_process_machine.env["PATH"] = str(in_process_machine.folder("bin"))
    return in_process_machine


@pytest.fixture
def machine(unjoined):
    with patch.dict(os.environ, unjoined.env, clear=True):
        machine_file.save(machine_file.Machine("laptop", "https://phone.invalid", "tlm_key"))
    return unjoined


def files(machine):
    """All in the home folder but Trunkline's own records."""
    paths = (path.relative_to(machine.home) for path in machine.home.rglob("*") if path.is_file())
    return {path.as_posix(): (machine.home / path).read_bytes() for path in paths if "trunkline" not in path.parts}


def seats_are_on(machine):
    with patch.dict(os.environ, machine.env, clear=True):
        return machine_file.seats_are_on()


def test_every_harness_keeps_its_settings_and_gets_them_back_byte_for_byte(machine):
    theirs = {name: content for each in THEIRS.values() for name, content in each.items()}
    for name, content in theirs.items():
        machine.write(f"../{name}", content)
    before = files(machine)

    assert "s3cret" not in machine.ok("setup", "--dry-run")
    assert (files(machine), seats_are_on(machine)) == (before, False)

    assert json.loads(machine.ok("setup", "--json"))["harnesses"] == list(THEIRS)
    after = files(machine)
    assert seats_are_on(machine)
    assert machine.project_files() == {}
    assert b"tlm_key" not in b"".join(after.values())
    for name, content in theirs.items():
        assert after[name] != before[name]
        assert holds(parsed(name, after[name]), parsed(name, content))

    assert "start anew" not in machine.ok("setup", cwd=machine.folder("elsewhere"))
    machine.ok("setup", "--remove", "--dry-run")
    assert (files(machine), seats_are_on(machine)) == (after, True)

    machine.ok("setup", "--remove")
    assert (files(machine), seats_are_on(machine)) == (before, False)


@posix_only
def test_a_harness_is_found_by_its_program_or_its_folder(machine):
    assert "none of which was found" in machine.ok("setup")
    assert files(machine) == {}
    machine.write("../bin/claude", "").chmod(0o755)
    machine.folder(".gemini")

    assert json.loads(machine.ok("setup", "--json"))["harnesses"] == ["claude", "gemini"]
    assert (machine.home / ".claude.json").stat().st_mode & 0o777 == 0o600

    machine.ok("setup", "--remove")
    assert list(files(machine)) == ["bin/claude"]
    assert list((machine.home / ".gemini").iterdir()) == []


@pytest.mark.parametrize(
    ("harness", "variable", "name"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "CODEX_HOME", "hooks.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
    ],
)
def test_settings_that_a_variable_has_moved(machine, harness, variable, name):
    machine.ok("setup", "--user", harness, **{variable: str(machine.home / "moved")})
    assert f"moved/{name}" in files(machine)
    assert all(each.startswith("moved/") for each in files(machine))


def test_seats_go_with_the_last_harness(machine):
    machine.ok("setup", "--user", "claude")
    machine.ok("setup", "Codex", "--user")
    assert "still set up: codex" in machine.ok("setup", "--user", "claude", "--remove")
    assert seats_are_on(machine)
    machine.ok("setup", "--user", "codex", "--remove")
    assert (files(machine), seats_are_on(machine)) == ({}, False)
    assert "trunkline setup HARNESS --remove" in machine.ok("setup", "--remove")


@posix_only
def test_one_linked_guide_for_two_harnesses(machine):
    guide = machine.write("../dotfiles/agents.md", "Be kind.")
    (machine.folder(".codex") / "AGENTS.md").symlink_to(guide)
    (machine.folder(".gemini") / "GEMINI.md").symlink_to(guide)
    machine.ok("setup")
    assert "keeps the guide" in machine.ok("setup", "--user", "gemini", "--remove")
    assert guide.read_text().count("## Trunkline") == 1
    machine.ok("setup")
    machine.ok("setup", "--remove")
    assert guide.read_text() == "Be kind."


def test_one_file_that_cannot_be_edited_stops_all_and_names_the_way_round(machine):
    machine.folder(".claude")
    machine.write("../.gemini/settings.json", "{\n// why\n}")
    before = files(machine)
    assert "--user HARNESS" in machine.refused("setup")
    assert (files(machine), seats_are_on(machine)) == (before, False)


def test_it_waits_for_claude_code_to_finish_writing_and_keeps_what_that_wrote(machine, monkeypatch):
    lock = machine.folder(".claude.json.lock")

    def finish_writing(_):
        machine.write("../.claude.json", '{"a": 1}')
        lock.rmdir()

    monkeypatch.setattr(changes, "time", SimpleNamespace(monotonic=time.monotonic, sleep=finish_writing))
    machine.ok("setup", "--user", "claude")
    assert list(machine.settings("../.claude.json")) == ["a", "mcpServers"]
    assert not lock.exists()


def test_a_lock_that_a_crash_left_is_waited_out(machine, monkeypatch):
    lock = machine.folder(".claude.json.lock")
    monkeypatch.setattr(changes, "LOCK_SECONDS", 0.05)
    machine.ok("setup", "--user", "claude")
    assert (list(machine.settings("../.claude.json")), lock.exists()) == (["mcpServers"], True)


def test_the_client_alone_says_what_to_install_or_join(unjoined, monkeypatch):
    monkeypatch.setattr(local, "installed", lambda: False)
    unjoined.folder(".claude")
    error = unjoined.refused("setup")
    assert "pip install" in error
    assert "trunkline join" in error
    assert list(unjoined.home.rglob("*.json")) == []


def test_it_says_once_that_the_only_profile_no_longer_acts_everywhere(machine, office, ann):
    machine.ok("join", office.url, "--token", "-", stdin=ann.token)
    said = machine.ok("setup")
    assert "until now ann, the only profile" in said
    assert f"below {machine.project} are still ann" in said
    assert "the only profile" not in machine.ok("setup")

    elsewhere = json.loads(machine.ok("setup", "claude", "--json", cwd=machine.folder("elsewhere")))
    assert elsewhere["agent"] is None


def test_as_is_refused(machine):
    assert "trunkline setup HARNESS --as NAME" in machine.refused("setup", "--as", "bob")


def test_the_local_server_comes_with_setup_and_its_mail_outlasts_removal_and_a_join(unjoined, office):
    machine = unjoined
    try:
        assert "the local server is running" in machine.ok("setup", "--user", "claude")
        assert "shop-shell" in machine.ok("whoami", cwd=machine.folder("shop"))
        machine.ok("call", "shop-shell", "--subject", "later", "-m", "hello")
        assert "ok   local: the local server is running" in machine.ok("doctor")

        assert "stopped the local server; its data stays" in machine.ok("setup", "--remove")
        assert "not set up" in machine.run("local", "status").stdout
        machine.ok("setup")
        machine.ok("join", office.url, "--invite", office.invite_machine(name="laptop")["code"])

        assert "stays behind on the local server: shop-shell: 1 unacked" in machine.ok("setup")
        assert "not set up" in machine.run("local", "status").stdout
        assert f"project-shell at {office.url}" in machine.ok("whoami")
    finally:
        machine.run("local", "stop")
