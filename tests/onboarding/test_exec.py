import json
import sys

from tests.rig import COMMAND, eventually

RECORD = "import json, subprocess, sys\nbatch = sys.stdin.buffer.read()\nopen('batches', 'ab').write(batch)\n"


def bot(machine, then=""):
    machine.write("bot.py", RECORD + then)
    return f'"{sys.executable}" bot.py'


def batches(machine):
    path = machine.project / "batches"
    lines = path.read_bytes().splitlines() if path.exists() else []
    return [[message["body"] for message in json.loads(line)["messages"]] for line in lines]


def test_each_batch_reaches_stdin_as_text_and_is_acked(bobs_machine, alice, bob):
    body = "$(touch made) `touch made`; touch made\n\"'é"
    thread = alice.call(bob, body=body)["thread"]["id"]
    listener = bobs_machine.start("listen", "--exec", bot(bobs_machine))

    assert eventually(lambda: alice.history(thread)[-1]["receipts"] == {"bob": "acked"}, 60)
    alice.send(thread, "second")
    assert eventually(lambda: alice.history(thread)[-1]["receipts"] == {"bob": "acked"}, 60)

    assert batches(bobs_machine) == [[body], ["second"]]
    assert listener.poll() is None
    assert not (bobs_machine.project / "made").exists()


def test_when_the_wait_ends_the_exit_code_says_whether_mail_came(bobs_machine, alice, bob):
    line = ("listen", "--wait", "0.2", "--exec", bot(bobs_machine))
    assert bobs_machine.run(*line).returncode == 2
    alice.call(bob, body="hello")
    assert bobs_machine.run(*line).returncode == 0


def test_after_five_failures_it_stops_with_the_mail_unacked(bobs_machine, alice, bob):
    alice.call(bob, body="hello")
    error = bobs_machine.refused("listen", "--exec", bot(bobs_machine, "sys.exit(7)"))
    assert batches(bobs_machine) == [["hello"]] * 5
    assert [line.split()[-2] for line in error.splitlines()[:4]] == ["0.5", "1", "2", "4"]
    assert "exit code 7" in error
    assert bob.bodies() == ["hello"]


def test_the_command_acts_as_the_listener_and_is_not_given_what_it_answered(machine, alice, bob, carol):
    machine.join(carol)
    machine.join(bob)
    alice.call(bob, body="one")
    alice.call(bob, body="two")
    answer_one_and_fail_if_more = (
        "first, *rest = json.loads(batch)['messages']\n"
        f"subprocess.run({COMMAND!r} + ['send', '--reply-to', str(first['id']), '-m', 'done'], check=True)\n"
        "sys.exit(len(rest))"
    )

    machine.ok("listen", "--as", "bob", "--wait", "0", "--exec", bot(machine, answer_one_and_fail_if_more))

    assert batches(machine) == [["one", "two"], ["two"]]
    assert [message["sender"] for message in alice.inbox()["messages"]] == ["bob", "bob"]


def test_an_empty_command_acks_nothing(bobs_machine, alice, bob):
    alice.call(bob, body="hello")
    assert "empty" in bobs_machine.refused("listen", "--wait", "0", "--exec", " ")
    assert bob.bodies() == ["hello"]
