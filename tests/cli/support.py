import json
import os
import select
import shlex
import struct
import subprocess

import pytest

from tests.rig import eventually

PATIENCE = 30


def out(done, code=0):
    """The lines that a command printed, given that it ended with this code."""
    assert done.returncode == code, done.out + done.err
    return done.out.splitlines()


def reply(done, code=0):
    (line,) = out(done, code)
    return json.loads(line)


def refusal(done):
    """The one line of a command that failed."""
    assert (done.returncode, done.out) == (1, ""), done.out + done.err
    (line,) = done.err.splitlines()
    return line


def voicemail(sender, reader, body="hi", subject="topic"):
    """A message in a new thread, between agents of the office."""
    return sender.call(to=reader.name, subject=subject, body=body)["message"]


def unacked(agent):
    return [message["body"] for message in agent.mail()]


def in_a_process(agent, *args, **options):
    return agent.server.run(*args, **{**agent.env, **options})


def follow(agent, line, *extra, **options):
    """Run the command that ends a line of advice."""
    return agent.cli(*shlex.split(line.partition(": trunkline ")[2]), *extra, **options)


def files_of(message):
    return [attachment["name"] for attachment in message["attachments"]]


def finish(process, code=0):
    stdout, stderr = process.communicate(timeout=PATIENCE)
    assert process.returncode == code, stdout + stderr
    return stdout


def next_mail(agent):
    return agent.inbox(PATIENCE * 900)["messages"][-1]


def wait_until_listening(watcher, agent):
    assert eventually(lambda: watcher.sees_listening(agent), PATIENCE)


def start(agent, *args, env=None, **streams):
    server = agent.server
    environment = {**server.env, **agent.env, **(env or {})}
    return subprocess.Popen([*server.command, *map(str, args)], env=environment, cwd=server.folder, **streams)


def on_terminal(agent, *args, typed=b"", columns=80):
    """All that the command writes to a real pseudo-terminal."""
    fcntl, termios = pytest.importorskip("fcntl"), pytest.importorskip("termios")
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    process = start(agent, *args, env={"TERM": "xterm-256color"}, stdin=theirs, stdout=theirs, stderr=theirs)
    os.write(ours, typed)
    written = b""
    while (running := process.poll() is None) | (ready := bool(select.select([ours], [], [], 0.05)[0])):
        written += os.read(ours, 2**16) if ready else b""
    os.close(ours)
    os.close(theirs)
    assert not running and process.returncode == 0, written
    return written.decode().replace("\r\n", "\n")
