"""deploy/nginx.conf, run by the machine's nginx in front of two servers."""

import os
import random
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from tests.cluster.cluster import PATIENCE, metrics, via
from tests.rig import Server, eventually
from trunkline import Phone, TrunklineError

pytestmark = pytest.mark.cluster

CONFIGURATION = Path(__file__).parents[2] / "deploy" / "nginx.conf"
TEMPORARY = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))


@pytest.fixture(scope="module")
def nginx(tmp_path_factory, cluster):
    """Only addresses, paths and the number of workers differ from the file."""
    program = shutil.which("nginx", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    assert program, "install nginx (Debian: apt-get install nginx-light)"
    front = Server(tmp_path_factory.mktemp("nginx"), TRUNKLINE_DB="")
    text = CONFIGURATION.read_text()
    for old, new in {
        "server-1:4747": f"127.0.0.1:{cluster.one.port}",
        "server-2:4747": f"127.0.0.1:{cluster.two.port}",
        "listen 4747": f"listen 127.0.0.1:{front.port}",
        "http {": f"http {{ {TEMPORARY}",
        "worker_processes auto": "worker_processes 2",
    }.items():
        assert text.count(old) == 1
        text = text.replace(old, new)
    (front.folder / "nginx.conf").write_text(text)
    account = "user root;" if os.geteuid() == 0 else ""  # its workers must reach the test's folder
    command = [program, "-p", front.folder, "-c", "nginx.conf", "-g", f"daemon off; pid nginx.pid; {account}"]
    with subprocess.Popen(command) as process:
        try:
            assert eventually(front.healthy, PATIENCE)
            yield front
        finally:
            process.terminate()


def parked(cluster):
    return [metrics(server)["trunkline_parked_polls"] for server in cluster.servers]


def test_polls_spread_over_both_servers_and_all_are_rung(cluster, nginx, alice, bob, pool):
    polls = [pool.submit(via(nginx, bob).inbox, 25_000) for _ in range(6)]
    assert eventually(lambda: parked(cluster) == [3, 3], PATIENCE)
    via(nginx, alice).tool("call", to=bob.name, subject="over MCP", body="hello")
    assert [poll.result()["messages"][0]["body"] for poll in polls] == ["hello"] * 6


def test_a_listener_that_leaves_the_proxy_stops_listening(nginx, alice, bob):
    with via(nginx, bob).background("listen", "--wait", "600") as listener:
        try:
            assert eventually(lambda: alice.sees_listening(bob), PATIENCE)
        finally:
            listener.kill()
    assert eventually(lambda: not alice.sees_listening(bob), 15)  # its poll would have lasted 25 s


def test_the_largest_file_passes_and_a_larger_one_gets_the_servers_refusal(nginx, alice, bob):
    largest = random.Random(1).randbytes(25 * 2**20)
    with Phone(nginx.url, alice.token) as phone:
        attachment = phone.upload("largest", largest)
        phone.call(bob.name, "a file", attachments=[attachment["id"]])
        assert phone.download(attachment) == largest
        with pytest.raises(TrunklineError, match="TRUNKLINE_MAX_FILE_MIB"):
            phone.upload("larger", largest + b"!")


def test_servers_restart_one_by_one_and_no_agent_notices(cluster, nginx, alice, bob, pool):
    thread, sent, heard, done = alice.thread_with(bob), [], [], threading.Event()

    def send():
        with Phone(nginx.url, alice.token) as phone:
            while not done.wait(0.05):
                sent.append(phone.send(str(len(sent)), thread=thread)["message"]["body"])
            sent.append(phone.send("last", thread=thread)["message"]["body"])

    def listen():
        with Phone(nginx.url, bob.token) as phone:
            while "last" not in heard and (inbox := phone.listen(PATIENCE))["messages"]:
                heard.extend(message["body"] for message in inbox["messages"])
                phone.ack(inbox["cursor"])

    agents = [pool.submit(send), pool.submit(listen)]
    try:
        for server in cluster.servers:
            assert server.stop() == 0
            with cluster.without(server):
                wanted = len(heard) + 10
                assert eventually(lambda wanted=wanted: len(heard) >= wanted, PATIENCE)
    finally:
        done.set()
    for agent in agents:
        agent.result()
    assert heard == sent
