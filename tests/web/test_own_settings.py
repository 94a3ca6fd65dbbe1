"""A Django developer's own settings, views and runserver, on real servers."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.rig import Server, eventually

ROOT = Path(__file__).parents[2]
OWN_CODE = """
from django.http import HttpResponse
from django.urls import path

from phonebook.models import Agent
from trunkline_site.urls import handler404, urlpatterns

urlpatterns = [path("count", lambda request: HttpResponse(Agent.objects.count())), *urlpatterns]

def stamp(get_response):
    def middleware(request):
        response = get_response(request)
        response["X-Stamp"] = "mine"
        return response
    return middleware
"""
OWN_PERMISSION = """
class NotGuests:
    def has_permission(self, request, view):
        return request.path in ("/api/health", "/api/register") or request.user.name != "guest"
"""


@pytest.fixture
def start(tmp_path):
    servers = []

    def start(settings):
        (tmp_path / "own_code.py").write_text(OWN_CODE)
        (tmp_path / "own_permission.py").write_text(OWN_PERMISSION)
        (tmp_path / "own_settings.py").write_text(settings)
        servers.append(Server(tmp_path, DJANGO_SETTINGS_MODULE="own_settings", PYTHONPATH=str(tmp_path)))
        return servers[-1].start()

    yield start
    for server in servers:
        server.kill()


def greeting(server):
    return (server.folder / "server.log").read_text()


def test_an_own_view_is_served_beside_the_fast_path(start):
    server = start('from trunkline_site.settings import *\nROOT_URLCONF = "own_code"')
    server.agent("ann")
    assert httpx.get(f"{server.url}/count", trust_env=False).text == "1"
    assert "The fast path is on" in greeting(server)


def test_own_middleware_hosts_and_permissions_apply_to_every_route(start, pool):
    server = start(
        "from trunkline_site.settings import *\n"
        'MIDDLEWARE += ["own_code.stamp"]\n'
        'ALLOWED_HOSTS = ["127.0.0.1"]\n'
        'REST_FRAMEWORK["DEFAULT_PERMISSION_CLASSES"] = ["own_permission.NotGuests"]\n'
    )
    assert all(word in greeting(server) for word in ("is off", "MIDDLEWARE", "ALLOWED_HOSTS", "PERMISSION"))
    ann, ben, guest = map(server.agent, ("ann", "ben", "guest"))
    tool = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "inbox"}}
    for method, path, body in [("GET", "/api/agents", None), ("GET", "/api/inbox", None), ("POST", "/mcp", tool)]:
        reply = ann.http.request(method, path, json=body)
        assert (reply.status_code, reply.headers["X-Stamp"]) == (200, "mine")
        assert guest.http.request(method, path, json=body).json()["error"]["code"] == "FORBIDDEN"
        foreign = ann.http.request(method, path, json=body, headers={"Host": "other.example"})
        assert foreign.json()["error"]["code"] == "BAD_HOST"
    parked = pool.submit(ben.inbox, 20_000)
    assert eventually(lambda: ann.sees_listening(ben), 20)
    ann.call(ben, body="rung through Django")
    assert [message["body"] for message in parked.result(10)["messages"]] == ["rung through Django"]


def test_another_projects_settings_are_never_run(start, tmp_path):
    server = start(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert "set aside" in greeting(server) and server.added("ann").inbox()["messages"] == []
    assert not (tmp_path / "ran").exists()


def test_runserver_serves_the_api_and_mcp(tmp_path, pool):
    server = Server(tmp_path)
    command = [sys.executable, ROOT / "manage.py", "runserver", "--noreload"]
    server.process = subprocess.Popen(command, env=server.env, cwd=tmp_path, stdout=subprocess.DEVNULL)
    try:
        assert eventually(server.healthy, 60)
        ann, ben = server.agent("ann"), server.agent("ben")
        parked = pool.submit(ben.tool, "listen")
        assert eventually(lambda: ann.sees_listening(ben), 20)
        ann.call(ben, body="hello")
        assert [message["body"] for message in parked.result(10)["messages"]] == ["hello"]
        assert "/api/inbox" in json.loads(ann.http.get("/api/schema?format=json").text)["paths"]
    finally:
        server.kill()
