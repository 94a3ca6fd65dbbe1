"""What becomes of stdin: it is sent, or left whole and reported, and never waited for without end."""

import os
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.cli.support import PATIENCE, files_of, follow, out, refusal, unacked
from trunkline.terminal import stdin

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell and sockets as files")
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who writes to a pipe")
UNSENT = "the input on stdin was not sent"


@pytest.fixture(params=["pipe", "socket"])
def open_pipe(request):
    """The reading and the writing end."""
    ends = os.pipe() if request.param == "pipe" else [end.detach() for end in socket.socketpair()]
    with ExitStack() as stack:
        yield stack.enter_context(os.fdopen(ends[0])), stack.enter_context(os.fdopen(ends[1], "wb", buffering=0))


@pytest.fixture
def log(tmp_path):
    (tmp_path / "a.log").write_text("log")
    return tmp_path / "a.log"


def shell(agent, line):
    """Run a line in a real shell, with the command in place of {}."""
    server = agent.server
    command, env = line.format(shlex.join(server.command)), {**server.env, **agent.env}
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": PATIENCE}
    return subprocess.run(["sh", "-c", command], env=env, cwd=server.folder, check=True, **options)


@pytest.mark.parametrize(("verb", "code"), [("send", 0), ("ask --wait 0", 2)])
def test_files_go_alone_when_stdin_stays_silent(ann, ben, log, open_pipe, monkeypatch, verb, code):
    monkeypatch.setattr(stdin, "SILENCE_SECONDS", 0.05)
    done = ann.cli(*verb.split(), "--thread", ann.thread_with(ben), "--attach", log, stdin=open_pipe[0])
    assert out(done, code) and "without a body" in done.err and files_of(ben.mail()[-1]) == ["a.log"]


@pytest.mark.parametrize(
    "line",
    [
        "send --thread {} -m hi",
        "send --thread {} -m hi --json",
        "ask --thread {} -m hi --wait 0 --json",
        "call ben --subject s",
        "hangup {}",
    ],
)
def test_data_that_is_not_sent_is_reported_and_left_whole(ann, ben, open_pipe, line):
    (reading, writing), words = open_pipe, line.format(ann.thread_with(ben)).split()
    assert ann.cli(*words, stdin=reading).err == ""
    writing.write(b"a patch")
    assert UNSENT in ann.cli(*words, stdin=reading).err
    writing.close()
    assert reading.read() == "a patch"
    assert ann.cli(*words, stdin=reading).err == ""


def test_a_file_on_stdin_is_reported_unless_a_loop_is_reading_it(ann, ben, log):
    words = "send", "--thread", ann.thread_with(ben), "-m", "hi"
    with log.open() as file:
        assert UNSENT in ann.cli(*words, stdin=file).err
        os.read(file.fileno(), 1)
        assert ann.cli(*words, stdin=file).err == "" and file.read() == "og"


def test_the_warning_gives_a_command_that_attaches_stdin(ann, ben, tmp_path):
    warning = ann.cli("send", "--thread", ann.thread_with(ben), "-m", "look", stdin=b"\xff patch").err
    done = follow(ann, warning, stdin=b"\xff patch")
    assert out(done) and done.err == "" and files_of(ben.mail()[-1]) == ["stdin"]
    out(ben.cli("save", ben.mail()[-1]["id"], "--dir", tmp_path))
    assert (tmp_path / "stdin").read_bytes() == b"\xff patch"


@pytest.mark.parametrize(
    ("options", "data", "cause"),
    [
        ("-m - --attach -", b"x", "only once"),
        ("--attach - --attach -", b"x", "only once"),
        ("--attach -", b"", "empty"),
    ],
)
def test_stdin_is_attached_once_and_not_when_empty(ann, ben, options, data, cause):
    assert cause in refusal(ann.cli("send", "--thread", ann.thread_with(ben), *options.split(), stdin=data))
    assert unacked(ben) == []


def test_a_while_read_loop_keeps_its_lines(alice, bob):
    shell(alice, f"printf 'a\\nb\\n' | while read x; do {{}} send --thread {alice.thread_with(bob)} -m $x; done")
    assert bob.bodies() == ["a", "b"]


@linux
def test_a_producer_that_is_slower_than_the_send_is_reported(alice, bob, tmp_path):
    producer, send = (
        f"for n in $(seq 200); do [ -s {tmp_path}/err ] || sleep 0.1; done",
        f"send --thread {alice.thread_with(bob)} -m hi",
    )
    shell(alice, f"{producer} | {{}} {send} 2>{tmp_path}/err")
    assert UNSENT in (tmp_path / "err").read_text()


@linux
def test_a_slow_producer_is_waited_for(ann, ben, log, monkeypatch):
    monkeypatch.setattr(stdin, "SILENCE_SECONDS", 0)
    with subprocess.Popen(["sh", "-c", "sleep 1; echo late"], stdout=subprocess.PIPE, text=True) as producer:
        out(ann.cli("send", "--thread", ann.thread_with(ben), "--attach", log, stdin=producer.stdout))
    assert unacked(ben) == ["late\n"]
