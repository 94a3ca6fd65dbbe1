"""The MCP project's own suite against /mcp."""

import re
import shutil
import subprocess

import pytest

from tests.proxy import Proxy
from tests.rig import Server

# The others need event streams, or the tools, prompts and resources of the suite's own example server.
SCENARIOS = ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"]


@pytest.mark.harness("conformance")
def test_the_server_conforms(tmp_path, programs):
    server = Server(tmp_path).start()
    token = server.agent().token
    with Proxy(server.url) as proxy:  # the suite has no way to send a token
        proxy.choose = lambda request: request.headers.add_header("Authorization", f"Bearer {token}")
        command = [shutil.which("conformance", path=programs), "server", "--url", f"{proxy.url}/mcp", "--scenario"]
        runs = {
            name: subprocess.run([*command, name], cwd=tmp_path, capture_output=True, text=True) for name in SCENARIOS
        }
    assert {name: done.stdout + done.stderr for name, done in runs.items() if done.returncode} == {}
    assert all(re.search(r"Passed: [1-9]", done.stdout) for done in runs.values())
