"""Holding a seat, and going away."""

import pytest

from calls import handover
from phonebook import seats, signals
from tests.in_process import bodies, refused
from tests.phonebook.seating import let_pass, request


@pytest.fixture
def departures():
    gone = []

    def note(agent_id, **_):
        gone.append(agent_id)

    signals.went_away.connect(note)
    yield gone
    signals.went_away.disconnect(note)


def state(session, other):
    entry = session.seen_by(other)
    return entry["presence"], entry["wakeable"]


def holders(agent):
    return {lease["name"]: lease["holder"] for lease in agent.lease_list()["leases"]}


def test_the_phonebook_shows_where_a_seat_is_and_how(office, laptop, ann):
    session = laptop.session(branch="main")
    assert session.seen_by(ann).items() >= {"machine": "laptop", "folder": "/work/shop", "branch": "main"}.items()
    assert state(session, ann) == ("idle", False)
    session.keep(wakeable=True, branch="")
    assert state(session, ann) == ("idle", True) and session.seen_by(ann)["branch"] is None
    session.keep(presence="working")
    session.keep()
    assert state(session, ann) == ("working", False)
    let_pass(office, 40)
    session.keep(presence="idle")
    assert state(session, ann) == ("idle", True)
    let_pass(office, 6)
    assert state(session, ann) == ("idle", False)
    assert state(session.end(), ann) == ("away", False)
    assert "folder" not in ann.phonebook()["agents"][0]


def test_a_silent_session_is_away_within_a_minute_and_once(office, laptop, ann, departures):
    silent, renewing = laptop.session(), laptop.session()
    for _ in range(2):
        let_pass(office, 22)
        renewing.keep()
        silent.post("/leases", name="other requests do not hold a seat")
    assert departures == []
    let_pass(office, 2)
    assert (state(silent, ann)[0], state(renewing, ann)[0]) == ("away", "idle")
    let_pass(office, 2)
    silent.end()
    assert len(departures) == 1


def test_a_seat_that_ran_out_is_taken_back_but_one_that_was_left_only_by_a_sign_of_life(office, laptop, ann):
    session = laptop.session()
    let_pass(office, 3600)
    assert session.keep() and state(session, ann)[0] == "idle"
    assert not session.end().keep() and state(session, ann)[0] == "away"
    assert session.again() == session.seated and state(session, ann)[0] == "idle"


def test_sessions_get_time_to_renew_after_the_server_was_down(office, laptop, ann):
    alive, dead, sweep = laptop.session(), laptop.session(), seats.Sweep()
    sweep()
    office.later(3_600_000)
    for second in range(25):
        sweep()
        office.later(1000)
        if second == 15:
            assert state(alive, ann) == state(dead, ann) == ("idle", False)
            alive.keep()
    assert (state(alive, ann)[0], state(dead, ann)[0]) == ("idle", "away")


def test_a_seat_that_ran_out_goes_away_before_the_next_session_has_it(office, laptop, ann, departures):
    laptop.session().post("/leases", name="ci")
    office.later(46_000)
    assert laptop.session().name == "shop-claude"
    assert (holders(ann), len(departures)) == ({}, 1)


def test_an_earlier_session_reads_and_does_nothing_as_the_seat(office, laptop, ann):
    earlier = laptop.session()
    let_pass(office, 60)
    later = laptop.session()
    ann.call(to=later.name, subject="job", body="for the later one")
    secret = earlier.token.partition(".")[0]
    for token in (earlier.token, secret, f"{secret}."):
        with refused("UNAUTHORIZED"):
            request("GET", "/inbox", token)
    for path in ("/seats/renew", "/seats/leave", "/leases", "/leases/release"):
        with refused("UNAUTHORIZED", "another session"):
            earlier.post(path, name="ci")
    assert bodies(request("GET", "/inbox", later.token)["messages"]) == ["for the later one"]
    assert earlier.again()["name"] == "shop-claude-2"


def test_going_away_frees_leases_but_for_one_that_a_run_renews(office, laptop, ann):
    session = laptop.session()
    session.post("/leases", name="taken")
    for name in ("running", "died"):
        session.post("/leases", name=name, claim=name, ttlSeconds=600)
    session.end()
    laptop.session()
    assert holders(ann).keys() == {"running", "died"}
    let_pass(office, 5)
    session.post("/leases", name="running", claim="running", ttlSeconds=600, fence=1)
    let_pass(office, 10)
    assert holders(ann) == {"running": "shop-claude"}
    assert session.post("/leases/release", name="running", claim="running")["released"]


def test_a_run_that_is_cut_off_keeps_its_lease_for_as_long_as_it_was_promised(office, laptop, ann):
    session = laptop.session()
    session.post("/leases", name="taken")
    session.post("/leases", name="running", claim="run", ttlSeconds=120)
    for seconds, held in ((50, {"running"}), (69, {"running"}), (2, set())):
        let_pass(office, seconds)
        assert holders(ann).keys() == held


def test_an_invited_agent_has_no_seat_to_renew(ann):
    with refused("FORBIDDEN", "invited agent"):
        request("POST", "/seats/renew", ann.token)


def test_a_revoked_seat_is_made_anew_and_inherits_nothing(office, laptop, ann):
    session = laptop.session()
    ann.call(to=session.name, subject="job", body="for the old one")
    with refused("FORBIDDEN", "is a seat"):
        office.rotate(name=session.name)
    office.revoke(name=session.name)
    seated = session.again()
    assert (seated["name"], request("GET", "/inbox", seated["token"])["messages"]) == (session.name, [])
    with refused("UNAUTHORIZED", "takes a new one"):
        session.keep()


def settle():
    while handover.sweep():
        pass


def test_a_send_to_a_seat_that_is_away_says_who_of_its_role_is_live(laptop):
    away, sender, _ = laptop.session(), laptop.session(), laptop.session(harness="codex")
    laptop.session(harness="gemini").end()
    laptop.session("/work/blog")
    assert "away" not in sender.call(to=away.name, subject="job", body="now")["peers"][0]
    away.end()
    for reply in (sender.send(to=away.name, body="later"), sender.ask(to=away.name, body="?", waitMs=0)):
        assert reply["peers"][0].items() >= {"away": True, "live": ["shop-codex"]}.items()


def test_whoever_waits_is_told_once_and_the_next_session_can_still_answer(office, laptop, ann):
    first = laptop.session()
    question = ann.ask(to=first.name, body="?", waitMs=0)["message"]["id"]
    first.ack(throughMessageId=first.mail()[0]["id"])
    for _ in range(3):
        let_pass(office, 61)
        settle()
    assert [(message["kind"], "is away" in message["body"]) for message in ann.mail()] == [("system", True)]
    assert laptop.session(headless=True).name != first.name
    laptop.session().send(replyTo=question, body="yes")
    assert bodies(ann.wait(questionIds=[question])["answers"]) == ["yes"]


def test_a_role_question_moves_on_and_goes_to_a_seat_that_is_away_only_when_none_is_live(laptop, ann):
    first, second = laptop.session(), laptop.session()
    assert ann.ask(to="@shop", body="one", waitMs=0)["message"]["recipient"] == first.name
    first.end()
    settle()
    assert ann.ask(to="@shop", body="two", waitMs=0)["message"]["recipient"] == second.name
    assert bodies(second.mail()) == ["one", "two"]
    second.end()
    assert ann.ask(to="@shop", body="three", waitMs=0)["peers"][0]["away"]
