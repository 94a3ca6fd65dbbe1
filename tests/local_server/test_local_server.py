"""The local server as a real, detached process, under a temporary home."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import trunkline
from tests.local import run_here
from tests.rig import INHERITED, INSTALLED, eventually, free_port
from trunkline import Phone, TrunklineError, local
from trunkline.identity import seating
from trunkline.local import control, transport
from trunkline.transport.connection import Connection
from trunkline.version import __version__

START = "from trunkline import local; print(local.start(wait=120).pid)"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The data folder of a user who has not run `setup`."""
    for name in set(os.environ) - {*INHERITED, "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    yield local.Folder()
    local.disable()


def command(*args, **env):
    return run_here(args, env={**os.environ, **env}, cwd=Path.cwd())


def process(*args, **options):
    return subprocess.run([INSTALLED, *args], capture_output=True, text=True, timeout=60, **options)


def seat(harness="claude", **fields):
    wish = {"harness": harness, "folder": "/work/shop", "session": harness, **fields}
    seated = seating.take(Connection(local.URL, None), local.machine_key(), **wish)
    return Phone(local.URL, seated["token"], retry_seconds=0)


def kill():
    os.kill(local.running().pid, signal.SIGKILL)
    assert eventually(lambda: not local.running())


def servers_in(folder):
    found = psutil.process_iter(["cwd", "status"])
    return [each.pid for each in found if each.info["cwd"] == str(folder.path) and each.info["status"] != "zombie"]


def test_nothing_starts_before_setup(folder):
    for attempt in (local.start, Phone(local.URL, "tl_token").phonebook):
        with pytest.raises(TrunklineError, match="run `trunkline setup`"):
            attempt()
    assert "is not set up" in command("local", "status").out == command("local", "stop").out
    assert not folder.path.exists()


def test_the_client_alone_says_what_to_install_or_join(folder, monkeypatch):
    monkeypatch.setattr(control, "SERVER_PACKAGE", "not_installed")
    with pytest.raises(TrunklineError, match=r"pip install.*trunkline join"):
        local.enable()
    assert not local.enabled()


def test_a_sandbox_starts_nothing(folder, monkeypatch):
    local.enable()
    monkeypatch.setenv("CODEX_SANDBOX_NETWORK_DISABLED", "1")
    with pytest.raises(TrunklineError, match="use the MCP tools"):
        local.start()
    assert not folder.log.exists()


def test_a_server_that_runs_but_is_out_of_reach_points_to_the_tools(folder):
    local.enable()
    folder.announce(local.Running(os.getpid(), free_port(), __version__, 0, folder.saved().generation))
    try:
        with pytest.raises(TrunklineError, match=r"from the local server: .* use the trunkline MCP tools"):
            Phone(local.URL, "tl_token").inbox()
    finally:
        folder.withdraw()


def test_damaged_settings_say_how_to_mend_them(folder):
    local.enable()
    folder.settings.write_text("[1,")
    assert "damaged: repair it, or delete it and run" in command("local", "status").err
    folder.settings.unlink()


def test_twenty_starters_make_one_server_on_the_saved_settings(folder, tmp_path):
    local.enable()
    theirs = {"TRUNKLINE_DB": "theirs.db", "TRUNKLINE_BIND": "0.0.0.0", "DJANGO_SETTINGS_MODULE": "their.settings"}
    options = {"env": {**os.environ, **theirs}, "stdout": subprocess.PIPE}
    starters = [subprocess.Popen([sys.executable, "-c", START], **options) for _ in range(20)]
    (pid,) = {int(starter.communicate(timeout=150)[0]) for starter in starters}
    assert eventually(lambda: servers_in(folder) == [pid], 20)
    assert folder.log.read_text().count("listening") == 1
    server, status = psutil.Process(pid), json.loads(command("local", "status", "--json").out)
    assert [each.laddr for each in server.net_connections()] == [("127.0.0.1", folder.saved().port)]
    assert (status["pid"], status["url"]) == (pid, f"http://127.0.0.1:{folder.saved().port}")
    assert server not in psutil.Process().children(recursive=True) and not (tmp_path / "theirs.db").exists()
    assert {path.stat().st_mode & 0o077 for path in (folder.path, folder.database, folder.settings)} == {0}


def test_it_comes_back_after_a_kill_and_no_request_goes_to_whoever_has_its_port(folder):
    local.enable()
    claude, codex = seat(), seat("codex")
    claude.call("shop-codex", "job", "kept")
    invited = Phone(local.running().url, codex._connection.http.headers["Authorization"].split()[1])
    kill()
    with socket.create_server(("127.0.0.1", folder.saved().port)) as squatter:
        for phone in (codex, invited):
            assert [message["body"] for message in phone.inbox()["messages"]] == ["kept"]
        assert local.running().port != folder.saved().port
        squatter.setblocking(False)
        with pytest.raises(BlockingIOError):
            squatter.accept()


def test_a_server_that_dies_between_the_look_and_the_connection_gets_no_byte_sent_to_its_port(folder, monkeypatch):
    local.enable()
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        stale = [local.Running(1, squatter.getsockname()[1], __version__, 0, "")]
        local.stop()
        monkeypatch.setattr(transport, "reach", lambda folder: stale.pop() if stale else control.reach(folder))
        with pytest.raises(TrunklineError, match="was stopped"):
            Phone(local.URL, "tl_secret").phonebook()
        with squatter.accept()[0] as connection:
            assert connection.recv(1000) == b""


def test_a_stop_holds_against_the_background_and_removal_keeps_the_data(folder):
    local.enable()
    waiter = seat()
    pid = local.running().pid
    assert "is stopped" in command("local", "stop").out
    assert eventually(lambda: not servers_in(folder))
    with pytest.raises(TrunklineError, match="was stopped"):
        waiter.summary()
    assert local.start(wait=0) is None
    assert waiter.checkin()["name"] == "shop-claude" and local.running().pid != pid
    local.disable()
    assert not local.running() and folder.database.exists()
    with pytest.raises(TrunklineError, match="not set up"):
        local.start()


@pytest.mark.parametrize("by", ["variables", "a profile", "a hook"])
def test_an_agent_with_a_token_of_its_own_starts_a_stopped_server_too(folder, by):
    local.enable()
    url, token = f"http://127.0.0.1:{local.start().port}", local.admin("add", "carol").stdout.split()[-1]
    env = {**os.environ, "TRUNKLINE_URL": f"{url}/", "TRUNKLINE_TOKEN": token} if by == "variables" else os.environ
    if by != "variables":
        assert process("join", url, "--token", "-", input=token).returncode == 0
    local.stop()
    if by == "a hook":
        process("hook", "claude", input=json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": "one"}))
    else:
        assert process("inbox", env=env).stdout.strip() == "no voicemail"
    assert eventually(local.running, 30)


def test_stop_ends_a_server_that_hangs(folder, monkeypatch):
    local.configure(TRUNKLINE_SERVER="uvicorn")
    local.enable()
    os.kill(local.start().pid, signal.SIGSTOP)
    monkeypatch.setattr(control, "STOP_SECONDS", 1)
    assert "is stopped" in command("local", "stop").out


def test_it_gives_way_to_a_newer_version_and_not_to_an_older(folder, tmp_path):
    local.enable()
    phone, newer = seat(), tmp_path / "newer"
    shutil.copytree(Path(trunkline.__file__).parent, newer / "trunkline")
    (newer / "trunkline" / "version.py").write_text('__version__ = "99.0.0"\n')
    pid = int(subprocess.check_output([sys.executable, "-c", START], env={**os.environ, "PYTHONPATH": str(newer)}))
    assert local.start()[:3] == (pid, folder.saved().port, "99.0.0")
    assert phone.checkin()["name"] == "shop-claude"


def test_it_exits_when_idle_but_not_while_a_seat_is_held(folder):
    local.configure(TRUNKLINE_IDLE_SECONDS="1")
    local.enable()
    phone = seat()
    assert not eventually(lambda: not local.running(), 2.5)
    seating.leave(phone._connection)
    assert eventually(lambda: not servers_in(folder), 20)
    assert "no session and no request" in folder.log.read_text() and not local.stopped()


def test_a_start_that_fails_says_why(folder):
    local.enable()
    local.configure(TRUNKLINE_RATE_LIMIT="lots")
    with pytest.raises(TrunklineError, match="cannot start: TRUNKLINE_RATE_LIMIT is 'lots'"):
        local.start()
    tried = folder.log.read_text()
    with pytest.raises(TrunklineError, match="cannot start"):
        Phone(local.URL, "tl_token").summary()
    assert folder.log.read_text() == tried and "cannot start" in local.describe()


def test_admin_uses_its_database_unless_another_is_at_hand(folder, tmp_path):
    local.enable()
    seat("codex")
    seat().ask("waiting", to="shop-codex", wait=0)
    listed = process("admin", "list")
    assert "shop-claude" in listed.stdout and str(folder.database) in listed.stderr
    assert local.left_behind() == ["shop-claude: 1 asked and not answered", "shop-codex: 1 unacked, 1 to answer"]

    key, name = local.machine_key(), json.loads(local.admin("machines", "--json").stdout)["machines"][0]["name"]
    local.admin("revoke", "--machine", name)
    local.stop()
    local.start()
    assert local.machine_key() != key and seat().inbox()["messages"] == []

    with subprocess.Popen(
        [INSTALLED, "serve"], env={**os.environ, "TRUNKLINE_PORT": "0"}, stdout=subprocess.PIPE
    ) as serve:
        try:
            greeting = [serve.stdout.readline().decode() for _ in range(3)]
        finally:
            serve.terminate()
    assert str(tmp_path / "trunkline.db") in greeting[0] and str(folder.database) in greeting[2]
    listed = process("admin", "list")
    assert listed.stdout == "" and "local server" not in listed.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads the memory map of a process")
def test_it_loads_only_the_part_of_the_mcp_sdk_that_it_uses(folder):
    local.enable()
    pid = local.start(wait=120).pid
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert seat()._connection.http.post("/mcp", json=listing).json()["result"]["tools"]
    loaded = " ".join(mapping.path for mapping in psutil.Process(pid).memory_maps())
    assert "pydantic" in loaded and "cryptography" not in loaded
