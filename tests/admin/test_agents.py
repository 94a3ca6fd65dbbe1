import os
import re
import shlex
import socket
import subprocess
import sys

import pytest

from phonebook import models
from phonebook.presence import SERVER_EXPIRY_MS
from tests.admin.support import MANAGE, PATIENCE, admin, launch, listing, posix_only, refusal
from tests.rig import Agent, Server, eventually, free_port
from trunkline_admin import invitation
from trunkline_admin.commands.verbs import build_parser
from trunkline_core import dialect

ISO = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"


def admin_events(server):
    return [(event["op"], event["agent"]) for event in server.events() if event["surface"] == "admin"]


def test_the_lines_of_0_2_and_an_event_for_each_change(install):
    added, invited = admin(install, "add", " Ann "), admin(install, "invite")
    assert re.fullmatch(r'agent "ann" added\ntoken \(.*\): tl_\S{32}\n', added)
    assert re.fullmatch(rf"invite \(single-use, expires {ISO}\): tl-invite-\S{{16}}\n", invited)
    assert re.fullmatch(rf"ann  lastSeen={ISO}\n", admin(install, "list"))
    assert admin(install, "revoke", "ANN") == 'agent "ann" revoked\n'
    assert admin_events(install) == [("add", "ann"), ("invite", None), ("revoke", "ann")]
    assert not any(text.split()[-1].encode() in data for text in (added, invited) for data in install.files().values())


def test_reading_leaves_no_event(used):
    for args in (["list"], ["invites"], ["status"], ["export", 1], ["prune", "--older-than-days=0", "--dry-run"]):
        admin(used, *args)
    assert "events.jsonl" not in used.files()


def test_manage_py_has_the_same_verbs(tmp_path):
    checkout = Server(tmp_path, MANAGE)
    assert listing(checkout, "add", "ann")["name"] == "ann"
    assert "python manage.py admin revoke --help" in refusal(checkout.admin("revoke"))


def test_the_join_line_works_as_printed(server, tmp_path):
    invited = server.admin("invite", "--name", "Joiner")
    (line,) = re.findall(r"^trunkline (join .*)$", invited.err, re.MULTILINE)
    assert line == f"join {server.url} --invite {invited.out.split()[-1]}"
    assert "warning: only agents on this machine" in invited.err
    assert Server(tmp_path, TRUNKLINE_DB="unused").run(*line.split()).returncode == 0
    assert "joiner  lastSeen" in admin(server, "list")


def test_an_unnamed_invite_names_the_running_server_and_no_agent(server, tmp_path):
    assert eventually(lambda: server.query("SELECT url FROM phonebook_server") == [(server.url,)])
    invited = server.run("admin", "invite", TRUNKLINE_PORT=str(free_port()))
    (line,) = re.findall(r"^trunkline (join .*)$", invited.err, re.MULTILINE)
    assert line == f"join {server.url} --invite {invited.out.split()[-1]}"
    elsewhere = Server(tmp_path, TRUNKLINE_DB="unused")
    pasted = elsewhere.run(*line.split())
    assert pasted.returncode == 1 and "add --name with" in pasted.err
    assert "as latecomer" in elsewhere.run(*line.split(), "--name", "latecomer").out


def test_the_join_line_names_the_newest_server_that_runs_unless_a_public_address_is_set(db, settings):
    settings.PUBLIC_URL, now = "", dialect.database_now()
    records = {"http://older:1": now, "http://newer:2": now, "http://dead:3": now - SERVER_EXPIRY_MS, None: now}
    for url, seen_at in records.items():
        models.Server.objects.create(url=url, seen_at=seen_at)
    assert invitation.server_url() == "http://newer:2" and not invitation.join_warning()
    settings.PUBLIC_URL = "https://example.org"
    assert invitation.server_url() == "https://example.org"


@pytest.mark.parametrize(
    ("bind", "public", "url", "warns"),
    [
        ("localhost", "", "http://localhost:4747", True),
        ("::1", "", "'http://[::1]:4747'", True),
        ("192.0.2.7", "", "http://192.0.2.7:4747", False),
        ("0.0.0.0", "", f"http://{socket.gethostname()}:4747", False),
        ("127.0.0.1", "https://example.org/phone", "https://example.org/phone", False),
    ],
)
def test_the_address_in_the_join_line(db, settings, bind, public, url, warns):
    settings.BIND, settings.PORT, settings.PUBLIC_URL = bind, 4747, public
    assert invitation.join_line("CODE") == f"trunkline join {url} --invite CODE"
    assert bool(invitation.join_warning()) == warns


@pytest.mark.parametrize("addresses", [["192.0.2.7", "172.17.0.1"], []])
def test_a_pinned_server_on_all_addresses_is_named_by_the_likeliest(db, settings, monkeypatch, addresses):
    settings.BIND, settings.PUBLIC_URL, settings.TLS = "0.0.0.0", "", "auto"
    monkeypatch.setattr(invitation, "own_addresses", lambda _: addresses)
    assert invitation.url_by_settings(4747) == f"https://{[*addresses, socket.gethostname()][0]}:4747"


def test_a_cancelled_invite_is_no_longer_listed_or_taken(install, pair):
    alice, _ = pair
    made = listing(install, "invite", "--name", "cancelled", "--ttl-hours", "0.5")
    (entry,) = (invite for invite in listing(install, "invites")["invites"] if invite["id"] == made["id"])
    assert entry == {
        "id": made["id"],
        "name": "cancelled",
        "createdAt": entry["createdAt"],
        "expiresAt": made["expiresAt"],
    }
    assert entry["expiresAt"] - entry["createdAt"] == 30 * 60_000
    admin(install, "cancel-invite", f"#{made['id']}")
    assert "name=cancelled" not in admin(install, "invites")
    alice.ok("POST", "/register", 410, json={"inviteCode": made["code"]})
    assert "no open invite" in refusal(install.admin("cancel-invite", made["id"]))
    assert ("cancel-invite", None) in admin_events(install)


def test_a_paused_agent_is_told_why_and_its_mail_collects(install, pair):
    alice, noisy = pair
    thread = alice.thread_with(noisy)
    admin(install, "pause", noisy.name, "--reason", "looping")
    error = noisy.ok("POST", "/messages", 403, json={"threadId": thread, "body": "again"})["error"]
    assert error["code"] == "PAUSED" and "looping" in error["message"]
    alice.send(thread, "still there?")
    assert noisy.bodies() == ["still there?"]
    assert re.search(rf'{noisy.name} .* paused \("looping"\)', admin(install, "status"))
    admin(install, "resume", noisy.name)
    noisy.send(thread, "back")
    assert alice.bodies() == ["back"]


def test_a_second_pause_keeps_the_reason_unless_it_gives_another(office, ann):
    def reason_after(*args):
        admin(office, *args)
        return listing(office, "status")["agents"][0]["pauseReason"]

    assert reason_after("pause", "ann", "--reason", "looping") == "looping"
    assert reason_after("pause", "ann") == "looping"
    assert reason_after("pause", "ann", "--reason", "costly") == "costly"
    assert reason_after("resume", "ann") is None
    assert reason_after("pause", "ann") == ""


def test_rotating_cuts_a_parked_poll_and_keeps_the_calls(server, alice, pool):
    leaked = server.agent()
    thread = alice.thread_with(leaked)
    parked = pool.submit(leaked.http.get, "/api/inbox?waitMs=25000")
    assert eventually(lambda: alice.sees_listening(leaked), PATIENCE)
    renewed = Agent(server, leaked.name, server.secret("rotate", leaked.name))
    assert parked.result().status_code == 401
    assert [call["id"] for call in renewed.threads()] == [thread]


def test_rotate_and_release_say_what_they_did(used, history):
    assert admin(used, "release", "ci/runner") == 'lease "ci/runner" released\n'
    assert listing(used, "status")["leases"] == []
    token = used.secret("rotate", "Ben")
    with used.answering():
        assert Agent(used, "ben", token).ok("GET", "/agents/me")["name"] == "ben"
        Agent(used, "ben", history.tokens["ben"]).ok("GET", "/agents/me", 401)


def test_releasing_hands_a_lease_to_who_waits(server, alice, bob, pool):
    alice.ok("POST", "/leases", json={"name": "admin/gpu"})
    waiting = pool.submit(bob.ok, "POST", "/leases", json={"name": "admin/gpu", "waitMs": 25_000})
    assert admin(server, "release", "admin/gpu") == 'lease "admin/gpu" released\n'
    assert waiting.result()["lease"]["holder"] == "bob"
    bob.ok("POST", "/leases/release", json={"name": "admin/gpu"})


@posix_only
@pytest.mark.parametrize(
    ("args", "cure"),
    [(["add", "dee"], "admin rotate dee"), (["rotate", "ann"], "admin rotate ann"), (["invite"], "another")],
)
def test_a_secret_that_cannot_be_printed_names_the_way_to_another(used, args, cure):
    closed, pipe = os.pipe()
    os.close(closed)
    process = launch(used, *args, stdout=pipe)
    os.close(pipe)
    (line,) = process.communicate(timeout=PATIENCE)[1].splitlines()
    assert process.returncode == 1 and "is lost" in line and cure in line


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["add", "ann"], "is taken"),
        (["add", "Operator"], "kept for the person"),
        (["add", "a b"], "lower-case letters"),
        (["revoke", "anne"], 'did you mean "ann"'),
        (["pause", "gone"], "no agent named"),
        pytest.param(["resume", "\udcff"], "valid Unicode", marks=posix_only),
        (["invite", "--ttl-hours", "0"], "--ttl-hours: must be above 0"),
        (["invite", "--ttl-hours", "nan"], "give a number"),
        (["release", "free"], "nobody holds"),
        (["say", "99", "-m", "hello"], "no thread #99"),
        (["say", "1", "-m", ""], "cannot be empty"),
        (["export", "99"], "no thread #99"),
        (["export", str(2**64)], "is not an id"),
        (["prune", "--older-than-days", "-1"], "give a number"),
        (["prune"], "--older-than-days"),
        (["console", "--port", "70000"], "0 to 65535"),
        (["list", "postgres://me:hunter2@db/x"], "postgres://…db/x"),
        (["frobnicate"], "invalid choice"),
    ],
    ids=ascii,
)
def test_a_mistake_gives_one_line_and_changes_nothing(used, args, cause):
    before = used.file.read_bytes()
    assert cause in refusal(used.admin(*args))
    assert used.file.read_bytes() == before


def test_every_verb_has_examples_that_parse():
    parser = build_parser("trunkline admin")
    (verbs,) = parser._subparsers._group_actions
    for name, verb in verbs.choices.items():
        examples = [shlex.split(line.partition(" > ")[0])[2:] for line in verb.epilog.splitlines()[1:]]
        assert {parser.parse_args(example).verb for example in examples} == {name}


def test_adding_an_agent_imports_no_server(install):
    command = [sys.executable, "-X", "importtime", "-m", "trunkline", "admin", "add", "ann"]
    done = subprocess.run(command, env=install.env, cwd=install.folder, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "phonebook.agents" in imported
    assert not imported & {"mcp", "daphne", "twisted", "httpx", "rich", "rest_framework.views"}
