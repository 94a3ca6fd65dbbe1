"""Two machines in two commands, on a network where everything between them passes the test.

The laptop has the addresses SHARED and SECOND. The desktop's cable ends here, at another SHARED, where a relay passes
its connections on to SECOND. So the desktop runs the line as it was printed.
"""

import json
import re
import subprocess

from tests.tls.network import Host, Relay, ip, ran_in_isolation
from tests.tls.support import Certificate, StandIn, printed_line

SHARED, SECOND, PORT = "10.1.0.1", "10.2.0.1", 4749


class Session:
    """Claude Code in a repository, as its hooks, its shell and its MCP tools appear to Trunkline."""

    def __init__(self, host, repository):
        self.host, host.project = host, host.folder(repository)
        subprocess.run(["git", "init", "-q", host.project], env=host.env, check=True)
        self.env = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": repository}
        self.hook("SessionStart", source="startup")

    def hook(self, event, **fields):
        event = {"hook_event_name": event, "session_id": self.env["CLAUDE_CODE_SESSION_ID"], **fields}
        return self.host.ok("hook", "claude", stdin=json.dumps(event), **self.env)

    def shell(self, *args):
        return self.host.ok(*args, **self.env)

    def tool(self, name, **arguments):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        relay = self.host.start("mcp", "--harness", "claude", **self.env)
        print(json.dumps(call), file=relay.stdin, flush=True)
        reply = json.loads(relay.stdout.readline())
        relay.stdin.close()
        return json.loads(reply["result"]["content"][0]["text"])

    def ask(self, role, peer, question, answer):
        asking = self.host.start("ask", role, "-m", question, "--wait", 90, **self.env)
        (message,) = json.loads(peer.shell("listen", "--wait", 90, "--json"))["messages"]
        assert message["body"] == question
        assert "message" in peer.tool("send", replyTo=message["id"], body=answer)
        assert answer in asking.communicate(timeout=90)[0] and asking.returncode == 0


def test_share_and_its_line_put_two_machines_on_the_phone_and_nobody_between_them(request, tmp_path):
    if ran_in_isolation(request, tmp_path):
        return
    laptop = Host(tmp_path / "laptop", [SHARED, SECOND], gateway="10.2.0.2")
    desktop = Host(tmp_path / "desktop", ["10.1.0.2"], gateway=SHARED)
    for host in (laptop, desktop):
        host.folder(".claude")
    laptop.ok("setup")

    said = laptop.ok("share", "--machine", "desktop")
    line = printed_line(said)
    assert line[1] == f"https://{SHARED}:{PORT}" and f"\nhttps://{SECOND}:{PORT}\n" in said
    assert all(words in said for words in ("all addresses", "across restarts", "share --stop", "reach and wake"))

    with Relay((SHARED, PORT), (SECOND, PORT)) as relay:
        desktop.ok(*line)
        assert "trunkline" in (desktop.home / ".claude" / "settings.json").read_text()
        shop, api = Session(laptop, "shop"), Session(desktop, "api")
        bodies = [f"secret body number {number}" for number in range(4)]
        api.ask("@shop", shop, *bodies[:2])
        shop.ask("@api", api, *bodies[2:])
        for event in ("UserPromptSubmit", "PostToolUse"):  # later hooks of this turn take the quick way
            api.hook(event)
        assert list(desktop.home.rglob("turns/*.json"))
        stored = "".join(path.read_text() for path in desktop.home.rglob("*.json"))
        secrets = {line[line.index("--invite") + 1], *re.findall(r'"(tlm?_[^"]{16,})"', stored)}
        assert {secret[:3] for secret in secrets} == {"tl-", "tl_", "tlm"}
        assert [text for text in (*secrets, *bodies, "HTTP/1.") if relay.has_seen(text)] == []
        assert sum(map(len, relay.recorded)) > 10_000
        # Without TLS, the relay would have seen them.
        plain = {"TRUNKLINE_URL": f"http://{SHARED}:{PORT}", "TRUNKLINE_TOKEN": "tl_in_the_clear"}
        assert "https://" in desktop.refused("inbox", **plain) and relay.has_seen("tl_in_the_clear")
    assert not list(desktop.home.rglob("trunkline.db"))

    with StandIn(Certificate(tmp_path, "other"), PORT, SHARED) as other:
        assert "not the pinned one" in api.hook("PostToolUse")
        assert "WRONG_PIN" in desktop.refused("inbox", **api.env)
        assert api.tool("inbox")["error"]["code"] == "WRONG_PIN"
        api.hook("Stop")
        assert "pinned key" in desktop.run("doctor").stdout
    assert other.connections >= 5 and other.heard == b""

    assert "connection refused" in desktop.run("doctor").stdout
    ip("link set eth0 down", *desktop.inside)
    assert "no route" in desktop.run("doctor").stdout
