"""Machines in network namespaces of their own, and a relay between them that records every byte."""

import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from tests.onboarding.machine import Machine
from tests.rig import COMMAND, eventually

INSIDE = "ISOLATED_NETWORK"
# Whatever the test starts ends with its namespace of processes.
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def ran_in_isolation(request, scratch):
    """Runs the test again, in namespaces that reach no other network. In that run, it returns False."""
    if INSIDE in os.environ:
        return False
    if missing := [program for program in ("unshare", "nsenter", "ip", "git") if not shutil.which(program)]:
        pytest.skip(f"needs Linux with {', '.join(missing)}")
    trial = subprocess.run([*UNSHARE, "ip", "link", "add", "type", "veth"], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"this machine allows no network namespace with a veth pair: {trial.stderr.strip()}")
    again = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={scratch / 'in'}"]
    done = subprocess.run(
        [*UNSHARE, *again, request.node.nodeid],
        env={"PATH": os.environ["PATH"], INSIDE: "1"},
        cwd=request.config.rootpath,
        capture_output=True,
        text=True,
        timeout=600,
    )
    if done.returncode or "1 passed" not in done.stdout:
        pytest.fail(done.stdout + done.stderr, pytrace=False)
    return True


def ip(line, *inside):
    subprocess.run([*inside, "ip", *line.split()], check=True)


class Host(Machine):
    """A home in a namespace that has one cable, to the test's own, whose end of it has the address `gateway`."""

    def __init__(self, folder, addresses, gateway):
        super().__init__(folder)
        keeper = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        self.started.append(keeper)
        assert eventually(lambda: not Path(f"/proc/{keeper.pid}/ns/net").samefile("/proc/self/ns/net"), 20)
        self.inside = ["nsenter", f"--target={keeper.pid}", "--net"]
        self.command = [*self.inside, *COMMAND]
        ip(f"link add name {folder.name} type veth peer name eth0 netns {keeper.pid}")
        ip(f"address add {gateway}/24 dev {folder.name}")
        ip(f"link set dev {folder.name} up")
        for line in (*(f"address add {each}/24 dev eth0" for each in addresses), "link set eth0 up", "link set lo up"):
            ip(line, *self.inside)

    def run(self, *args, stdin="", cwd=None, **env):
        options = {"env": {**self.env, **env}, "cwd": cwd or self.project, "input": stdin, "timeout": 120}
        return subprocess.run([*self.command, *map(str, args)], capture_output=True, encoding="utf-8", **options)

    def start(self, *args, **env):
        return super().start(*args, command=self.command, **env)


class Relay:
    """Passes connections on. `recorded` has a byte string for each direction of each."""

    def __init__(self, address, upstream):
        self.upstream, self.recorded = upstream, []
        self.sockets = [socket.create_server(address)]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, server = self.sockets[0].accept()[0], socket.create_connection(self.upstream)
                self.sockets += [client, server]
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target):
        self.recorded.append(record := bytearray())
        with suppress(OSError):
            while data := source.recv(2**16):
                record += data
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)

    def has_seen(self, text):
        return any(text.encode() in record for record in self.recorded)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self.sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
