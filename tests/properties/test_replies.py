"""Real successful replies match the OpenAPI document, and between them they have all of its fields and no other."""

import schemathesis


def tour(alice, bob):
    """Each route, and its fullest replies. Gives (route, response)."""

    def step(route, agent=alice, **request):
        method, path = route.split()
        response = agent.http.request(method, f"/api{path}".format(threadId=1, messageId=1, attachmentId=1), **request)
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
    return steps


def fields_in(value, shape, shapes):
    """Every (shape, field) that `value` holds."""
    shape = shape.get("allOf", [shape])[0]
    if isinstance(value, list):
        return {field for item in value for field in fields_in(item, shape["items"], shapes)}
    if value is None or "$ref" not in shape:
        return set()
    name = shape["$ref"].rpartition("/")[2]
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
    assert seen == {(name, field) for name, _ in seen for field in shapes[name]["properties"]}
