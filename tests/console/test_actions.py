"""The operator's actions, as the agents' server then sees them."""

import hashlib

import pytest

from tests.console.support import Console, console_events, link_to, secret_in, text_of
from tests.rig import Agent, Server


def register(console, exchange, code, **fields):
    return console.http.post(f"{exchange.url}/api/register", json={"inviteCode": code, **fields})


def test_an_invite_is_shown_once_and_a_name_may_be_typed_loosely(exchange, console):
    shown = console.post("/invites/new", name=" Loose-Name ", ttlHours=24)
    line = secret_in(shown.text)
    code = line.split()[-1]
    assert line == f"trunkline join {exchange.url} --invite {code}"
    again = console.http.get(shown.url)
    assert again.status_code == 410 and code not in again.text + console.get("/invites/")
    assert register(console, exchange, code).json()["name"] == "loose-name"
    assert "for loose-name used by loose-name" in text_of(console.get("/invites/", state="used", q="LOOSE"))


@pytest.mark.parametrize(("name", "cure"), [("no spaces", "lower-case letters"), ("operator", "choose another name")])
def test_a_refused_invite_keeps_the_form_and_names_the_cure(exchange, console, name, cure):
    before = exchange.query("SELECT id FROM phonebook_invite")
    refused = console.post("/invites/new", name=name, ttlHours=24)
    assert refused.is_client_error and cure in refused.text and f'value="{name}"' in refused.text
    assert console_events(exchange)[-1] == ("invite", "error")
    assert exchange.query("SELECT id FROM phonebook_invite") == before


def test_a_cancelled_invite_is_void(exchange, console):
    code = secret_in(console.post("/invites/new", name="unwanted", ttlHours=1).text).split()[-1]
    cancel = link_to(console.get("/invites/", q="unwanted", state="open"), "Cancel")
    assert "Cancelled invite" in console.post(cancel).text
    assert console_events(exchange)[-1] == ("cancel-invite", "ok")
    assert register(console, exchange, code).status_code == 410
    assert "nothing was changed" in console.post(cancel).text
    assert "for unwanted cancelled" in text_of(console.get("/invites/", state="void"))


def test_rotating_changes_the_token_and_keeps_the_mail(exchange, console, caller, callee):
    caller.call(callee, body="kept")
    token = secret_in(console.post(f"{console.page_of(callee)}rotate").text)
    assert console_events(exchange)[-1] == ("rotate", "ok")
    assert callee.http.get("/api/inbox").status_code == 401
    assert Agent(exchange, callee.name, token).bodies() == ["kept"]


def test_the_page_of_a_revoked_agent_cannot_touch_its_namesake(console, hire):
    old = console.page_of(hire("namesake"))
    console.post(f"{old}revoke")
    heir = hire("namesake")
    for verb in ("pause", "rotate", "revoke"):
        assert "nothing was changed" in console.post(f"{old}{verb}").text
    assert heir.call(hire(), body="still here")["message"]["sender"] == "namesake"


def test_a_release_frees_only_the_tenure_that_was_shown(exchange, console, caller, callee):
    caller.ok("POST", "/leases", json={"name": "gpu/0"})
    release = link_to(console.get("/leases/", q=caller.name), "Release")
    assert "Released gpu/0" in console.post(release).text
    assert console_events(exchange)[-1] == ("release", "ok")
    callee.ok("POST", "/leases", json={"name": "gpu/0"})
    assert "changed hands" in console.post(release).text
    assert caller.http.post("/api/leases", json={"name": "gpu/0"}).status_code == 409


def test_a_refused_message_keeps_its_draft(console, caller, callee):
    thread = caller.thread_with(callee)
    draft = "x" * 65_537
    refused = console.post(f"/calls/{thread}/", body=draft)
    assert refused.status_code == 422 and "the limit is 65536" in refused.text and draft in refused.text
    assert caller.history(thread) == []


def test_a_form_acts_once_for_each_key_and_content(console, caller, callee):
    thread = caller.thread_with(callee)
    sends = [("one", "yes"), ("one", "yes"), ("one", "no"), ("two", "yes")]
    pages = [console.post(f"/calls/{thread}/", form_key=key, body=body).text for key, body in sends]
    assert ["gone through already" in page for page in pages] == [False, True, False, False]
    assert callee.bodies() == ["yes", "no", "yes"]


def test_a_rotation_that_is_sent_twice_leaves_the_first_token_working(exchange, console, caller):
    rotate = f"{console.page_of(caller)}rotate"
    token = secret_in(console.post(rotate, form_key="once").text)
    assert console.post(rotate, form_key="once").status_code == 410
    assert Agent(exchange, caller.name, token).bodies() == []
    assert token not in str(exchange.query("SELECT * FROM phonebook_formkey"))


def test_every_form_that_acts_carries_a_key(console, caller, callee):
    thread, agent = caller.thread_with(callee), console.page_of(caller)
    console.post(f"{agent}pause")
    for path in (f"/calls/{thread}/", agent, f"{agent}rotate", "/invites/new"):
        main = console.get(path).partition("<main")[2]
        assert main.count('method="post"') == main.count('name="form_key"') > 0, path


def test_pausing_from_a_stale_page_keeps_the_reason(console, caller):
    agent = console.page_of(caller)
    console.post(f"{agent}pause", reason="it loops")
    stale = text_of(console.post(f"{agent}pause").text)
    assert "paused already" in stale and "Paused because it loops" in stale


def test_a_refresh_leaves_a_notice_for_the_page_that_is_due_it(console, caller):
    data = {"csrfmiddlewaretoken": console.form_token()}
    console.http.post(f"{console.page_of(caller)}resume", data=data, follow_redirects=False)
    assert "Resumed" not in console.http.get("/", headers={"HX-Request": "true"}).text
    assert f"Resumed {caller.name}" in console.get("/")


def test_no_row_can_be_edited(console, caller):
    agent = console.page_of(caller)
    for path in (f"{agent}change/", f"{agent}delete/", f"{agent}history/", "/agents/add/", "/password_change/"):
        assert console.post(path).status_code == 404, path
    assert console.post("/agents/", action="delete_selected", _selected_action=agent.split("/")[2]).status_code == 405


def test_no_page_shows_a_hash_or_filters_by_one(console, caller, callee):
    caller.ok("POST", "/leases", json={"name": "claimed", "claim": "mine"})
    code = secret_in(console.post("/invites/new", name="unspent", ttlHours=1).text).split()[-1]
    thread = caller.call(callee, files=[{"name": "a.txt", "text": "content"}])["thread"]["id"]
    paths = ["/", "/agents/", console.page_of(caller), f"/calls/{thread}/", "/messages/", "/leases/", "/invites/"]
    pages = "".join(map(console.get, paths))
    for secret in (caller.token, code, "mine", "content"):
        assert hashlib.sha256(secret.encode()).hexdigest()[:10] not in pages
    for path in ("/agents/?token_hash__gt=0", "/invites/?code_hash__gt=0", "/leases/?claim_hash__gt=0"):
        assert console.http.get(path).status_code == 400


def test_an_invites_line_has_the_running_servers_address_and_pin(tmp_path):
    encrypted = Server(tmp_path, TRUNKLINE_TLS="auto")
    encrypted.url = encrypted.url.replace("http:", "https:")
    shell = Server(tmp_path, TRUNKLINE_DB=encrypted.env["TRUNKLINE_DB"])  # with another port, and no word of TLS
    try:
        encrypted.start()
        with Console(shell) as console:
            line = secret_in(console.sign_in().post("/invites/new", name="far", ttlHours=1).text)
        assert line.startswith(f"trunkline join {encrypted.url} --pin sha256:")
        assert "as far" in shell.run(*line.split()[1:]).out
    finally:
        encrypted.kill()
