"""A stand-in for `trunkline serve` that keeps mail in memory, and has the one fault that its first argument names."""

import itertools
import json
import os
import queue
import sys
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from benchmarks.dataset import CAST, token_of

FAULT = sys.argv[1]
NAMES = {f"Bearer {token_of(name)}": name for name in CAST}
ids, callees, stored, for_bob = itertools.count(2), {1: "bob"}, defaultdict(list), queue.Queue()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/api/health":
            self.reply({"ok": True})
        elif url.path == "/api/inbox":
            self.reply({"messages": [] if FAULT == "empty-poll" else [self.ring()]})
        else:
            after = int(parse_qs(url.query)["afterId"][0])
            self.reply({"messages": [m for m in stored[int(url.path.split("/")[3])] if m["id"] > after]})

    def do_POST(self):
        asked, sender = self.payload(), NAMES[self.headers["Authorization"]]
        if self.path == "/mcp":
            self.reply({"result": {"isError": True}})
        elif self.path == "/api/calls":
            callees[thread := next(ids)] = asked["to"]
            self.reply({"thread": {"id": thread, "participants": [sender, asked["to"]]}}, 201)
        else:
            self.store({**asked, "id": next(ids), "sender": sender, "recipient": callees[asked["threadId"]]})

    def do_PUT(self):
        through = self.payload()["throughMessageId"]
        self.reply({"ackedThroughMessageId": 0 if FAULT == "no-ack" else through})

    def store(self, message):
        if FAULT == "crash":
            os._exit(1)
        message |= {"cut-body": {"body": message["body"][:-1]}, "same-id": {"id": 7}}.get(FAULT, {})
        stored[message["threadId"]] += [message] * {"lost": 0, "twice": 2}.get(FAULT, 1)
        for_bob.put(message)
        self.reply({"message": message}, 429 if FAULT == "refusal" else 201)

    def ring(self):
        return for_bob.get() | ({"sender": "carol"} if FAULT == "forged" else {})

    def payload(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def reply(self, content, status=200):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body))


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 64
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["TRUNKLINE_PORT"])), Handler).serve_forever()
