"""`trunkline share` on loopback, with a real local server. test_two_machines.py has it on a network."""

import json
import os
import signal
import socket
from types import SimpleNamespace

import httpx
import psutil
import pytest

from tests.local import run_here
from tests.rig import INHERITED, eventually, free_port
from tests.tls.support import printed_line
from trunkline import local
from trunkline.identity import machine
from trunkline.local.shared_port import SharedPort


@pytest.fixture
def command(tmp_path, monkeypatch):
    for name in set(os.environ) - {*INHERITED, "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    yield lambda *args, **env: run_here(args, env={**os.environ, **env}, cwd=tmp_path)
    local.disable()


def listening():
    ends = psutil.Process(local.running().pid).net_connections()
    return {each.laddr.port for each in ends if each.status == "LISTEN"}


def test_it_needs_a_local_server_that_is_in_use(command):
    assert "trunkline setup` first" in command("share").err and not local.Folder().path.exists()
    stopping = command("share", "--stop")
    assert (stopping.returncode, stopping.out) == (0, "The local server was not shared.\n")
    machine.save(machine.Machine("desk", "https://127.0.0.1:4", "tlm_key"))
    machine.switch_on()
    assert "sessions are on https://127.0.0.1:4" in command("share").err


def test_bad_options_start_and_save_nothing(command):
    local.enable()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, words in [
            (["--bind", "127.0.0.1", "--port", taken.getsockname()[1]], "is in use"),
            (["--bind", "my laptop"], "is not an address of this machine"),
            (["--port", "0"], "from 1 to 65535"),
            (["--stop", "--machine", "desk"], "admin revoke --machine"),
        ]:
            done = command("share", *options)
            assert done.returncode == 1 and words in done.err
    assert not local.variables() and not local.Folder().log.exists()


def test_the_likeliest_address_comes_first(monkeypatch):
    cards = {
        "lo": ["127.0.0.1", "::1"],
        "docker0": ["172.17.0.1"],
        "eth0": ["169.254.3.4"],
        "unplugged": ["10.9.9.9"],
        "wlan0": ["fd00::7", "fe80::1%wlan0", "192.168.1.20"],
    }

    def entry(address):
        return SimpleNamespace(address=address, family=socket.AF_INET6 if ":" in address else socket.AF_INET)

    monkeypatch.setattr(psutil, "net_if_addrs", lambda: {name: list(map(entry, cards[name])) for name in cards})
    monkeypatch.setattr(psutil, "net_if_stats", lambda: {n: SimpleNamespace(isup=n != "unplugged") for n in cards})
    assert SharedPort("0.0.0.0", 1).hosts() == ["192.168.1.20", "172.17.0.1", "169.254.3.4"]
    assert SharedPort("::", 1).urls()[:2] == ["https://192.168.1.20:1", "https://[fd00::7]:1"]
    assert SharedPort("172.17.0.1", 1).hosts() == ["172.17.0.1"]


def test_it_lasts_until_it_is_stopped_and_keeps_its_port_and_its_pin(command, tmp_path):
    local.enable()
    local.configure(TRUNKLINE_IDLE_SECONDS="1")
    port, own_port = free_port(), local.Folder().saved().port
    first = command("share", "--machine", "Desk", "--bind", " localhost", "--port", port)
    line = printed_line(first.out)
    assert line[:3] == ["join", f"https://127.0.0.1:{port}", "--pin"] and "no other machine can reach" in first.err
    assert "https://" in httpx.get(f"http://127.0.0.1:{port}/api/health", trust_env=False).text
    assert not eventually(lambda: not local.running(), 2) and listening() == {own_port, port}

    os.kill(local.running().pid, signal.SIGKILL)
    assert eventually(lambda: not local.running())
    with socket.create_server(("127.0.0.1", port)):
        local.start()
        assert listening() == {own_port} and "cannot listen there" in command("local", "status").out
    assert eventually(lambda: local.start().shared, 30) and listening() == {own_port, port}
    assert "on the other machine" in command(*line).err
    assert command(*line[:-1], XDG_DATA_HOME=str(tmp_path / "without a server")).returncode == 0

    pin = local.admin("rotate-tls").stdout.split()[-1]
    again = json.loads(command("share", "--json").out)
    assert (again["url"], again["pin"]) == (line[1], pin) and pin != line[3]
    assert "use --as desk" in command("join", "--as", "shop-claude", "--pin", pin).err
    assert "updated desk" in command("join", "--as", "NAME", "--pin", pin).out and machine.joined().trust.pin == pin

    assert "closed to other machines" in command("share", "--stop").out and listening() == {own_port}
    reopened = command("share", "--bind", "127.0.0.1", "--machine", "Desk")
    assert "desk has joined already" in reopened.out and listening() == {own_port, port}
    assert "on the other machine" in command("join", local.running().url, *line[4:6]).err
    command("share", "--stop")
    assert eventually(lambda: not local.running(), 20)
    refused = command("share", "--bind", "127.0.0.1", "--machine", "no good")
    assert refused.returncode == 1 and "name" in refused.err
    assert local.variables() == {"TRUNKLINE_IDLE_SECONDS": "1", "TRUNKLINE_SHARE_PORT": str(port)}
