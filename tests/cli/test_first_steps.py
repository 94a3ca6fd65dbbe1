"""A newcomer's verbs, one after the other, against the real services."""

import json

from tests.cli.support import out


def test_register_gives_a_token_that_works(office):
    invite = office.invite()["code"]
    registered = office.cli("register", "--url", office.url, "--invite", invite, "--name", "dan", "--json")
    token = json.loads(*out(registered))["token"]
    assert "dan" in office.cli("whoami", TRUNKLINE_URL=office.url, TRUNKLINE_TOKEN=token).out


def test_after_join_and_setup_the_doctor_is_content_and_the_hook_and_the_relay_speak_for_the_agent(office, ann, ben):
    project = office.folder / "project"
    project.mkdir()

    def run(*args, **options):
        return "\n".join(out(office.cli(*args, cwd=project, **options)))

    run("join", office.url, "--token", "-", stdin=ben.token)
    run("setup", "claude")
    assert "ben" in run("whoami")
    turn_end = json.dumps({"hook_event_name": "Stop", "session_id": "one"})
    assert run("hook", "claude", stdin=turn_end) == ""
    ann.call(to="ben", subject="s", body="hello")
    assert "from ann" in json.loads(run("hook", "claude", stdin=turn_end))["reason"]
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "inbox", "arguments": {}}}
    (content,) = json.loads(run("mcp", stdin=json.dumps(request) + "\n"))["result"]["content"]
    assert [message["body"] for message in json.loads(content["text"])["messages"]] == ["hello"]
    assert "ben" in run("doctor")
