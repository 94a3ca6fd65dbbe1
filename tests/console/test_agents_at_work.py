"""What the pages say of questions, roles, groups, queues, loops, seats and machines."""

import re

import pytest

from calls.loops import HOPS
from tests.console.support import Console, answers_to, ask, link_to, listed_messages, secret_in, text_of
from tests.rig import Agent, Server, eventually
from trunkline_admin.console.pages.front import NEEDS_SHOWN


@pytest.fixture
def read(console):
    return lambda path, **params: text_of(console.get(path, **params))


def test_a_question_is_not_buried_under_mail_that_needs_no_answer(console, caller, empty_inbox):
    thread = caller.ok("POST", "/calls", 201, json={"to": "operator", "subject": "news"})["thread"]["id"]
    news = [caller.send(thread, "for your information")["id"] for _ in range(NEEDS_SHOWN)]
    question = ask(caller, "Deploy?")["id"]
    page = console.get("/")
    assert list(map(int, re.findall(r'<li id="needs-(\d+)"', page))) == [question, *news[:-1]]
    assert f"<title>({NEEDS_SHOWN + 1}) Overview" in page and f'id="dismiss-{question}"' not in page


def test_a_choice_from_a_stale_page_does_not_contradict_the_answer(console, caller):
    question = ask(caller, "Deploy?", choices=["yes", "no"])
    console.post(f"/needs-you/{question['id']}/choose", body="no")
    assert "no longer waits for you" in console.post(f"/needs-you/{question['id']}/choose", body="yes").text
    assert caller.bodies() == ["no"]


def test_neither_a_blank_reply_nor_the_composer_answers_a_question(console, caller, empty_inbox):
    question = ask(caller, "Deploy?")
    assert "The message is blank" in console.post(f"/needs-you/{question['id']}/reply", body=" \r\n").text
    assert "answers no question" in console.post(f"/calls/{question['threadId']}/", body="ok").text
    assert answers_to(caller, question) == []
    console.post(f"/needs-you/{question['id']}/reply", body="ok")
    assert answers_to(caller, question) == [("operator", "message", "ok")]


def test_the_person_is_in_no_list_of_agents(console, read, caller):
    started = console.post("/calls/new", to=caller.name, subject="hello", body="hello")
    assert "<b>operator</b>" in started.text and "No agent matches" in read("/agents/", q="operator")
    thread = started.url.path.split("/")[2]
    assert len(listed_messages(console.get("/messages/", call=thread, **{"from": "operator"}))) == 1


def test_a_thread_for_a_mistyped_name_keeps_the_form(console, caller):
    refused = console.post("/calls/new", to=f"{caller.name}x", subject="hello", body="many words")
    assert refused.status_code == 404 and "did you mean" in refused.text and "many words" in refused.text


def test_a_roles_question_is_followed_to_its_answer(console, read, caller, callee):
    callee.ok("PATCH", "/agents/me", json={"roles": ["proofreader"]})
    assert f"{callee.name} @proofreader" in read("/agents/", q="@proofreader")
    question = ask(caller, "Any typos?", to="@proofreader", deadlineSeconds=7_000)
    key, thread = question["id"], f"/calls/{question['threadId']}/"
    waits = f"{caller.name} waits for {callee.name} as @proofreader"
    assert all(waits in read(path) for path in ("/", console.page_of(caller), console.page_of(callee)))
    assert f"To {callee.name} as @proofreader: open, deadline in 1h" in read(thread)
    callee.inbox()
    progress, answer = (
        callee.ok("POST", "/messages", 201, json={"replyTo": key, "body": "…", **manner})["message"]["id"]
        for manner in ({"progress": True}, {})
    )
    page = read(thread)
    assert f"progress #{progress} in reply to #{key}" in page and f"answer #{answer} in reply to #{key}" in page
    assert "@proofreader: answered" in page and waits not in read("/")
    assert listed_messages(console.get("/messages/", call=question["threadId"], kind="questions")) == [key]


def test_a_member_that_left_is_marked(read, caller, callee, hire):
    thread = caller.call(callee, also=[hire().name])["thread"]["id"]
    callee.ok("POST", f"/calls/{thread}/leave", json={})
    for page in (read(f"/calls/{thread}/"), read("/calls/", q=caller.name)):
        assert re.findall(r"(\S+) \(left\)", page) == [callee.name]


def test_a_lease_names_who_waits_for_it(read, console, caller, callee, pool):
    caller.ok("POST", "/leases", json={"name": "queued-for"})
    taking = pool.submit(callee.ok, "POST", "/leases", json={"name": "queued-for", "waitMs": 25_000})
    assert eventually(lambda: f"{caller.name} {callee.name}" in read("/leases/", q="queued-for"), 20)
    assert f"waiting: {callee.name}" in read(console.page_of(caller))
    caller.ok("POST", "/leases/release", json={"name": "queued-for"})
    taking.result()


def test_a_machine_joins_and_its_seat_goes_from_working_to_away_to_revoked(exchange, console, read):
    code = secret_in(console.post("/invites/machine", name="Laptop", ttlHours=1).text).split()[-1]
    key = console.http.post(f"{exchange.url}/api/machines", json={"inviteCode": code}).json()["key"]
    assert "for the machine laptop used" in read("/invites/", q="laptop")
    wish = {
        "key": key,
        "harness": "claude",
        "session": "1",
        "folder": "/work/shop",
        "branch": "fix",
        "holdSeconds": 600,
    }
    seated = console.http.post(f"{exchange.url}/api/seats", json=wish).json()
    seat, on_it = Agent(exchange, seated["name"], seated["token"]), link_to(console.get("/machines/"), "1 seat")
    for state, words in [
        ({"presence": "working"}, "working"),
        ({"presence": "idle"}, "idle, cannot be woken"),
        ({"wakeable": True}, "idle, can be woken"),
    ]:
        seat.ok("POST", "/seats/renew", json=state)
        assert f"shop-claude @shop laptop · /work/shop · fix {words}" in read(on_it)
    assert "shop-claude" in read("/agents/", state="live", q="/work/shop") and "1 live" in read("/machines/")
    assert "Rotate token" not in read(console.page_of(seat))

    seat.ok("POST", "/seats/leave", json={})
    assert "fix away" in read("/agents/", state="away") and "0 live" in read("/machines/")
    assert "No agent matches" in read("/agents/", state="live")

    revoke = link_to(console.get("/machines/"), "Revoke")
    assert "Revoked laptop and 1 seat" in console.post(revoke).text
    assert console.http.post(f"{exchange.url}/api/seats", json=wish).status_code == 401
    assert "nothing was changed" in console.post(revoke).text


def test_the_front_page_warns_when_the_person_cannot_be_reached(tmp_path):
    server = Server(tmp_path)
    server.secret("add", "old")
    with Console(server) as console:
        assert "from 0.2" not in console.sign_in().get("/")
        server.query("UPDATE phonebook_agent SET name = 'operator' WHERE name = 'old'")
        server.query("INSERT INTO trunkline_admin_endpoint VALUES (1, 'digest', 'URL 1', 0, 0, 0, 0, 3)")
        front = text_of(console.get("/"))
        assert 'An agent from 0.2 is named "operator"' in front and "Notifications to URL 1 fail (tries: 3)" in front


def test_the_console_flags_a_loop(tmp_path):
    server = Server(tmp_path).start()
    try:
        with Console(server) as console:
            pair = server.agent("ping"), server.agent("pong")
            last = pair[1].call(pair[0], body="thanks")["message"]["id"]
            assert "Nobody is stuck" in console.sign_in().get("/")
            for hop in range(2 * HOPS - 1):
                pair[hop % 2].inbox()
                sent = pair[hop % 2].ok("POST", "/messages", 201, json={"replyTo": last, "body": "thanks"})
                last = sent["message"]["id"]
            front = text_of(console.get("/"))
            assert "ping seems to be in a loop" in front and "Nobody is stuck" not in front
            flagged = text_of(console.get("/agents/", state="looping"))
            assert "ping not listening in a loop" in flagged and "pong" not in flagged.replace("from pong", "")
    finally:
        server.kill()
