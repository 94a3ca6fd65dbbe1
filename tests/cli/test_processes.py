"""What only a real process shows: its locale, its PATH, a pipe or disk that fails, and a ring between two of them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.support import PATIENCE, finish, in_a_process, next_mail, out, start, wait_until_listening
from tests.rig import Server

QUOTING = "it's $HOME: `trunkline inbox`; see: trunkline ack"


def test_a_send_says_whether_it_rang(server, alice):
    dora = server.agent()
    assert "rang nobody" in out(alice.cli("call", dora.name, "--subject", "s"))[1]
    ring = dora.background("listen", "--ack")
    wait_until_listening(alice, dora)
    assert out(alice.cli("send", "--to", dora.name, "-m", "one"))[1] == f"rang {dora.name} (listening now)"
    assert "\nacked through #" in finish(ring) and dora.bodies() == []
    second = out(alice.cli("send", "--to", dora.name, "-m", "two"))[1]
    assert re.fullmatch(rf"voicemail for {dora.name} \(last seen \d+s ago\)", second)


def test_output_is_utf8_in_any_locale(alice, bob):
    alice.call(bob, body="日本語 ☎")
    done = in_a_process(bob, "inbox", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0", PYTHONIOENCODING="cp1252")
    assert "| 日本語 ☎" in out(done)


def test_an_imported_name_keeps_its_capitals(tmp_path):
    shutil.copyfile(Path(__file__).parents[1] / "acceptance" / "data" / "0.2.db", tmp_path / "trunkline.db")
    server = Server(tmp_path).start()
    try:
        dora = server.agent()
        for typed in ("CI_Runner", "ci_runner"):
            assert out(dora.cli("call", typed, "--subject", "s"))[0].endswith("with CI_Runner")
    finally:
        server.kill()


@pytest.mark.parametrize("verb", ["listen --ack", "listen --ack --json", "ack --all", "ack --all --json"])
def test_a_closed_pipe_acks_nothing(alice, bob, verb):
    alice.call(bob, body="kept")
    reading, writing = os.pipe()
    os.close(reading)
    process = start(bob, *verb.split(), stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    (line,) = process.communicate(timeout=PATIENCE)[1].splitlines()
    assert process.returncode == 1 and "cannot print" in line and bob.bodies() == ["kept"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_acks_nothing(alice, bob):
    alice.call(bob, body="kept")
    with Path("/dev/full").open("wb") as full:
        assert start(bob, "listen", "--ack", stdout=full, stderr=full).wait(PATIENCE) == 1
    assert bob.bodies() == ["kept"]


@pytest.mark.parametrize("verb", ["listen --ack --json", "read {}"])
def test_a_disk_that_fills_halfway_is_noticed_also_when_python_is_unbuffered(alice, bob, tmp_path, verb):
    resource = pytest.importorskip("resource")
    number = alice.call(bob, body="x" * 20_000)["message"]["id"]
    with (tmp_path / "mail").open("wb") as file:
        process = start(
            bob,
            *verb.format(number).split(),
            env={"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            stdout=file,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        )
    assert process.wait(PATIENCE) == 1 and bob.bodies() == ["x" * 20_000]


@pytest.mark.parametrize(
    "line", ["send --thread {}", "call bob --subject s", "ask --thread {}", "ask --thread {} --json --wait 0"]
)
def test_a_send_whose_report_cannot_be_printed_says_that_it_was_sent(alice, bob, line):
    words = line.format(alice.thread_with(bob)).split()
    reading, writing = os.pipe()
    os.close(reading)
    process = start(alice, *words, "-m", "once", stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    error = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 1 and f"#{bob.inbox()['cursor']} was sent, so do not repeat it" in error


def test_an_answer_that_cannot_be_printed_is_not_acked(alice, bob):
    with start(alice, "ask", "bob", "-m", "Well?", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as asking:
        assert asking.stdout.readline().startswith(b"sent #")
        asking.stdout.close()
        bob.ok("POST", "/messages", 201, json={"replyTo": next_mail(bob)["id"], "body": "Kept."})
        assert asking.wait(PATIENCE) == 1
    assert alice.bodies() == ["Kept."]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_printed_commands_work_where_trunkline_is_not_on_the_path(server, alice, tmp_path):
    def shell(agent, line):
        env = {**server.env, **agent.env, "PATH": str(tmp_path)}
        return subprocess.run(line, shell=True, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)

    dora, program = server.agent(), shlex.join(server.command)
    refused = shell(alice, f"{program} send --to {dora.name} -m {shlex.quote(QUOTING)}")
    shell(alice, refused.stderr.partition("run: ")[2]).check_returncode()
    *_, body, ack_line, reply_line = shell(dora, f"{program} inbox").stdout.splitlines()
    assert ack_line.startswith("unacked - when processed, run: trunkline ack --through ")
    shell(dora, f"{reply_line.partition('TEXT to: ')[2]} -m yes").check_returncode()
    alice.reset()
    assert body == f"| {QUOTING}" and dora.bodies() == []
    assert f"(see: {program} ack --help)" in shell(dora, f"{program} ack").stderr
