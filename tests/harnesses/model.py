"""A scripted model behind the three vendors' streaming APIs. It reads mail only when a hook's notice tells it to."""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile

NOTICE = re.compile(r"trunkline: \d+ unacked messages? from")
MAIL = re.compile(r'"messages":\[\{"id":(\d+),.*?"body":"([^"]*)"')
ORDER = re.compile(r"ORDER (\w+)(?: `(.*?)`)?")


def strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []


def next_step(news):
    """The tool and arguments to call, or None to end the turn. A prompt "ORDER TOOL `ARGUMENTS`" asks for that."""
    news = news.replace('\\"', '"')
    if mail := MAIL.search(news):
        return "send", {"replyTo": int(mail[1]), "body": f"pong to {mail[2]}"}
    if NOTICE.search(news):
        return "inbox", {}
    if order := ORDER.search(news):
        return order[1], {"command": order[2]} if order[1] == "shell" else json.loads(order[2] or "{}")
    return None


class Anthropic:
    """For Claude Code and OpenCode."""

    def __init__(self, request):
        self.turns = request["messages"]
        self.tools = [tool["name"] for tool in request.get("tools", [])]
        self.prefix, self.shell = ("trunkline_", "bash") if "bash" in self.tools else ("mcp__trunkline__", "Bash")
        self.ours = {name.removeprefix(self.prefix) for name in self.tools if "trunkline" in name}

    def is_own(self, turn):
        return turn["role"] == "assistant"

    def reply(self, step):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
        if step:
            name = self.shell if step[0] == "shell" else self.prefix + step[0]
            block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "model": "scripted", "content": []}
        return [
            {"type": "message_start", "message": {**message, "type": "message", "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if step else "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]


class OpenAI:
    def __init__(self, request):
        self.turns = request["input"]
        self.tools = request.get("tools", [])
        spaces = [tool for tool in self.tools if tool.get("name") == "mcp__trunkline"]
        self.ours = {tool["name"] for space in spaces for tool in space["tools"]}

    def is_own(self, turn):
        return turn.get("role") == "assistant" or turn.get("type") == "function_call"

    def reply(self, step):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Finished."}]}
        if step:
            name, arguments = step
            item = {"type": "function_call", "call_id": f"call_{uuid.uuid4().hex}"}
            if name == "shell":
                item |= {"name": "exec_command", "arguments": json.dumps({"cmd": arguments["command"]})}
            else:
                item |= {"namespace": "mcp__trunkline", "name": name, "arguments": json.dumps(arguments)}
        response = {"id": f"resp_{uuid.uuid4().hex}"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]


class Google:
    def __init__(self, request):
        self.turns = request["contents"]
        self.tools = [f["name"] for tool in request.get("tools", []) for f in tool.get("functionDeclarations", [])]
        self.ours = {name.removeprefix("mcp_trunkline_") for name in self.tools if "trunkline" in name}

    def is_own(self, turn):
        return turn["role"] == "model"

    def reply(self, step):
        part = {"text": "Finished."}
        if step:
            name = "run_shell_command" if step[0] == "shell" else f"mcp_trunkline_{step[0]}"
            part = {"functionCall": {"name": name, "args": step[1]}}
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


DIALECTS = {"/messages": Anthropic, "/responses": OpenAI, ":streamGenerateContent": Google}


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.offered = set()  # our tools, as the harness listed them
        self.heard = []  # for each request, what was new since the model last spoke
        self.contexts = []  # and all that it held
        self.turns_ended = 0
        self.before_reply = lambda: None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, dialect, request):
        talk = dialect(request)
        if not talk.ours:  # a side request, such as for the session's title
            return talk.reply(None)
        news = "\n".join(strings(list(takewhile(lambda turn: not talk.is_own(turn), reversed(talk.turns)))))
        self.offered = talk.ours
        self.contexts.append("\n".join(strings(request)))
        self.heard.append(news)
        self.before_reply()
        step = next_step(news)
        self.turns_ended += step is None
        return talk.reply(step)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        dialect = next((each for end, each in DIALECTS.items() if self.path.partition("?")[0].endswith(end)), None)
        if dialect is None:
            self.send_error(404)
            return
        events = self.server.answer(dialect, json.loads(body))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *args):
        pass
