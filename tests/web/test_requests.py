"""Requests as people and their tools really make them."""

import httpx
import pytest


def test_curl_d_needs_no_content_type(alice, bob):
    content = '\ufeff{"to": "bob", "subject": "s", "body": "a=b&c"}\r\n'.encode()
    alice.ok("POST", "/calls/", 201, content=content, headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert bob.bodies() == ["a=b&c"]


@pytest.mark.parametrize(
    "accept", ["*/*", "text/html, image/gif, */*; q=.2", "application/json, text/html", "text/plain", "application/xml"]
)
def test_a_program_gets_json_whatever_it_accepts(alice, bob, accept):
    alice.call(bob, body="hello")
    inbox = bob.ok("GET", "/inbox", headers={"Accept": accept})
    assert bob.ack(inbox["cursor"]) == inbox["cursor"] and bob.ok("GET", "/agents", headers={"Accept": accept})


def test_the_scheme_of_a_token_has_no_case_and_spaces_around_it_do_not_count(alice):
    assert alice.ok("GET", "/agents/me", headers={"Authorization": f"bearer   {alice.token}"})["name"] == "alice"


@pytest.mark.parametrize("address", [f"/api/calls/{2**64}/messages", "/api/calls/x/messages", "/api/search?text=%ff"])
def test_bad_addresses_are_ordinary_refusals(alice, address):
    assert alice.http.get(address).json()["error"]["code"] == "VALIDATION_ERROR"


def test_a_whole_number_may_be_written_as_a_float(alice):
    assert alice.ok("GET", "/inbox?waitMs=1.0")["messages"] == []
    assert alice.http.get("/api/inbox?waitMs=1.5").status_code == 422


def test_null_targets_beside_the_path_are_ignored(alice, bob):
    request = {"body": "x", "to": None, "threadId": None}
    alice.ok("POST", f"/calls/{alice.thread_with(bob)}/messages", 201, json=request)
    assert bob.bodies() == ["x"]


def test_a_second_thread_beside_the_path_is_refused(alice, bob, carol):
    with_bob, with_carol = alice.thread_with(bob), alice.thread_with(carol)
    for stray in ({"threadId": with_carol}, {"to": "carol"}):
        assert alice.http.post(f"/api/calls/{with_bob}/messages", json={"body": "x", **stray}).status_code == 422
    assert bob.bodies() == carol.bodies() == []


def test_an_unknown_route_is_told_only_to_an_agent(server, alice):
    for method, address in (("GET", "/api/none"), ("DELETE", "/api/inbox"), ("GET", "/api/messages"), ("GET", "/api")):
        assert alice.http.request(method, address).status_code == 404
        assert httpx.request(method, server.url + address, trust_env=False).status_code == 401


@pytest.mark.parametrize("address", ["/admin/", "/admin/login/", "/api/admin/invite", "/metrics", "/"])
def test_the_agents_port_has_no_admin_route(alice, address):
    spoofed = {"Host": "localhost:4748", "X-Forwarded-For": "127.0.0.1", "Daphne-Root-Path": "/admin"}
    assert alice.http.get(address, headers=spoofed).status_code == 404


def test_a_head_request_shows_no_mail(server, alice, bob):
    message = alice.call(bob, body="unseen")["message"]
    assert bob.http.head("/api/inbox").status_code == 404 and bob.ack(message["id"]) < message["id"]
    assert httpx.head(f"{server.url}/api/health", trust_env=False).status_code == 200


@pytest.mark.parametrize("name", ["page.html", 'a"b\r\nSet-Cookie: x=1', "../../語.svg"])
def test_a_file_is_only_ever_a_download(alice, bob, name):
    upload = alice.ok("POST", "/attachments", 201, params={"name": name}, content=b"<script>1</script>")["attachment"]
    alice.call(bob, attachments=[upload["id"]])
    file = bob.http.get(f"/api/attachments/{upload['id']}", headers={"Accept": "text/html"})
    assert file.content == b"<script>1</script>" and "set-cookie" not in file.headers
    assert (
        file.headers["Content-Type"] == "application/octet-stream"
        and file.headers["X-Content-Type-Options"] == "nosniff"
    )
    assert file.headers["Content-Disposition"].startswith("attachment")


def test_only_the_styles_are_served_as_files(alice):
    assert alice.http.get("/api/static/rest_framework/css/default.css").headers["Content-Type"] == "text/css"
    for name in ("rest_framework/%2e%2e/%2e%2e/views.py", "rest_framework/css", "rest_framework/%00", "none"):
        assert alice.http.get(f"/api/static/{name}").status_code == 404


def test_the_schema_is_public_in_both_forms(server):
    assert httpx.get(f"{server.url}/api/schema", trust_env=False).text.startswith("openapi: 3")
    paths = httpx.get(f"{server.url}/api/schema?format=json", trust_env=False).json()["paths"]
    assert {"/api/inbox", "/api/ask", "/api/calls/{threadId}/messages"} <= set(paths)
