"""The short way of a hook after a tool call: when it may end the hook, and where it sends the token."""

import json
import os
import re
import socket
import sys
from functools import partial

import pytest

from tests.local import run_here
from tests.onboarding.machine import Machine
from tests.proxy import Proxy, bad_gateway, cut_reply, pass_on, rewrite
from tests.tls.support import Certificate, StandIn, TlsServer
from trunkline import local
from trunkline.harness import hook, quick_card, quick_check
from trunkline.harness.hook_state import WORKING_SECONDS, HookState
from trunkline.identity import resolve

TOOL = {"hook_event_name": "PostToolUse", "session_id": "one"}
is_quiet = partial(quick_check.is_quiet, "claude", TOOL)


@pytest.fixture(autouse=True)
def endless_patience(monkeypatch):
    """Running out of it also counts as quiet."""
    for module in (hook, quick_check):
        monkeypatch.setattr(module, "PATIENCE_SECONDS", 60)


def command(*args, stdin=""):
    done = run_here(args, env=dict(os.environ), cwd=".", stdin=stdin)
    assert done.returncode == 0, done.err
    return done.out


def fire(name="PostToolUse", **fields):
    return command("hook", "claude", stdin=json.dumps(TOOL | {"hook_event_name": name, **fields}))


@pytest.fixture
def line(server, bob):
    """Bob is in a turn, and reaches the server through this proxy, under a path."""
    with Proxy(server.url, prefix="/phone") as proxy:
        command("join", proxy.url, "--token", "-", stdin=bob.token)
        assert not is_quiet()
        fire("UserPromptSubmit")
        assert is_quiet()
        yield proxy


def test_only_mail_that_needs_no_notice_leaves_it_quiet(line, alice, bob):
    for handle in (fire, bob.inbox):
        alice.call(bob, body="hello")
        assert not is_quiet()
        handle()
        assert is_quiet()


def test_it_answers_only_a_tool_call_of_its_own_turn(line):
    assert not quick_check.is_quiet("claude", TOOL | {"hook_event_name": "Stop"})
    assert not quick_check.is_quiet("claude", TOOL | {"session_id": "../two"})
    assert not quick_check.is_quiet("codex", TOOL)
    fire("Stop")
    assert not is_quiet()


@pytest.mark.parametrize("change", ["token", "off", "profile", "compaction", "outage", "damage"])
def test_any_change_or_doubt_runs_the_whole_hook(line, monkeypatch, carol, change):
    changes = {
        "token": lambda: monkeypatch.setenv("TRUNKLINE_TOKEN", carol.token),
        "off": lambda: monkeypatch.setenv("TRUNKLINE_OFF", "1"),
        "profile": lambda: command("join", line.url, "--token", "-", stdin=carol.token),
        "compaction": lambda: fire("SessionStart", source="compact"),
        "outage": lambda: line.then(bad_gateway),
        "damage": lambda: os.truncate(quick_check.card_path("claude:one"), 20),
    }
    changes[change]()
    assert not is_quiet()


def test_it_reads_a_reply_to_its_length_or_else_to_the_end(line, alice, bob, monkeypatch):
    def keep_open(exchange):
        pass_on(exchange)
        exchange.hold()

    line.then(rewrite(partial(re.sub, rb"(?i)content-length: \d+\r\n", b"")), cut_reply)
    assert (is_quiet(), is_quiet()) == (True, False)
    alice.call(bob, body="hello")
    line.then(keep_open)
    monkeypatch.setattr(quick_check, "PATIENCE_SECONDS", 5)
    assert not is_quiet()


def test_it_counts_as_a_sign_of_work(line):
    os.utime(quick_check.card_path("claude:one"), (0, 0))
    state = HookState(resolve())
    with state.editing() as memory:
        memory.run("claude:one").worked_at -= WORKING_SECONDS
    assert not state.read().run("claude:one").is_working()
    is_quiet()
    assert state.read().run("claude:one").is_working()


def test_a_token_in_a_variable_stays_off_the_disk(home, server, bob, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_URL", server.url)
    monkeypatch.setenv("TRUNKLINE_TOKEN", f" {bob.token}\n")
    fire()
    assert is_quiet()
    assert [path for path in home.rglob("*.json") if bob.token in path.read_text()] == []


def test_it_leaves_a_route_through_a_proxy_to_httpx(monkeypatch):
    monkeypatch.setenv("TRUNKLINE_URL", "http://phone.test")
    monkeypatch.setenv("TRUNKLINE_TOKEN", "tl_secret")
    assert quick_card._route(resolve())["port"] == 80
    monkeypatch.setenv("http_proxy", "http://proxy.test")
    assert quick_card._route(resolve()) is None


def test_it_checks_the_pin_before_it_sends_the_token(tmp_path, django_db_blocker):
    with django_db_blocker.unblock(), TlsServer(tmp_path / "server").serving() as server:
        command(*server.join_line("--name", "bob"))
        fire()
        assert is_quiet()
    with StandIn(Certificate(tmp_path, "other"), server.port) as other:
        assert not is_quiet()
    assert (other.connections, other.heard) == (1, b"")


@pytest.mark.skipif(sys.platform == "win32", reason="there the whole hook always runs for the local server")
def test_it_sends_nothing_to_another_program_on_the_local_server_s_port(local_server):
    fire()
    assert is_quiet()
    port = local.running().port
    local_server.kill()
    with socket.create_server(("127.0.0.1", port)) as other:
        assert not is_quiet()
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_the_process_loads_little_and_still_tells_of_mail_stored_just_before(tmp_path, alice, bob):
    machine = Machine(tmp_path / "machine")
    machine.join(bob)
    run = partial(machine.run, "hook", "claude", stdin=json.dumps(TOOL), PYTHONPROFILEIMPORTTIME="1")

    def imported(done):
        return {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}

    slow = {"httpx", "argparse", "psutil", "trunkline.main"}
    assert imported(run()) >= slow
    assert any(imported(run()).isdisjoint(slow) for _ in range(3))  # under load the first hook may leave no card
    alice.call(bob, body="hello")
    assert any("1 unacked message from alice" in run().stdout for _ in range(3))
