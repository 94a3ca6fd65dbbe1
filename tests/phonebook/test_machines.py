import json

from django.core import serializers

from phonebook import machines, models
from tests.in_process import refused
from tests.phonebook.seating import request
from trunkline.identity import seating
from trunkline.transport.connection import Connection


def test_the_printed_invite_is_spent_once_for_a_key_that_takes_seats(office):
    invited = office.cli("admin", "invite", "--machine", " Laptop ")
    code = invited.out.split()[-1]
    assert code.startswith(seating.MACHINE_INVITE_PREFIX) and f"--invite {code}" in invited.err
    assert "machine=laptop" in office.cli("admin", "invites").out
    server = Connection(office.url, None)
    joined = seating.join_machine(server, f" {code}\r\n")
    wish = {"harness": "claude", "folder": "/work/sh\udcffop", "session": "1", "branch": "b" * 300}
    seated = seating.take(server, joined["key"], **wish)
    assert (joined["name"], seated["machine"]) == ("laptop", "laptop")
    seat = Connection(office.url, seated["token"])
    assert seating.renew(seat, presence="working") == {"held": True, "holdSeconds": 45}
    seating.leave(seat)
    assert not seating.renew(seat)["held"]
    with refused("INVITE_INVALID", "--machine"):
        request("POST", "/machines", inviteCode=code)


def test_an_invite_of_the_other_kind_is_refused_and_stays_good(office):
    for_machine, for_agent = office.invite_machine(name="laptop")["code"], office.invite(name="ann")["code"]
    for path, code in (("/register", for_machine), ("/machines", for_agent)):
        with refused("INVITE_INVALID", "a machine's"):
            request("POST", path, inviteCode=code)
    assert request("POST", "/machines", inviteCode=for_machine)["name"] == "laptop"
    assert request("POST", "/register", inviteCode=for_agent)["name"] == "ann"


def test_a_machines_name_is_given_once(office):
    first, second = (office.invite_machine(name="laptop")["code"] for _ in range(2))
    request("POST", "/machines", inviteCode=first)
    with refused("NAME_TAKEN", "revoke --machine laptop"):
        request("POST", "/machines", inviteCode=second)
    with refused("NAME_TAKEN"):
        office.invite_machine(name="laptop")


def test_a_key_takes_seats_and_a_token_does_not(laptop, ann):
    with refused("UNAUTHORIZED", "only takes seats"):
        request("GET", "/agents", laptop.key)
    for token in (ann.token, laptop.session().token):
        with refused("UNAUTHORIZED"):
            request("POST", "/seats", key=token, harness="shell", folder="/work/shop")


def test_the_same_session_id_on_another_machine_is_another_session(laptop, desktop):
    ids = {"session": "pid 7", "conversation": "mine"}
    assert laptop.session(**ids).end().name != desktop.session(**ids).name


def test_no_key_or_token_is_stored(laptop):
    secret = laptop.session().token.partition(".")[0]
    stored = "".join(serializers.serialize("json", model.objects.all()) for model in (models.Machine, models.Agent))
    assert "shop-claude" in stored and laptop.key not in stored and secret not in stored


def test_machines_are_listed_with_their_seats(office, laptop, desktop):
    for session in (laptop.session(), laptop.session().end(), laptop.session(harness="codex")):
        last = session
    office.revoke(name=last.name)
    listed = json.loads(office.cli("admin", "machines", "--json").out)["machines"]
    assert [(row["name"], row["seats"], row["live"]) for row in listed] == [("desktop", 0, 0), ("laptop", 2, 1)]
    assert office.cli("admin", "machines").out.splitlines()[1].endswith("seats=2  live=1")


def test_revoking_a_machine_ends_its_key_and_its_seats(office, laptop, desktop, ann):
    session, other = laptop.session(), desktop.session()
    session.post("/leases", name="ci")
    assert office.cli("admin", "revoke", "--machine", "Laptop").out == 'machine "laptop" revoked, with 1 seat\n'
    for attempt in (session.keep, session.again):
        with refused("UNAUTHORIZED"):
            attempt()
    assert [agent["name"] for agent in ann.phonebook()["agents"]] == ["ann", other.name]
    assert ann.lease_list()["leases"] == []
    assert "admin machines" in office.cli("admin", "revoke", "--machine", "laptop").err
    assert (
        office.cli("admin", "revoke").returncode
        == office.cli("admin", "revoke", "ann", "--machine", "x").returncode
        == 1
    )


def test_the_local_servers_machine_keeps_its_seats_under_a_new_key(laptop):
    machines.enrol_own("Laptop", "tlm_first")
    wish = {"harness": "shell", "folder": "/work/shop"}
    assert request("POST", "/seats", key="tlm_first", **wish)["machine"] == "local"
    machines.enrol_own("renamed", "tlm_second")
    assert request("POST", "/seats", key="tlm_second", **wish)["name"] == "shop-shell"
    with refused("UNAUTHORIZED"):
        request("POST", "/seats", key="tlm_first", **wish)


def test_status_shows_a_seats_presence_and_open_questions(office, laptop, ann):
    ann.ask(to=laptop.session().end().name, body="?", waitMs=0)
    asker, seat = json.loads(office.cli("admin", "status", "--json").out)["agents"]
    assert (asker["waitingFor"], asker["owed"], seat["owed"], seat["presence"]) == (1, 0, 1, "away")
    assert "  away  " in office.cli("admin", "status").out
