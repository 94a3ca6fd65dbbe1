"""Sending, reading and acking through the command."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli.support import PATIENCE, finish, out, refusal, reply, start, wait_until_listening
from tests.rig import Server


def backlog(sender, reader, count=5):
    thread = sender.thread_with(reader)
    return thread, [sender.send(thread, f"{n} " + "x" * 9000)["id"] for n in range(count)]


def printed_ids(lines):
    return [int(match[1]) for line in lines if (match := re.match(r"#(\d+) ", line))]


def follow(agent, line, *extra):
    """Run the command that ends a line of advice."""
    return agent.cli(*shlex.split(line.partition(": trunkline ")[2]), *extra)


def test_mail_ends_with_commands_that_work(alice, bob):
    message = alice.call(bob, body="one\n\n[red]two[/]\n")["message"]
    number, thread = message["id"], message["threadId"]
    lines = out(bob.cli("inbox"))
    assert lines == [
        f"#{number} thread={thread} from=alice",
        "| one",
        "| ",
        "| [red]two[/]",
        f"unacked - when processed, run: trunkline ack --through {number}",
        f"to answer alice and ack, add -m TEXT to: trunkline send --reply-to {number}",
    ]
    assert out(follow(bob, lines[-1], "-m", "got it"))[0] == f"sent #{number + 1} to alice (thread #{thread})"
    assert (bob.bodies(), alice.bodies()) == ([], ["got it"])


def test_advice_keeps_the_chosen_identity(server, alice, tmp_path):
    home = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path), "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(tmp_path)}
    dora = server.agent()
    out(server.run("join", server.url, "--token", "-", stdin=dora.token.encode(), **home))
    number = alice.call(dora, body="hi")["message"]["id"]
    lines = out(alice.cli("--as", dora.name, "inbox", **home))
    assert lines[-2].endswith(f"trunkline ack --through {number} --as {dora.name}")
    assert lines[-1].endswith(f"trunkline send --reply-to {number} --as {dora.name}")


def test_a_send_says_whether_it_rang(server, alice):
    dora = server.agent()
    assert "rang nobody" in out(alice.cli("call", dora.name, "--subject", "s"))[1]
    ring = dora.background("listen", "--ack")
    wait_until_listening(alice, dora)
    assert out(alice.cli("send", "--to", dora.name, "-m", "one"))[1] == f"rang {dora.name} (listening now)"
    assert "\nacked through #" in finish(ring) and dora.bodies() == []
    second = out(alice.cli("send", "--to", dora.name, "-m", "two"))[1]
    assert re.fullmatch(rf"voicemail for {dora.name} \(last seen \d+s ago\)", second)


def test_a_body_comes_from_stdin_or_a_file_untouched(alice, bob, tmp_path):
    text = "\ufeff  日本語\r\n$(x) `y`\n\n"
    (tmp_path / "body").write_bytes(text.encode())
    thread = reply(alice.cli("call", "bob", "--subject", "s", "-m", "-", "--json", stdin=text.encode()))["thread"]["id"]
    out(alice.cli("send", "--thread", f"#{thread}", "--file", tmp_path / "body"))
    out(alice.cli("hangup", thread, "--note", "-", stdin=text.encode()))
    assert bob.bodies() == [text] * 3


def test_a_missing_body_is_refused(alice, bob, tmp_path):
    thread = alice.thread_with(bob)
    assert "empty" in refusal(alice.cli("send", "--thread", thread))
    assert "cannot read" in refusal(alice.cli("send", "--thread", thread, "--file", tmp_path / "none"))
    assert "not UTF-8" in refusal(alice.cli("hangup", thread, "--note", "-", stdin=b"caf\xe9"))
    assert bob.bodies() == [] and len(bob.threads()) == 1


def test_output_is_utf8_in_any_locale(alice, bob):
    alice.call(bob, body="日本語 ☎")
    done = bob.cli("inbox", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0", PYTHONIOENCODING="cp1252")
    assert "| 日本語 ☎" in out(done)


def test_a_name_may_be_typed_in_capitals(alice, bob, carol):
    assert out(alice.cli("call", "Bob", "CAROL", "--subject", "s", "-m", "hi"))[0].endswith('"s" with bob, carol')
    assert out(carol.cli("inbox"))[0].endswith("from=alice [group: alice, bob, carol]")
    assert out(bob.cli("threads"))[0].endswith('"s" alice <-> bob <-> carol')
    assert "bob" in refusal(alice.cli("call", "bobb", "--subject", "s"))


def test_an_imported_name_keeps_its_capitals(tmp_path):
    shutil.copyfile(Path(__file__).parents[1] / "acceptance" / "data" / "0.2.db", tmp_path / "trunkline.db")
    server = Server(tmp_path).start()
    try:
        dora = server.agent()
        for typed in ("CI_Runner", "ci_runner"):
            assert out(dora.cli("call", typed, "--subject", "s"))[0].endswith("with CI_Runner")
    finally:
        server.kill()


def test_a_crossed_message_is_shown_to_its_sender_and_marked_for_its_reader(alice, bob):
    thread = alice.thread_with(bob)
    stop = alice.send(thread, "STOP")["id"]
    lines = out(bob.cli("send", "--thread", thread, "-m", "deploying"))
    assert "| STOP" in lines and f"unacked - when processed, run: trunkline ack {stop}" in lines
    assert out(alice.cli("inbox"))[0].endswith(f"[may not have read your #{stop}]")


def test_if_current_shows_what_was_missed_and_sends_nothing(alice, bob):
    thread = alice.call(bob, body="STOP")["thread"]["id"]
    done = bob.cli("send", "--thread", thread, "--if-current", "-m", "deploying")
    lines = out(done, 1)
    assert "| STOP" in lines and "NOT_CURRENT" in done.err and alice.bodies() == []
    refused = reply(bob.cli("send", "--thread", thread, "--if-current", "-m", "deploying", "--json"), 1)
    assert refused["error"]["details"]["messages"][0]["body"] == "STOP"
    out(follow(bob, lines[-1], "--if-current", "-m", "stopped"))
    assert alice.bodies() == ["stopped"]


def test_history_has_receipts_and_messages_are_acked_one_by_one(alice, bob):
    thread = alice.thread_with(bob)
    first, second = (alice.send(thread, body)["id"] for body in ("one", "two"))
    bob.inbox()
    alice.send(thread, "three")
    assert out(bob.cli("ack", second)) == [f"acked #{second}"]
    headers = out(alice.cli("history", thread))[::2]
    assert [line.partition("from=alice ")[2] for line in headers] == ["[bob: shown]", "[bob: acked]", "[bob: queued]"]
    assert printed_ids(headers)[0] == first


def test_an_ack_says_that_it_left_unseen_mail(alice, bob):
    number = alice.call(bob, body="unseen")["message"]["id"]
    for done in (bob.cli("ack", "--through", number), bob.cli("ack", number)):
        assert out(done)[-1].startswith("1 left unacked")
    assert bob.bodies() == ["unseen"]


def test_ack_all_names_all_that_it_clears(alice, bob):
    old = alice.call(bob, body="seen\n" + "before " * 500)["message"]
    bob.inbox()
    _, ids = backlog(alice, bob)
    lines = out(bob.cli("ack", "--all"))
    assert lines[0].startswith(f"#{old['id']} ") and "seen" in lines[0] and len(lines[0]) < 300
    assert printed_ids(lines) == [old["id"], *ids[:2]] and lines[2] == "| 0 " + "x" * 9000
    assert lines[-2].startswith("3 more") and lines[-1] == f"acked through #{ids[1]}"
    lines = out(bob.cli("ack", "--all", "--discard"))
    assert lines[-2:] == ["discarded 1 more", f"acked through #{ids[-1]}"] and bob.bodies() == []


def test_ack_all_gives_the_mail_and_the_ack_as_one_json_object(alice, bob):
    number = alice.call(bob, body="new")["message"]["id"]
    cleared = reply(bob.cli("ack", "--all", "--json"))
    assert (cleared["messages"][0]["body"], cleared["ackedThroughMessageId"]) == ("new", number)


def test_history_pages_in_both_directions(alice, bob):
    thread, ids = backlog(alice, bob)
    newest = out(bob.cli("history", thread))
    assert printed_ids(newest) == ids[3:] and newest[-1].startswith("3 more")
    assert printed_ids(out(follow(bob, newest[-1]))) == ids[1:3]
    oldest = out(bob.cli("history", thread, "--after", 0))
    assert printed_ids(oldest) == ids[:2] and printed_ids(out(follow(bob, oldest[-1]))) == ids[2:4]


def test_after_a_message_longer_than_a_page_the_footer_names_read(alice, bob):
    body = "x" * 30_000
    alice.call(bob, body=body)
    assert follow(bob, out(bob.cli("inbox"))[2]).out == body


def test_search_finds_excerpts_that_do_not_count_as_shown(alice, bob):
    thread = alice.thread_with(bob)
    number = alice.send(thread, "line one\nLibSSL.so is 100% gone 图书馆")["id"]
    for text in ("libssl.so", "100%", "图书"):
        assert printed_ids(out(bob.cli("search", text, "--thread", thread, "--from", "Alice"))) == [number]
    assert out(bob.cli("search", "libssl_so")) == ["no matches"]
    assert alice.history(thread)[0]["receipts"] == {"bob": "queued"}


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
