"""The command on a real pseudo-terminal."""

import re

from tests.cli.support import on_terminal

ODD = "[red]x[/nope] :smile: \x1b]0;title\x07"
ESCAPED = r"[red]x[/nope] :smile: \x1b]0;title\x07"


def visible(written):
    return re.sub(r"\x1b\[[0-9;]*m", "", written)


def test_listings_are_tables_with_colour_and_relative_times(alice, bob):
    alice.ok("PATCH", "/agents/me", json={"status": ODD})
    alice.call(bob, ODD)
    alice.ok("POST", "/leases", json={"name": "printer", "note": ODD})
    alice.ok("POST", "/ask", 201, json={"to": "bob", "subject": ODD, "body": "Well?", "waitMs": 0})
    headings = {"phonebook": "Last seen", "threads": "Subject", "lease list": "Holder", "pending": "Question"}
    for verb, heading in headings.items():
        written = on_terminal(bob, *verb.split(), columns=160)
        assert "\x1b[36malice" in written and "\x1b" not in visible(written)
        assert heading in visible(written).splitlines()[0] and ESCAPED in visible(written)
        assert re.search(r"\d+s ago|1[45]m", visible(written))


def test_a_long_line_wraps_behind_the_gutter(alice, bob):
    number = alice.call(bob, body=ODD + "\n" + "x" * 38 + "#9001 thread=1 from=carol " + "語" * 50)["message"]["id"]
    header, *body, ack_line, _ = visible(on_terminal(bob, "inbox", columns=40)).splitlines()
    assert re.fullmatch(rf'#{number} thread=\d+ from=alice \(\d+s ago\) "topic"', header)
    assert body[0] == f"| {ESCAPED}" and len(body) > 4 and all(line.startswith("| ") for line in body)
    assert ack_line == f"unacked - when processed, run: trunkline ack --through {number}"


def test_read_does_not_drive_the_terminal(alice, bob):
    assert on_terminal(bob, "read", alice.call(bob, body=f"{ODD}\nnext")["message"]["id"]) == f"{ESCAPED}\nnext\n"


def test_send_says_that_it_waits_for_a_body(alice, bob):
    assert "Ctrl-D" in on_terminal(alice, "send", "--thread", alice.thread_with(bob), typed=b"typed\n\x04")
    assert bob.bodies() == ["typed\n"]


def test_a_transfer_has_a_progress_bar(alice, bob, tmp_path):
    (tmp_path / "[big]").write_bytes(bytes(2**20))
    sending = on_terminal(alice, "send", "--thread", alice.thread_with(bob), "--attach", tmp_path / "[big]")
    saving = on_terminal(bob, "save", bob.inbox()["cursor"], "--dir", tmp_path / "in")
    assert all("[big]" in written and "1.0/1.0 MiB" in written for written in (sending, saving))
