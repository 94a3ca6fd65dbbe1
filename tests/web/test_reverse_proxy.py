"""The nginx recipe of docs/tls.md, with TLS and a path prefix."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.rig import eventually, free_port

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
PAGE = Path(__file__).parents[2] / "docs" / "tls.md"
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")

pytestmark = pytest.mark.skipif(not (NGINX and shutil.which("openssl")), reason="needs nginx and openssl")


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def through_proxy(server, tmp_path):
    certificate = "req -x509 -newkey rsa:2048 -nodes -keyout phone.key -out phone.crt -subj /CN=phone"
    subprocess.run(
        ["openssl", *certificate.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    port, block = free_port(), re.search(r"```nginx\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)[1]
    block = (
        block.replace("/etc/ssl", str(tmp_path))
        .replace("443", f"127.0.0.1:{port}", 1)
        .replace(":4747/", f":{server.port}/")
    )
    paths = "".join(f"{kind}_temp_path {tmp_path}/{kind};" for kind in TEMPORARY)
    top = f"daemon off; master_process off; pid {tmp_path}/pid; events {{}}"
    (tmp_path / "nginx.conf").write_text(f"{top} http {{ access_log off; {paths} {block} }}")
    with subprocess.Popen([NGINX, "-e", "stderr", "-p", tmp_path, "-c", tmp_path / "nginx.conf"]) as nginx:
        try:
            assert eventually(lambda: accepts(port), 20)
            yield {
                "TRUNKLINE_URL": f"https://127.0.0.1:{port}/trunkline/",
                "SSL_CERT_FILE": str(tmp_path / "phone.crt"),
            }
        finally:
            nginx.kill()


def test_a_ring_and_a_large_file_pass_through(through_proxy, alice, bob):
    ring, content = bob.background("listen", "--wait", 60, **through_proxy), os.urandom(3 * 2**20)
    assert eventually(lambda: alice.sees_listening(bob), 20)
    sent = alice.cli("send", "--thread", alice.thread_with(bob), stdin=content, **through_proxy)
    assert sent.returncode == 0, sent.err
    assert "from=alice" in ring.communicate(timeout=30)[0]
    assert bob.cli("read", bob.inbox()["cursor"], **through_proxy).stdout == content


def test_a_listener_that_leaves_is_noticed_behind_it(through_proxy, alice, bob):
    with bob.background("listen", "--wait", 60, **through_proxy) as ring:
        assert eventually(lambda: alice.sees_listening(bob), 20)
        ring.kill()
    assert eventually(lambda: not alice.sees_listening(bob))
