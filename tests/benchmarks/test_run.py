import shlex
import sys
from pathlib import Path

import pytest

from benchmarks.__main__ import main
from benchmarks.rows import sync
from benchmarks.rows.client import expect_printed
from benchmarks.wire import WrongReply


@pytest.fixture
def run(monkeypatch, capsys):
    monkeypatch.chdir(Path(__file__).parents[2])

    def run_against(fault, *rows):
        server = shlex.join([sys.executable, "-m", "tests.benchmarks.faulty_server", fault])
        status = main(["--ours", server, "--peer", "", "--side", "daphne", "--quick", "--only", *rows])
        return status, *capsys.readouterr()

    return run_against


def test_right_replies_give_a_table(run):
    status, out, _ = run("none", "ring", "sends")
    assert status == 0
    assert out.count("| daphne not judged |") == 2
    assert "Which side synced each commit was not measured" in out


@pytest.mark.parametrize(
    ("fault", "row", "complaint"),
    [
        ("refusal", "sends", "expected status 201, got 429"),
        ("cut-body", "sends", "the sent message: expected"),
        ("same-id", "ring", "expected an id above 7"),
        ("lost", "sends", "messages stored in thread"),
        ("twice", "sends", "messages stored in thread"),
        ("crash", "sends", "no readable reply"),
        ("forged", "ring", "the poll's reply: expected"),
        ("empty-poll", "ring", "came back empty"),
        ("no-ack", "ring", "the ack: expected"),
        ("none", "mcp", "MCP send: refused"),
    ],
)
def test_a_wrong_reply_fails_the_run_and_prints_no_table(run, fault, row, complaint):
    status, out, err = run(fault, row)
    assert (status, out) == (1, "")
    assert complaint in err


@pytest.mark.parametrize("output", ["no voicemail\n", "#8 thread=1 from=alice\n| hello\n", "#7 thread=1 from=alice\n"])
def test_a_verb_must_print_the_message(output):
    expect_printed("#7 thread=1 from=alice\n| hello\n", 7, "hello")
    with pytest.raises(WrongReply):
        expect_printed(output, 7, "hello")


@pytest.mark.skipif(not sync.can_trace(), reason="needs strace")
def test_a_server_that_does_not_sync_is_found_out(run):
    assert "| 0 | at least 100 % | daphne **missed** |" in run("none", "sync")[1]


def test_without_strace_syncing_is_not_measured(run, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "| not measured | at least 100 % |  |" in run("none", "sync")[1]
