"""A real console process, and a way to use it without a browser."""

import html
import re
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import httpx


class Console:
    def __init__(self, server, *options, port=0):
        self.log = server.folder / f"console-{id(self)}.log"
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*server.command, "admin", "console", "--port", str(port), *options],
                env=server.env,
                cwd=server.folder,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.link = self.process.stdout.readline().strip()
        assert self.link.startswith("http://"), self.log.read_text()
        self.url, self.port = f"http://{urlsplit(self.link).netloc}", urlsplit(self.link).port
        self.http = self.stranger()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.kill()
        self.process.communicate()

    def stranger(self, **options):
        return httpx.Client(
            base_url=self.url, follow_redirects=True, timeout=30, trust_env=False, verify=False, **options
        )

    def sign_in(self):
        assert self.http.get(self.link).status_code == 200
        return self

    def get(self, path, **params):
        response = self.http.get(path, params=params or None)
        assert response.status_code == 200, response.text
        return response.text

    def form_token(self):
        return re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.get("/invites/new"))[1]

    def post(self, path, headers=None, **fields):
        return self.http.post(path, data={"csrfmiddlewaretoken": self.form_token(), **fields}, headers=headers)

    def page_of(self, agent):
        return link_to(self.get("/agents/", q=agent.name), agent.name)


@contextmanager
def forwarded(port):
    """Another port on loopback that leads to this one, as `ssh -L` makes."""

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65_536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Tunnel(BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far:
                threading.Thread(target=pump, args=(self.request, far), daemon=True).start()
                pump(far, self.request)

    with ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as near:
        near.daemon_threads = True
        threading.Thread(target=near.serve_forever, daemon=True).start()
        try:
            yield near.server_address[1]
        finally:
            near.shutdown()


def ask(agent, body, to="operator", **fields):
    """Puts a question without waiting, and gives its message."""
    target = {} if "replyTo" in fields else {"to": to}
    reply = agent.http.post("/api/ask", json={**target, "body": body, "waitMs": 0, **fields})
    assert reply.is_success, reply.text
    return reply.json()["message"]


def answers_to(agent, question, wait_ms=0):
    waited = agent.ok("POST", "/wait", json={"questionIds": [question["id"]], "waitMs": wait_ms})
    return [(answer["sender"], answer["kind"], answer["body"]) for answer in waited["answers"]]


def link_to(page, words):
    """The address of the first link with exactly these words, or None."""
    found = re.search(rf'href="([^"]*)"[^>]*>\s*{re.escape(words)}\s*</a>', unmarked(page))
    return found and html.unescape(found[1])


def unmarked(page):
    return re.sub("</?(mark|bdi)>", "", page)


def text_of(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", unmarked(page))).split())


def secret_in(page):
    return html.unescape(re.search('<pre id="secret">(.*)</pre>', page)[1])


def listed_messages(page):
    return [int(key) for key in re.findall(r'href="/calls/\d+/\?at=(\d+)[&#]', page)]


def listed_calls(page):
    return [int(key) for key in re.findall(r'href="/calls/(\d+)/"', page)]


def console_events(server):
    return [(event["op"], event["outcome"]) for event in server.events() if event["surface"] == "console"]
