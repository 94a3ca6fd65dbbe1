"""Real successful replies match the OpenAPI document, and between them they have all of its fields and no other."""

import json

import schemathesis

from calls import loops
from tests.rig import Agent

ONLY_OVER_MCP = {
    *((shape, "leftInInbox") for shape in ("Asked", "AskedMany", "Waited")),
    *((shape, "ackedThroughMessageId") for shape in ("Inbox", "Snapshot")),
    ("Snapshot", "moreThreads"),
}


def tour(alice, bob):
    """Each route, and its fullest replies. Gives (route, response)."""

    def step(route, agent=alice, thread=1, message=1, **request):
        method, path = route.split()
        url = f"/api{path}".format(threadId=thread, messageId=message, attachmentId=1)
        response = agent.http.request(method, url, **request)
        assert response.is_success, response.text
        steps.append(((f"/api{path}", method), response))
        return response

    steps = []
    step("GET /health")
    step("POST /register", json={"name": "dan", "inviteCode": alice.server.secret("invite")})
    step("GET /agents/me")
    step("PATCH /agents/me", json={"status": "testing"})
    step("GET /agents")
    step("POST /leases", json={"name": "a", "note": "mine"})
    step("POST /leases", json={"name": "b"})
    step("GET /leases")
    step("POST /calls", json={"to": "bob", "subject": "silent"})
    step(
        "POST /calls", bob, json={"to": "alice", "also": ["carol"], "subject": "group", "body": "all", "choices": ["a"]}
    )
    step("GET /inbox/summary")
    upload = step("POST /attachments", params={"name": "stdin"}, content=b"\xff").json()["attachment"]["id"]
    step("POST /messages", json={"threadId": 1, "bodyFile": upload, "pageChars": 1000})
    question = {"json": {"threadId": 1, "body": "ready?", "waitMs": 0}, "headers": {"Idempotency-Key": "k"}}
    asked = step("POST /ask", **question).json()["message"]["id"]
    step("GET /inbox", bob)
    step("POST /calls/{threadId}/messages", bob, json={"body": "yes", "ackThrough": asked})
    step("POST /ask", **question)
    step("POST /calls/{threadId}/hangup", bob, json={"note": "bye"})
    step("GET /inbox", params={"pageChars": 1, "brief": True})
    step("GET /snapshot", params={"pageChars": 1})
    step("PUT /cursor", json={"messageIds": [1]})
    step("GET /calls", params={"status": "all", "limit": 10})
    step("GET /calls/{threadId}/messages", params={"pageChars": 24_000})
    step("GET /messages/{messageId}", params={"attachment": 1, "pageChars": 2})
    step("GET /search", params={"text": "e"})
    step("GET /attachments/{attachmentId}")
    step("POST /leases/release", json={"name": "a"})
    seats(step, alice)
    questions(step, alice, bob)
    step("POST /calls/{threadId}/members", thread=2, json={"names": ["dan"]})
    step("POST /calls/{threadId}/leave", thread=2, json={})
    warnings(step, alice, bob)
    alice.server.admin("pause", "alice", "--reason", "a rest")
    step("PATCH /agents/me", json={"roles": ["lead"]})
    return steps


def seats(step, alice):
    invite = json.loads(alice.server.admin("invite", "--machine", "laptop", "--json").out)["code"]
    key = step("POST /machines", json={"inviteCode": invite}).json()["key"]
    seated = step("POST /seats", json={"key": key, "harness": "claude", "folder": "/shop", "session": "1"}).json()
    session = Agent(alice.server, seated["name"], seated["token"])
    step("POST /seats/renew", session, json={"presence": "idle", "wakeable": True})
    step("GET /agents")
    step("POST /seats/leave", session, json={})
    step("POST /calls", json={"to": session.name, "subject": "to one who is away", "body": "hello"})


def questions(step, alice, bob):
    def batch(agent, to, count):
        fields = {"questions": [{"to": to, "body": "ready?"}] * count, "subject": "job", "waitMs": 0}
        return [question["id"] for question in step("POST /ask", agent, json=fields).json()["questions"]]

    batch(bob, "alice", 31)
    answered, reported, declined, *_ = batch(alice, "bob", 35)
    for question, stance in ((answered, {}), (reported, {"progress": True}), (declined, {"decline": True})):
        step("POST /messages", bob, json={"replyTo": question, "body": "so", **stance})
    step("POST /wait", json={"waitMs": 0})
    step("GET /pending", params={"limit": 1})
    step("GET /snapshot")
    question = {"json": {"threadId": 1, "body": "still?", "waitMs": 0}, "headers": {"Idempotency-Key": "cancelled"}}
    step("POST /questions/{messageId}/cancel", message=step("POST /ask", **question).json()["message"]["id"], json={})
    step("POST /ask", **question)


def warnings(step, alice, bob):
    for _ in range(loops.HOPS):
        bob.send(1, "ping")
        alice.ok("GET", "/inbox")
        step("POST /messages", json={"threadId": 1, "body": "pong"})
    step("POST /calls", json={"to": "bob", "subject": "again", "body": "pong"})
    step("POST /ask", json={"threadId": 1, "body": "pong?", "waitMs": 0})
    step("POST /ask", json={"questions": [{"to": "bob", "subject": "again", "body": "pong?"}], "waitMs": 0})


def fields_in(value, shape, shapes):
    """Every (shape, field) that `value` holds."""
    shape = shape.get("allOf", [shape])[0]
    if isinstance(value, list):
        return {field for item in value for field in fields_in(item, shape["items"], shapes)}
    if value is None or "$ref" not in shape:
        return set()
    name = shape["$ref"].rpartition("/")[2]
    if options := shapes[name].get("oneOf"):
        (only,) = [it for it in options if value.keys() >= set(shapes[it["$ref"].rpartition("/")[2]]["required"])]
        return fields_in(value, only, shapes)
    inner = (fields_in(value[field], shapes[name]["properties"].get(field, {}), shapes) for field in value)
    return {(name, field) for field in value}.union(*inner)


def test_every_route_replies_as_the_schema_says(town):
    document = town[0].ok("GET", "/schema?format=json")
    schema, shapes = schemathesis.openapi.from_dict(document), document["components"]["schemas"]
    steps, seen = tour(*town), set()
    assert {route for route, _ in steps} == {
        (path, m.upper()) for path, item in document["paths"].items() for m in item
    }
    for (path, method), response in steps:
        schema[path][method].validate_response(response)
        content = document["paths"][path][method.lower()]["responses"][str(response.status_code)]["content"]
        ((media_type, described),) = content.items()
        assert response.headers["content-type"].startswith(media_type)
        if media_type == "application/json":
            seen |= fields_in(response.json(), described["schema"], shapes)
    described = {(name, field) for name, _ in seen for field in shapes[name]["properties"]}
    assert seen == described - ONLY_OVER_MCP
