"""Who gets in, and what the console's process promises."""

import sqlite3
import sys
import time
from contextlib import closing

import pytest

from tests.console.support import Console, console_events, text_of
from tests.rig import Server
from trunkline_admin.console.sign_in import LINK_MINUTES, Sessions, new_link_key

SECTIONS = ["/", "/agents/", "/calls/", "/messages/", "/leases/", "/machines/", "/invites/"]


@pytest.fixture
def unserved(tmp_path):
    """A folder and settings, with no server running."""
    return Server(tmp_path, TRUNKLINE_DB=str(tmp_path / "trunkline.db"))


def test_the_link_opens_one_session_which_signing_out_ends(exchange, console):
    with Console(exchange) as fresh, fresh.stranger() as late:
        assert late.get(f"{fresh.link}x").status_code == 403
        assert late.head(fresh.link).status_code == 405  # a link checker does not spend it
        front = fresh.http.get(fresh.link)
        assert (front.status_code, front.url.path) == (200, "/") and "The last day" in front.text
        assert "HttpOnly" in front.history[0].headers["set-cookie"]
        second = late.get(fresh.link)
        assert second.status_code == 403 and "run trunkline admin console again" in text_of(second.text)
        assert fresh.http.get(fresh.link).url.path == "/"  # whoever is signed in may click it again

        with fresh.stranger(cookies=dict(console.http.cookies)) as from_another_console:
            assert from_another_console.get("/").status_code == 403
        with fresh.stranger(cookies=dict(fresh.http.cookies)) as copy:
            assert copy.get("/").status_code == 200
            assert "You have signed out" in fresh.post("/sign-out").text
            assert copy.get("/").status_code == 403
        assert fresh.link.partition("key=")[2] not in fresh.log.read_text()


@pytest.mark.parametrize(("late_seconds", "admitted"), [(0, True), (1, False)])
def test_the_link_expires(monkeypatch, late_seconds, admitted):
    sessions = Sessions()
    monkeypatch.setattr(time, "time", lambda: 0)
    key = new_link_key(sessions.link_secret)
    monkeypatch.setattr(time, "time", lambda: LINK_MINUTES * 60 + late_seconds)
    assert sessions.admits(sessions.enter(key)) is admitted


def test_the_command_beside_a_running_console_prints_a_new_link(exchange, console):
    done = exchange.run("admin", "console", "--port", console.port)
    assert done.returncode == 0 and "already" in done.err
    with console.stranger() as second, console.stranger() as third:
        assert second.get(done.out.strip()).url.path == "/"
        assert third.get(done.out.strip()).status_code == 403
    assert "The last day" in console.get("/")
    secrets = [file for file in exchange.folder.rglob("consoles/*") if not file.suffix]
    assert sys.platform == "win32" or {file.stat().st_mode & 0o777 for file in secrets} == {0o600}


def test_a_console_that_was_killed_does_not_pass_for_running(unserved):
    with Console(unserved) as first:
        port = first.port
    with Console(unserved, port=port) as second:
        assert second.http.get(first.link).status_code == 403
        assert "The last day" in second.sign_in().get("/")


def test_without_a_session_every_page_is_closed_even_to_an_agent(console, caller, callee):
    opened = caller.call(callee, "private", body="private", files=[{"name": "private", "text": "private"}])
    call, file = f"/calls/{opened['thread']['id']}/", f"/files/{opened['message']['attachments'][0]['id']}"
    agent = console.page_of(caller)
    with console.stranger(headers={"Authorization": f"Bearer {caller.token}"}) as stranger:
        for path in [
            *SECTIONS,
            call,
            file,
            agent,
            f"{agent}revoke",
            "/invites/new",
            "/calls/new",
            "/needs-you/1/reply",
        ]:
            for method in ("GET", "POST"):
                response = stranger.request(method, path)
                assert response.status_code == 403 and "private" not in response.text, path
    assert caller.ok("GET", "/agents/me")["name"] == caller.name


def test_each_port_serves_only_its_own_routes(console, caller):
    for path in [*SECTIONS, "/admin/", "/sign-in", "/static/console/frame.css"]:
        assert caller.http.get(path, headers={"Host": f"localhost:{console.port}"}).status_code == 404, path
    assert console.http.get("/api/health").status_code == 404


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:9000", 200), ("127.0.0.1:9000", 200), ("[::1]:9000", 200), ("phone.example", 400), ("a b", 400)],
)
def test_only_local_host_names_are_served_on_any_port(console, host, status):
    response = console.http.get("/", headers={"Host": host, "X-Forwarded-Host": "localhost"})
    assert response.status_code == status
    assert ("SSH tunnel" in response.text) == (status == 400)


def test_a_form_needs_its_token_and_our_origin(exchange, console, caller):
    pause, before = f"{console.page_of(caller)}pause", console_events(exchange)
    assert console.http.post(pause).status_code == 403
    assert "Nothing was changed" in console.post(pause, headers={"Origin": "http://127.0.0.1:9000"}).text
    assert console.http.get(pause).status_code == 200  # it only asks
    assert console_events(exchange) == before
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    data = {"csrfmiddlewaretoken": console.form_token()}
    assert console.http.post(pause, data=data, headers=tunnel, follow_redirects=False).status_code == 302
    assert console_events(exchange) == [*before, ("pause", "ok")]


def test_pages_load_nothing_foreign_and_are_not_cached(console):
    headers = console.http.get("/").headers
    sources = {source for rule in headers["content-security-policy"].split(";") for source in rule.split()[1:]}
    assert sources == {"'self'", "'none'"} and "no-store" in headers["cache-control"]


def test_a_new_database_gets_no_table_for_the_console_and_every_page_says_what_to_do(unserved):
    with Console(unserved) as console:
        pages = [text_of(console.sign_in().get(path)) for path in SECTIONS]
    advice = [
        "trunkline serve",
        "Invite an agent",
        "trunkline ask",
        "trunkline ask",
        "lease take",
        "No machine",
        "No invites yet",
    ]
    assert [words for words, page in zip(advice, pages, strict=True) if words not in page] == []
    with closing(sqlite3.connect(unserved.env["TRUNKLINE_DB"])) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    ours = ("calls_", "phonebook_", "trunkline_admin_", "sqlite_")
    assert {name for name in tables if not name.startswith(ours)} == {"django_migrations"}


def test_a_failing_database_gives_a_page_and_the_console_goes_on(unserved):
    with Console(unserved) as console, closing(sqlite3.connect(unserved.env["TRUNKLINE_DB"])) as database:
        console.sign_in()
        database.execute("ALTER TABLE phonebook_lease RENAME TO mislaid")
        failed = console.http.get("/leases/")
        assert failed.status_code == 503 and "trunkline admin check" in failed.text
        database.execute("ALTER TABLE mislaid RENAME TO phonebook_lease")
        assert "No lease is held" in console.get("/leases/")
        assert "Traceback" not in console.log.read_text()


def test_the_port_of_another_databases_console_gives_one_line(unserved, console):
    done = unserved.run("admin", "console", "--port", console.port)
    assert (done.returncode, done.out, len(done.err.splitlines())) == (1, "", 1)
    assert f"port {console.port} is in use" in done.err


def test_as_in_a_container_it_binds_every_address_and_still_checks_the_host(unserved):
    with Console(unserved, "--bind", "0.0.0.0") as console:
        assert console.url.startswith("http://127.0.0.1:")
        assert console.sign_in().http.get("/", headers={"Host": "phone.example"}).status_code == 400
        if sys.platform != "win32":  # where terminate() cannot be caught
            console.process.terminate()
            assert console.process.wait(30) == 0
