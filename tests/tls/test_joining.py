"""What a profile keeps of a real server's pin or CA, and how it follows that server's changes."""

import json
import shlex
import sys

import pytest

from tests.tls.support import OTHER_PIN, Certificate, StandIn, TlsServer, printed_line


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    with TlsServer(tmp_path_factory.mktemp("tls")).serving() as server:
        yield server


def hook(machine, event="Stop"):
    return machine.ok("hook", "claude", stdin=json.dumps({"hook_event_name": event, "session_id": "1"}))


def test_the_invites_line_is_all_that_commands_hooks_and_bots_need(machine, tls):
    machine.ok(*tls.join_line("--name", "ann"))
    peer = tls.agent("ben")
    peer.ok("POST", "/calls", 201, json={"to": "ann", "subject": "s", "body": "over TLS"})
    assert "ben" in hook(machine)
    assert "with the pinned key" in machine.ok("doctor")
    answer = shlex.join([sys.executable, "-m", "trunkline", "send", "--to", "ben", "-m", "from a bot"])
    machine.ok("listen", "--exec", answer, "--wait", 0)
    assert peer.bodies() == ["from a bot"]
    assert "https://" in machine.refused("inbox", **{**peer.env, "TRUNKLINE_URL": f"http://127.0.0.1:{tls.port}"})


def test_a_new_token_needs_no_pin_beside_it(machine, tls):
    machine.ok(*tls.join_line("--name", "cal"))
    machine.ok("join", tls.url, "--token", "-", stdin=tls.admin("rotate", "cal").out)
    assert "no voicemail" in machine.ok("inbox")


def test_after_a_rotation_one_line_mends_all_agents_of_a_machine_and_moves_no_folder(machine, tls):
    other = machine.folder("other")
    machine.ok(*tls.join_line("--name", "dee"))
    machine.ok(*tls.join_line("--name", "eve"), cwd=other)
    line = [word.replace("NAME", "eve") for word in printed_line(tls.admin("rotate-tls").out)]
    before = machine.profiles_file().read_text()
    assert "WRONG_PIN" in machine.refused("inbox")
    assert "WRONG_PIN" in machine.refused(*line[:-1], OTHER_PIN) and machine.profiles_file().read_text() == before
    assert "updated dee, eve" in machine.ok(*line)
    assert "no voicemail" in machine.ok("inbox") and "no voicemail" in machine.ok("inbox", cwd=other)
    assert (machine.whoami(), machine.whoami(cwd=other)) == ("dee", "eve")


def test_a_pinned_agent_follows_its_server_to_another_name_and_to_no_other_server(machine, tls, tmp_path):
    machine.ok(*tls.join_line("--name", "fay"))
    machine.ok(*tls.join_line("--name", "gus"), cwd=machine.folder("other"))
    hook(machine, "SessionStart")
    with StandIn(Certificate(tmp_path, "other")) as stranger:
        assert "WRONG_PIN" in machine.refused("join", stranger.url, "--as", "fay")
    assert stranger.heard == b""
    moved = f"https://localhost:{tls.port}"
    machine.ok("join", moved, "--as", "fay")
    in_session = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "1", "cwd": machine.folder("other")}
    assert f"fay at {moved} (chosen by the folder" in machine.ok("whoami")
    assert machine.whoami(**in_session) == "fay" and "no voicemail" in machine.ok("inbox", **in_session)


def test_from_plain_http_to_a_private_ca_whose_file_is_then_deleted(machine, tmp_path):
    ca = Certificate(machine.project, "ca")
    server = TlsServer(tmp_path / "server", TRUNKLINE_TLS="")
    secure, server.url = server.url, server.url.replace("https", "http")
    with server.serving():
        machine.ok(*server.join_line("--name", "ann"))
        assert "only with a pin" in machine.refused("join", f"http://localhost:{server.port}", "--as", "ann")
    server.url, server.env = secure, server.env | Certificate(tmp_path, "leaf", issuer=ca).settings
    with server.serving():
        assert "https://" in machine.refused("inbox")
        assert "not a PEM file" in machine.refused("join", "--as", "ann", "--ca", "ca.key")
        assert "No such file" in machine.refused("join", "--as", "ann", "--ca", "missing.crt")
        machine.ok("join", "--as", "ann", "--ca", "ca.crt")
        line = server.join_line("--name", "ben")
        assert "--pin" not in line and "--ca FILE" in machine.refused(*line)
        machine.ok(*line, "--ca", "ca.crt")
        ca.file.unlink()
        machine.ok("call", "ann", "--as", "ben", "--subject", "s", "-m", "hello")
        assert "ben" in hook(machine) and "FAIL" not in machine.ok("doctor")
