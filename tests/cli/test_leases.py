import itertools
import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.cli.support import PATIENCE, finish, in_a_process, out, refusal, reply, start
from tests.proxy import drop_reply, drop_request
from tests.rig import eventually
from trunkline.terminal import plain

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
_serial = itertools.count()

# Starts a child that will not stop when asked, says its id, and waits for it.
STUBBORN = "import os, signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print(os.getpid(), flush=True); "
FAMILY = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {STUBBORN + 'time.sleep(60)'!r}])"


@pytest.fixture
def name():
    return f"ci/runner {next(_serial)}"


def python(code):
    return "--", sys.executable, "-c", code


def holding(agent, name, *options, **env):
    """A running `lease run`, and the grandchild of its command."""
    process = agent.background("lease", "run", name, *options, *python(FAMILY), **env)
    return process, psutil.Process(int(process.stdout.readline()))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def holder_of(agent, name):
    return next((lease for lease in agent.ok("GET", "/leases")["leases"] if lease["name"] == name), None)


def test_take_list_wait_and_release(office, ann, ben, name):
    fence = reply(ann.cli("lease", "take", name, "--note", "upgrading", "--json"))["lease"]["fence"]
    (held,) = out(ben.cli("lease", "take", name), 2)
    assert "held by ann" in held and '"upgrading"' in held
    assert any(line.startswith(f"{name}  holder=ann  fence={fence}") for line in out(ben.cli("lease", "list")))
    assert "ann" in refusal(ben.cli("lease", "release", name))
    office.meanwhile(lambda: ann.lease_release(name=name))
    assert "is yours" in out(ben.cli("lease", "take", name, "--wait", PATIENCE))[0]
    assert ben.lease_list()["leases"][0]["fence"] > fence
    assert out(ben.cli("lease", "release", name)) == [f'lease "{name}" released']


def test_those_who_wait_are_listed(office, ann, ben, cat, name):
    ann.lease_take(name=name)
    seen = []
    office.meanwhile(lambda: seen.extend(ann.lease_list()["leases"]) or ann.lease_release(name=name))
    out(ben.cli("lease", "take", name, "--wait", PATIENCE))
    assert plain.lease_line(seen[0], office.now).endswith("  waiting=ben")


def test_never_getting_the_lease_can_have_its_own_exit_code(ann, ben, name):
    ben.lease_take(name=name)
    assert out(ann.cli("lease", "run", name, "--conflict-exit-code", 75, *python("print('ran')")), 75) == []


def test_run_passes_on_the_streams_the_fence_and_the_exit_code(alice, name):
    code = "import os, sys; print(input(), os.environ['TRUNKLINE_LEASE_FENCE'].isdigit(), *sys.argv[1:]); sys.exit(7)"
    done = in_a_process(alice, "lease", "run", name, *python(code), "--", "--json", stdin=b"in")
    assert out(done, 7) == ["in True -- --json"]
    assert holder_of(alice, name) is None


def test_run_does_not_start_without_the_lease(alice, bob, name):
    assert "no such program" in refusal(alice.cli("lease", "run", name, "--", "no-such-program"))
    out(bob.cli("lease", "take", name))
    done = in_a_process(alice, "lease", "run", name, "--wait", 0.2, *python("print('ran')"))
    assert out(done, 2) == [] and "held by bob" in done.err


def test_run_survives_a_lost_reply_to_its_take(alice, proxy, name):
    proxy.then(drop_reply)
    assert out(in_a_process(alice, "lease", "run", name, *python("print('ran')"), TRUNKLINE_URL=proxy.url)) == ["ran"]


@posix
def test_run_renews_shuts_out_its_own_agent_and_releases_on_a_signal(alice, name):
    process, grandchild = holding(alice, name, "--ttl", 8, "--note", "deploying")
    first = holder_of(alice, name)
    out(alice.cli("lease", "take", name), 2)
    refusal(alice.cli("lease", "release", name))
    assert eventually(lambda: holder_of(alice, name)["expiresAt"] > first["expiresAt"], PATIENCE)
    assert holder_of(alice, name).items() >= {"fence": first["fence"], "note": "deploying"}.items()
    process.terminate()
    finish(process, 128 + signal.SIGTERM)
    assert eventually(lambda: is_gone(grandchild), PATIENCE) and holder_of(alice, name) is None


def test_a_revoke_stops_the_command(server, name):
    dora = server.agent()
    process, grandchild = holding(dora, name, "--ttl", 6)
    out(server.run("admin", "revoke", dora.name))
    assert "lost the lease" in process.communicate(timeout=PATIENCE)[1] and process.returncode == 1
    assert eventually(lambda: is_gone(grandchild), PATIENCE)


def test_a_loss_just_before_the_command_ends_is_still_exit_1(server, name):
    dora = server.agent()
    done = in_a_process(dora, "lease", "run", name, "--", *server.command, "admin", "revoke", dora.name)
    assert "revoked" in out(done, 1)[0] and "lost the lease" in done.err


def test_a_holder_that_is_cut_off_stops_its_command(alice, proxy, name):
    process, grandchild = holding(alice, name, "--ttl", 5, TRUNKLINE_URL=proxy.url)
    proxy.choose = lambda request: drop_request
    assert "did not renew" in process.communicate(timeout=PATIENCE)[1] and process.returncode == 1
    assert eventually(lambda: is_gone(grandchild), PATIENCE)


def test_the_command_does_not_outlive_a_killed_holder(alice, name):
    process, grandchild = holding(alice, name)
    process.kill()
    process.communicate(timeout=PATIENCE)
    assert eventually(lambda: is_gone(grandchild), PATIENCE)


@posix
def test_ctrl_c_also_stops_what_outlives_the_command(alice, name):
    # A shell's background job ignores Ctrl-C, and loses its parent to it.
    line = "sleep 60 >/dev/null & sleep 3; echo $!; wait"
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "start_new_session": True}
    with start(alice, "lease", "run", name, "--", "sh", "-c", line, **streams) as process:
        job = psutil.Process(int(process.stdout.readline()))
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(PATIENCE) == 128 + signal.SIGINT
    assert is_gone(job) and holder_of(alice, name) is None
