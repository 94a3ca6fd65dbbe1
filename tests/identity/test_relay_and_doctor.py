"""The relay and `doctor` on a machine whose sessions take seats."""

import json

import pytest

from tests.identity.test_seats import entries, sleep_through_the_holds
from trunkline.harness import relay
from trunkline.harness.offline import offer
from trunkline.identity import seats

HANDSHAKE = [("initialize", {"protocolVersion": "2025-06-18"}), ("tools/list", {})]
CHECKIN = {"name": "checkin"}


@pytest.fixture(autouse=True)
def renewed(monkeypatch):
    """The harnesses whose seats a relay set out to renew. The thread itself would outlive the test."""
    monkeypatch.setattr(relay, "keep_seats", (harnesses := []).append)
    return harnesses


def through_relay(session, *requests, **env):
    lines = [{"jsonrpc": "2.0", "id": at, "method": name, "params": given} for at, (name, given) in enumerate(requests)]
    options = {"folder": session.folder, "by": session.process, "stdin": "\n".join(map(json.dumps, lines))}
    done = session.laptop.run("mcp", "--harness", session.harness, **options, **env)
    assert (done.returncode, done.err) == (0, "")
    replies = {reply.get("id"): reply for reply in map(json.loads, done.out.splitlines())}
    return [replies[at]["result"] for at in range(len(requests))]


def content(result):
    return json.loads(result["content"][0]["text"])


def test_a_handshake_takes_no_seat_and_a_tool_call_does(laptop, ann, renewed):
    session = laptop.session()
    _, listing = through_relay(session, *HANDSHAKE)
    assert (listing["tools"], entries(ann), renewed) == (offer()["tools"], {}, ["claude"])

    (result,) = through_relay(session, ("tools/call", CHECKIN))
    assert content(result)["name"] == "shop-claude"


def test_one_relay_of_codex_makes_each_call_as_the_session_that_it_names(laptop):
    first, second = laptop.started("codex"), laptop.started("codex")
    subagent = {"threadId": "its-own", "x-codex-turn-metadata": {"session_id": first.id}}
    calls = [("tools/call", CHECKIN | {"_meta": meta}) for meta in ({"threadId": second.id}, subagent)]
    assert [content(each)["name"] for each in through_relay(first, *calls)] == ["shop-codex-2", "shop-codex"]


def test_a_session_that_is_off_is_offered_nothing(laptop, ann):
    hello, listing, call = through_relay(laptop.session(), *HANDSHAKE, ("tools/call", CHECKIN), TRUNKLINE_OFF="1")
    assert (hello["instructions"], listing["tools"], entries(ann)) == ("", [], {})
    assert "TRUNKLINE_OFF" in content(call)["error"]["message"]


def test_a_call_for_a_seat_that_another_has_taken_is_not_made_as_the_new_one(laptop, office, ann):
    sleeper = laptop.started()
    (seat,) = seats.held()
    laptop.suspended.add(sleeper.process)
    sleep_through_the_holds(office)
    assert laptop.started().whoami() == "shop-claude"
    laptop.suspended.clear()
    seat.path.touch()  # it has not noticed

    (result,) = through_relay(sleeper, ("tools/call", CHECKIN | {"arguments": {"status": "mine"}}))

    assert "you are now shop-claude-2" in content(result)["error"]["message"]
    assert [entry["status"] for entry in entries(ann).values() if entry["status"]] == []


def findings(laptop, **env):
    report = json.loads(laptop.run("doctor", "--json", **env).out)
    return [f"{each['status']} {each['check']}: {each['message']}" for each in report["checks"]]


def says(lines, start, text):
    return any(line.startswith(start) and text in line for line in lines)


def test_doctor_explains_seats_and_checks_the_user_settings(laptop, office):
    assert laptop.run("setup", "--user", "codex").returncode == 0
    laptop.folder(".gemini")
    laptop.started("codex")

    lines = findings(laptop)

    assert not says(lines, "fail", "")
    assert says(lines, "ok profile", "shop-shell")
    assert says(lines, "ok seats", f"on {office.url}, as the machine laptop")
    assert says(lines, "ok seats", "held on this machine now: shop-codex")
    assert says(lines, "note gemini", "trunkline setup --user gemini")
    assert sum("hooks.json has the hooks" in line for line in lines) == 1  # the home folder is no project
    assert says(findings(laptop, TRUNKLINE_OFF="1"), "note profile", "TRUNKLINE_OFF")

    (office.folder / ".codex/hooks.json").unlink()
    assert says(findings(laptop), "fail codex", "run: trunkline setup --user codex")


def test_doctor_says_that_a_joined_machine_still_needs_setup(unseated, office):
    unseated.run("join", office.url, "--invite", unseated.invite())
    assert says(findings(unseated), "note seats", "`trunkline setup` puts its sessions there")
