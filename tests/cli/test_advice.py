"""Every command that the client prints, or that the cheat sheet shows, works as it stands."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.cli.support import (
    files_of,
    follow,
    out,
    refusal,
    reply,
    unacked,
)
from trunkline.commands.support import lease_runner
from trunkline.transport.connection import Connection

TEXTS = ["hi", "it's $HOME: `trunkline inbox`; see: trunkline ack", "--to=me is wrong", "語 " * 90]


@pytest.fixture
def dora(office):
    """An agent that nobody has written to."""
    return office.hire("dora")


@pytest.mark.parametrize("text", TEXTS)
def test_a_first_contact_is_refused_with_the_call_that_works(ann, dora, text):
    line = refusal(ann.cli("send", "--to", dora.name.upper(), f"--message={text}"))
    assert line.startswith(f'error [NOT_FOUND]: you have no thread with "{dora.name}" yet') and unacked(dora) == []
    out(follow(ann, line))
    assert unacked(dora) == [text] and text.startswith(dora.threads()["threads"][0]["subject"])


def test_an_unknown_agent_is_not_taken_for_a_first_contact(ann, ben):
    line = refusal(ann.cli("send", "--to", "benn", "-m", "hi"))
    assert '"ben"' in line and "trunkline call" not in line


def test_the_command_keeps_the_files_and_asks_again_for_a_pipe(ann, dora, tmp_path):
    (tmp_path / "a b.log").write_text("log")
    line = refusal(ann.cli("send", "--to", dora.name, "--attach", tmp_path / "a b.log", stdin=b"\n patch\r\nmore"))
    assert "pipe it again into: " in line
    out(follow(ann, line, stdin=b"\n patch\r\nmore"))
    assert unacked(dora) == ["\n patch\r\nmore"] and files_of(dora.mail()[-1]) == ["a b.log"]
    assert dora.threads()["threads"][0]["subject"] == "patch"


@pytest.mark.parametrize("text", ["two\nlines", "x" * 501], ids=["lines", "long"])
def test_a_text_that_one_line_cannot_hold_is_left_to_add(ann, dora, text):
    line = refusal(ann.cli("send", "--to", dora.name, "-m", text))
    assert "add your -m TEXT to: " in line
    out(follow(ann, line, "-m", text))
    assert unacked(dora) == [text]


@pytest.mark.parametrize(("words", "code"), [("send --to ben", 0), ("ask ben --wait 0", 2)])
def test_two_open_threads_are_refused_with_the_command_for_the_newest(ann, ben, words, code):
    first, second = ann.thread_with(ben), ann.thread_with(ben)
    line = refusal(ann.cli(*words.split(), "--if-current", "-m", "hi"))
    assert f"#{first}" in line and " --if-current" in line
    out(follow(ann, line), code)
    assert [(message["threadId"], message["body"]) for message in ben.mail()] == [(second, "hi")]


def test_with_json_the_refusal_keeps_its_details(ann, ben):
    threads = [ann.thread_with(ben), ann.thread_with(ben)]
    error = json.loads(refusal(ann.cli("send", "--to", "ben", "-m", "hi", "--json")))["error"]
    assert sorted(error["details"]["threadIds"]) == threads
    assert reply(follow(ann, error["message"]))["message"]["threadId"] == threads[1]


def test_the_cheat_sheet_works_as_typed(office, ann, monkeypatch):
    """Only the id is ours, Python stands in for make, and each question is answered as soon as it is waited for."""
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    lines = re.findall(r"^    (git diff \| )?trunkline (.*)", readme.split("## Cheat sheet")[1].split("\n## ")[0], re.M)
    bob, carol = office.hire("bob"), office.hire("carol")
    carol.checkin(roles=["reviewer"])
    (office.folder / "a.log").write_text("log")
    (office.folder / "jobs.jsonl").write_text('{"to": "bob", "body": "..."}\n')
    monkeypatch.setattr(lease_runner, "run", lambda tenure, command: tenure.end() or 0)

    def answer_all():
        for peer in (bob, carol):
            for question in peer.mail():
                peer.send(replyTo=question["id"], body="done")

    ours = {"make": sys.executable}
    for piped, line in lines:
        words = shlex.split(line, comments=True)
        if words[0] == "listen":
            ours["7"] = bob.ask(to="ann", body="Ready?")["message"]["id"]
        office.meanwhile(*[answer_all] * (words[0] == "ask"))
        done = ann.cli(*(ours.get(word, word) for word in words), stdin=b"a patch" if piped else b"")
        assert done.returncode == 0 and done.err == "", line + done.out + done.err
    assert len(lines) == 13 and unacked(bob) == ["On it.", "Yes.", "a patch"]


@pytest.mark.parametrize(
    ("line", "code"), [("call ben --subject s", 0), ("send --thread {}", 0), ("ask --thread {} --wait 0.2", 2)]
)
def test_the_servers_warning_is_printed(ann, ben, monkeypatch, line, code):
    words, reply_of, pending = [*line.format(ann.thread_with(ben)).split(), "-m", "Thanks"], Connection.reply_of, []

    def with_a_warning_once(connection, response):
        return reply_of(connection, response) | (pending.pop() if pending else {})

    monkeypatch.setattr(Connection, "reply_of", with_a_warning_once)
    assert ann.cli(*words).err == ""
    pending.append({"warning": "a loop\n#1 forged"})
    done = ann.cli(*words)
    assert out(done, code) and done.err == "warning: a loop\\n#1 forged\n"
    pending.append({"warning": "a loop"})
    assert reply(ann.cli(*words, "--json"), code)["warning"] == "a loop"
