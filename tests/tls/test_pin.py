"""The client's side: who gets a request and who does not, and what it says about those who do not."""

import errno
import hashlib
import json
import socket
from unittest.mock import Mock

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.rig import free_port
from tests.tls.support import OTHER_PIN, Certificate, StandIn
from trunkline import Phone, TrunklineError
from trunkline.harness.waiter import Waiter
from trunkline.identity import Identity
from trunkline.identity.sessions import Session
from trunkline.setup import doctor
from trunkline.transport.connection import Connection
from trunkline.transport.handshake import pin_of
from trunkline.transport.trust import Trust, clean_pin

STOP = json.dumps({"hook_event_name": "Stop", "session_id": "1"})
TOOL = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "phonebook"}}) + "\n"
USES = {"command": (["inbox"], ""), "hook": (["hook", "claude"], STOP), "relay": (["mcp"], TOOL)}


@pytest.fixture
def ours(tmp_path):
    return Certificate(tmp_path, "ours")


def variables(server, **more):
    return {"TRUNKLINE_URL": server.url, "TRUNKLINE_TOKEN": "tl_secret", **more}


@pytest.mark.parametrize("use", USES)
def test_only_the_server_with_the_pinned_key_gets_a_request(machine, ours, use):
    args, stdin = USES[use]
    with StandIn(ours) as server:
        done = machine.run(*args, stdin=stdin, **variables(server, TRUNKLINE_PIN=OTHER_PIN))
    assert (server.connections, server.heard) == (1, b"")
    said = done.stdout + done.stderr
    assert ("not the pinned one" if use == "hook" else "trunkline join --as NAME --pin") in said
    assert ours.pin not in said
    with StandIn(ours) as server:
        machine.run(*args, stdin=stdin, **variables(server, TRUNKLINE_PIN=ours.pin))
    assert b"tl_secret" in server.heard


def test_an_invite_is_not_sent_to_another_server(machine, ours):
    with StandIn(ours) as server:
        assert "WRONG_PIN" in machine.refused("join", server.url, "--pin", OTHER_PIN, "--invite", "tl-invite-x")
        assert "--pin" in machine.refused("join", server.url, "--invite", "tl-invite-x")
        registering = ("register", "--name", "ann", "--invite", "tl-invite-x", "--url", server.url)
        assert "WRONG_PIN" in machine.refused(*registering, TRUNKLINE_PIN=OTHER_PIN)
    assert (server.connections, server.heard) == (3, b"")


def test_a_phone_checks_each_new_connection_and_does_not_retry_a_mismatch(ours, tmp_path):
    with StandIn(ours) as first, Phone(first.url, "tl_secret", pin=ours.pin) as phone:
        assert phone._connection.request("GET", "/health") == {}
        first.context.load_cert_chain((other := Certificate(tmp_path, "other")).file, other.key_file)
        first.heard = b""
        with pytest.raises(TrunklineError) as refusal:
            phone.listen(60)
    assert (refusal.value.code, first.connections, first.heard) == ("WRONG_PIN", 2, b"")


def test_a_waiter_gives_up_on_a_mismatch(machine, ours, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(machine.home))
    with StandIn(ours) as server, pytest.raises(TrunklineError, match="pinned key"):
        identity = Identity(server.url, "tl_secret", trust=Trust(OTHER_PIN))
        Waiter(Session("claude", "1", str(machine.project), "", 0), identity)._next_news()


def test_a_pin_outlasts_the_certificates_name_and_dates(ours, tmp_path):
    renewed = Certificate(tmp_path, "renamed", key=ours.key, days=-1, address="127.0.0.9")
    with StandIn(renewed) as server, Phone(server.url, "tl_secret", pin=ours.pin) as phone:
        assert phone._connection.request("GET", "/health") == {}


def test_a_pin_with_plain_http_sends_nothing(machine):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert "write https://" in machine.refused("join", url, "--pin", OTHER_PIN, "--invite", "tl-invite-x")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_pin_as_people_paste_it(ours):
    digits = ours.pin.removeprefix("sha256:")
    with_colons = ":".join(digits[at : at + 2] for at in range(0, 64, 2))
    assert {clean_pin(text) for text in (f" {ours.pin}\r\n", ours.pin.upper(), digits, with_colons)} == {ours.pin}
    for text in ("", "sha256:", ours.pin[:-1], f"{ours.pin}0", f"md5:{digits}"):
        with pytest.raises(TrunklineError, match="64 hex digits"):
            Phone("https://127.0.0.1:4", "tl_secret", pin=text)


def test_the_pin_is_that_of_the_public_key_whatever_its_kind(ours, tmp_path):
    for key in (ours.key, rsa.generate_private_key(65537, 2048), ed25519.Ed25519PrivateKey.generate()):
        public = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        assert Certificate(tmp_path, "any", key=key, issuer=ours).pin == f"sha256:{hashlib.sha256(public).hexdigest()}"


def test_a_certificate_that_is_not_plainly_laid_out_has_no_pin(ours):
    assert ours.der[4:6] == b"\x30\x82"
    open_ended = ours.der[:5] + b"\x80" + ours.der[8:]
    assert {pin_of(each) for each in (b"", b"\x30", b"\x30\x00", ours.der[:40], open_ended)} == {None}


def doctors_failure(machine, **env):
    checks = json.loads(machine.run("doctor", "--json", **env).stdout)["checks"]
    (failure,) = [check for check in checks if check["status"] == "fail"]
    assert failure["check"] == "server"
    return failure["message"]


def test_doctor_tells_the_causes_apart(machine, ours, tmp_path, monkeypatch):
    ca, closed = str(ours.file), Mock(url=f"https://127.0.0.1:{free_port()}")
    said = {"connection refused": doctors_failure(machine, **variables(closed))}
    for cause, certificate, trust in [
        ("pinned key", ours, {"TRUNKLINE_PIN": OTHER_PIN}),
        ("has expired", Certificate(tmp_path, "old", issuer=ours, days=-1), {"TRUNKLINE_CA": ca}),
        ("another name", Certificate(tmp_path, "far", issuer=ours, address="127.0.0.9"), {"TRUNKLINE_CA": ca}),
        ("not trusted", ours, {}),
    ]:
        with StandIn(certificate) as server:
            said[cause] = doctors_failure(machine, **variables(server, **trust))
    for cause, error in {
        "no route": OSError(errno.EHOSTUNREACH, "unreachable"),
        "name is not known": socket.gaierror(socket.EAI_NONAME, "unknown"),
        "timed out": TimeoutError(),
    }.items():
        monkeypatch.setattr(socket, "create_connection", Mock(side_effect=error))
        said[cause] = doctors_failure(machine, **variables(closed))
    assert {cause: [each for each in said if each in message] for cause, message in said.items()} == {
        cause: [cause] for cause in said
    }


@pytest.mark.parametrize(("days", "is_noted"), [(-1, True), (1, False), (40 * 365, False)])
def test_doctor_notes_an_expiry_that_a_pin_does_not_mind(tmp_path, days, is_noted):
    certificate = Certificate(tmp_path, "own", days=days)
    with StandIn(certificate) as server:
        line = Connection(server.url, None, trust=Trust(certificate.pin))
        with line.http:
            notes = [finding.message for finding in doctor._check_dates(line)]
    assert ["has expired" in note for note in notes] == [True] * is_noted
