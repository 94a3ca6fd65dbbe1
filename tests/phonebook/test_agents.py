import hashlib
import re

import pytest

from phonebook.models import Agent, Invite
from tests.in_process import START, Member, bodies, refused
from trunkline_core.clock import DAY, HOUR

BAD_NAMES = ["a", "a" * 32, "-ab", "Ann", "a_b", "a b", "ab\n", " ab", "éa", "a.b", "١٢"]


def test_an_invite_buys_a_token_once(office):
    code = office.invite()["code"]
    assert re.fullmatch(r"tl-invite-[\w-]{16}", code)
    dan = Member(**office.register(name="dan", inviteCode=f" {code}\r\n"))
    assert re.fullmatch(r"tl_[\w-]{32}", dan.token)
    assert dan.whoami() == {"name": "dan", "status": None}
    with refused("INVITE_INVALID", "admin invite"):
        office.register(name="eve", inviteCode=code)


def test_secrets_are_stored_only_as_hashes(office):
    code = office.invite()["code"]
    token = office.register(name="dan", inviteCode=code)["token"]
    stored = str([*Agent.objects.values(), *Invite.objects.values()])
    for secret in (code, token):
        assert secret not in stored and hashlib.sha256(secret.encode()).hexdigest() in stored


@pytest.mark.parametrize(("given", "life"), [({}, DAY), ({"ttlHours": 0.5}, HOUR // 2)])
def test_an_invite_expires(office, given, life):
    first, second = office.invite(**given)["code"], office.invite(**given)["code"]
    office.later(life - 1)
    office.register(name="dan", inviteCode=first)
    office.later(1)
    with refused("INVITE_INVALID"):
        office.register(name="eve", inviteCode=second)


@pytest.mark.parametrize("hours", [0, -1, "nan", "inf", "soon", 10**7])
def test_an_invite_needs_a_sensible_life(office, hours):
    with refused("VALIDATION_ERROR", "ttlHours"):
        office.invite(ttlHours=hours)


def test_a_pinned_invite_is_for_its_name_alone_and_need_not_be_told_it(office):
    code = office.invite(name="dan")["code"]
    with refused("INVITE_INVALID", '"dan"'):
        office.register(name="eve", inviteCode=code)
    assert office.register(inviteCode=code)["name"] == "dan"


def test_a_refused_registration_does_not_spend_the_invite(office, ann):
    code = office.invite()["code"]
    with refused("NAME_TAKEN", "admin rotate ann"):
        office.register(name="ann", inviteCode=code)
    with refused("VALIDATION_ERROR", "name: is required"):
        office.register(inviteCode=code)
    assert office.register(name="dan", inviteCode=code)["name"] == "dan"


def test_without_an_invite_nobody_learns_which_names_are_taken(office, ann):
    with refused("INVITE_INVALID"):
        office.register(name="ann", inviteCode="tl-invite-unknown")


@pytest.mark.parametrize("verb", ["add", "invite", "register"])
def test_every_way_in_checks_the_name(office, ann, verb):
    code = office.invite()["code"]
    for name in BAD_NAMES:
        with refused("VALIDATION_ERROR", "name: must be 2 to 31"):
            getattr(office, verb)(name=name, inviteCode=code)
    for name in ("ann", "operator"):
        with refused("NAME_TAKEN"):
            getattr(office, verb)(name=name, inviteCode=code)


def test_the_phonebook_is_in_the_order_of_names_on_any_database(office):
    names = ["0a", "a-", "a-b", "a0", "ab", "z" * 31]
    agents = [office.hire(name) for name in reversed(names)]
    assert [agent["name"] for agent in agents[0].phonebook()["agents"]] == names


def test_any_request_counts_as_seen(office, ann, ben):
    office.later(7)
    ben.threads()
    office.later(7)
    assert [agent["lastSeenAt"] for agent in ann.phonebook()["agents"]] == [START + 14, START + 7]


def test_a_status_stays_until_it_is_changed(ann, ben):
    assert ann.checkin(status="on call") == ann.checkin() == {"name": "ann", "status": "on call"}
    assert [agent["status"] for agent in ben.phonebook()["agents"]] == ["on call", None]
    assert ann.checkin(status="")["status"] == ""


@pytest.mark.parametrize(
    ("typed", "code", "advice"),
    [
        ("ci-runer", "NOT_FOUND", 'did you mean "ci-runner"'),
        ("runner", "NOT_FOUND", 'did you mean "ci-runner"'),
        ("CI_Runner", "VALIDATION_ERROR", 'did you mean "ci-runner"'),
        ("zzz", "NOT_FOUND", "phonebook"),
    ],
)
def test_an_unknown_name_gets_the_nearest_ones(office, ann, typed, code, advice):
    office.hire("ci-runner")
    with refused(code, advice):
        ann.call(to=typed, subject="s")


def test_an_imported_name_that_breaks_the_rule_matches_exactly(office, ann, ben):
    Agent.objects.filter(name="ben").update(name="CI_Runner")
    assert ann.call(to="CI_Runner", subject="s", body="x")["message"]["recipient"] == "CI_Runner"
    assert office.revoke(name="CI_Runner") == {"name": "CI_Runner"}


def test_a_wrong_token_names_its_cure(office):
    for token, cure in {None: "Bearer", "tl_unknown": "operator", office.invite()["code"]: "join"}.items():
        with refused("UNAUTHORIZED", cure):
            Member("nobody", token).whoami()


def test_rotating_changes_the_token_and_keeps_mail_and_leases(office, ann, ben):
    ann.call(to="ben", subject="s", body="kept")
    lease = ben.lease_take(name="ci")["lease"]
    renewed = Member(**office.rotate(name="ben"))
    with refused("UNAUTHORIZED"):
        ben.mail()
    assert bodies(renewed.mail()) == ["kept"]
    assert renewed.lease_take(name="ci")["lease"] == lease


def test_a_revoked_agent_is_gone_but_what_it_sent_still_arrives(office, ann, ben):
    thread = ben.call(to="ann", subject="s", body="last words")["thread"]["id"]
    office.revoke(name="ben")
    with refused("UNAUTHORIZED"):
        ben.whoami()
    for target in ({"threadId": thread}, {"to": "ben"}):
        with refused("NOT_FOUND"):
            ann.send(body="secret", **target)
    assert [agent["name"] for agent in ann.phonebook()["agents"]] == ["ann"]
    assert [(message["sender"], message["body"]) for message in ann.mail()] == [("ben", "last words")]


def test_a_later_agent_of_that_name_inherits_nothing(office, ann, ben):
    ann.call(to="ben", subject="s", body="secret")
    ben.checkin(status="old")
    office.pause(name="ben")
    office.revoke(name="ben")
    successor = office.hire("ben")
    assert successor.listen() == {"messages": [], "cursor": 0, "more": 0}
    assert successor.threads(status="all")["threads"] == successor.search(text="secret")["messages"] == []
    assert successor.whoami()["status"] is None
    with refused("NOT_FOUND", "no thread"):
        ann.send(to="ben", body="for whom?")
    assert successor.ask(to="ann", body="hello")["message"]["sender"] == "ben"


@pytest.mark.parametrize("verb", ["rotate", "revoke", "pause", "resume"])
def test_the_operator_cannot_change_a_revoked_agent(office, ben, verb):
    office.revoke(name="ben")
    with refused("NOT_FOUND"):
        getattr(office, verb)(name="ben")


@pytest.mark.parametrize("given", [{}, {"reason": "it loops"}])
def test_a_paused_agent_writes_nothing_and_its_mail_collects(office, ann, ben, given):
    thread = ann.thread_with(ben)
    office.pause(name="ben", **given)
    for verb in (ben.send, ben.send_in_thread, ben.ask, ben.hangup):
        with refused("PAUSED", *given.values()):
            verb(threadId=thread, body="x", note="x")
    with refused("PAUSED"):
        ben.thread_with(ann)
    with refused("PAUSED"):
        ben.put_file()
    waiting = ann.write(thread)
    assert ben.ack(throughMessageId=ben.listen()["cursor"])["ackedThroughMessageId"] == waiting
    office.resume(name="ben")
    ben.write(thread, "back")
    assert bodies(ann.mail()) == ["back"]
