import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

SECRET = "s3cret-path"


class Receiver(ThreadingHTTPServer):
    """An endpoint for Apprise's json://, on loopback. It answers with `status`, once `answering` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/{SECRET}?rto=30"
        self.told, self.tries, self.status, self.answering = [], 0, 200, threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"]
        self.server.tries += 1
        self.server.answering.wait(30)
        if self.server.status == 200:
            self.server.told.append(text)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receivers(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    made = [Receiver(), Receiver()]
    yield made
    for receiver in made:
        receiver.answering.set()
        receiver.shutdown()
        receiver.server_close()


@pytest.fixture
def receiver(receivers):
    return receivers[0]
