import json
import os
import shlex
import sys

import psutil
import pytest

from tests.onboarding.stand_in import StandIn
from tests.onboarding.test_hook import NOTICE, fire
from tests.proxy import bad_gateway, drop_request
from tests.rig import COMMAND, eventually

REWAKE = 2
STOP = {"hook_event_name": "Stop", "session_id": "one"}
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


def start_waiter(machine, harness="claude", **env):
    waiter = machine.start("hook", harness, "--wait", **env)
    waiter.stdin.write(json.dumps(STOP))
    waiter.stdin.close()
    return waiter


def parked(proxy):
    return [request for request in proxy.requests if "waitMs=0" not in request.target]


def test_a_waiter_keeps_trying_through_an_outage_and_wakes_the_agent(bobs_machine, proxy, alice, bob):
    proxy.then(drop_request, bad_gateway)
    waiter = start_waiter(bobs_machine)
    assert eventually(lambda: parked(proxy), 60)

    thread = alice.call(bob, body="BODY")["thread"]["id"]

    assert waiter.wait(60) == REWAKE
    assert waiter.stderr.read().startswith(NOTICE)
    assert alice.history(thread)[0]["receipts"] == {"bob": "queued"}
    assert fire(bobs_machine) is None


def test_a_waiter_gives_way_to_the_next_and_ends_with_the_session(bobs_machine, proxy):
    first = start_waiter(bobs_machine)
    assert eventually(lambda: parked(proxy), 60)
    second = start_waiter(bobs_machine)
    assert first.wait(60) == 0
    assert eventually(lambda: len(parked(proxy)) == 2, 60)

    fire(bobs_machine, event="SessionEnd")

    assert second.wait(60) == 0


def test_of_two_sessions_one_is_woken_and_the_other_takes_the_next(bobs_machine, proxy, alice, bob, carol):
    waiters = [StandIn(bobs_machine, name).start_waiter() for name in ("one", "two")]
    assert eventually(lambda: len(parked(proxy)) == 2, 60)

    alice.call(bob, body="for one of them")
    assert eventually(lambda: len(parked(proxy)) == 3, 60)
    assert eventually(lambda: any(said() for said in waiters), 60)
    (other,) = (said for said in waiters if not said())
    carol.call(bob, body="for the other")

    assert "1 unacked message from carol." in eventually(other, 60)


def test_the_person_hears_at_the_end_of_a_turn_that_the_waiter_will_hold_back(bobs_machine, alice, bob):
    alice.call(bob, body="hello")
    assert start_waiter(bobs_machine).wait(60) == REWAKE
    assert "systemMessage" in fire(bobs_machine, TRUNKLINE_WAKES_PER_HOUR="1")
    alice.call(bob, body="again")
    assert start_waiter(bobs_machine, TRUNKLINE_WAKES_PER_HOUR="2").wait(60) == REWAKE


def test_a_turn_that_went_quiet_is_woken_and_told_again_if_it_was_only_slow(bobs_machine, alice, bob):
    fire(bobs_machine, event="UserPromptSubmit")
    (path,) = bobs_machine.home.rglob("hooks/*.json")
    ledger = json.loads(path.read_text())
    ledger["runs"]["claude:one"]["worked_at"] -= 120
    path.write_text(json.dumps(ledger))
    alice.call(bob, body="hello")

    assert start_waiter(bobs_machine).wait(60) == REWAKE
    assert fire(bobs_machine)["decision"] == "block"
    assert fire(bobs_machine) is None


def test_a_waiter_ends_when_its_harness_is_killed_and_a_shell_lives_on(bobs_machine, proxy):
    join = " ".join if sys.platform == "win32" else shlex.join
    script = bobs_machine.write(
        "harness.py",
        f"import subprocess\nsubprocess.run({join([*COMMAND, 'hook', 'claude', '--wait']) + ' && exit'!r},"
        f" shell=True, input={json.dumps(STOP).encode()!r})",
    )
    harness = bobs_machine.start(script, command=[sys._base_executable])
    assert eventually(lambda: parked(proxy), 60)
    waiter = psutil.Process(harness.pid).children(recursive=True)[-1]

    harness.kill()
    harness.wait()

    assert eventually(lambda: has_ended(waiter), 60)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@posix_only
@pytest.mark.parametrize("status", [0, 1])
def test_codex_is_woken_through_its_queue_or_else_told_at_its_next_turn(bobs_machine, alice, bob, status):
    codex = bobs_machine.write("bin/codex", f"#!/bin/sh\nprintf '%s\\n' \"$@\" > queued\nexit {status}\n")
    codex.chmod(0o755)
    alice.call(bob, body="hello")

    waiter = start_waiter(bobs_machine, harness="codex", PATH=f"{codex.parent}{os.pathsep}{os.defpath}")

    assert waiter.wait(60) == 0
    assert (bobs_machine.project / "queued").read_text().startswith(f"queue\n--thread\none\n--message\n{NOTICE}")
    assert bool(fire(bobs_machine, "codex")) == bool(status)
