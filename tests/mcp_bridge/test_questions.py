"""Questions as a model meets them, through the tools."""

import json

import pytest
from rest_framework.test import APIClient


def tool(member, name, **arguments):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    client = APIClient(headers={"Authorization": f"Bearer {member.token}"})
    return json.loads(client.post("/mcp", request, format="json").json()["result"]["content"][0]["text"])


def test_four_jobs_go_out_and_come_back_in_one_call(office, ann, ben, cat):
    for worker in (ben, cat):
        tool(worker, "checkin", roles=["worker"])

    def work():
        for worker in (ben, cat):
            for job in worker.mail():
                worker.send(replyTo=job["id"], body=f"{job['body']} done")

    office.meanwhile(work)
    jobs = ["lint", "test", "build", "docs"]
    result = tool(ann, "ask", questions=[{"to": "@worker", "body": job} for job in jobs])
    assert [(it["questionId"], it["body"]) for it in result["answers"]] == [
        (question["id"], f"{job} done") for question, job in zip(result["questions"], jobs, strict=True)
    ]
    assert "hint" not in result and ann.mail() == []


def test_after_a_timeout_the_hint_leads_to_the_answer(ann, ben):
    asked = tool(ann, "ask", to="ben", body="ready?", waitMs=0)
    question = asked["message"]["id"]
    assert f"wait {{questionIds:[{question}]}}" in asked["hint"]
    assert tool(ann, "snapshot")["waitingFor"][0]["messageId"] == tool(ben, "snapshot")["owed"][0]["messageId"]
    tool(ben, "send", replyTo=question, body="soon", progress=True)
    assert tool(ann, "wait", waitMs=0)["waitingFor"][0]["progress"] == "soon"
    tool(ben, "send", replyTo=question, body="yes")
    assert [answer["body"] for answer in tool(ann, "wait", questionIds=[question])["answers"]] == ["yes"]
    assert tool(ann, "wait")["hint"] == "you wait for no answer"


def test_the_hint_offers_a_reply_to_each_question(ann, ben):
    asked = ann.ask(questions=[{"to": "ben", "body": body} for body in "ab"])["questions"]
    inbox = tool(ben, "inbox")
    assert all(f"{{replyTo:{question['id']},body}}" in inbox["hint"] for question in asked)
    assert [(message["subject"], message["question"]) for message in inbox["messages"]] == [("a", True)] * 2


def test_manage_lists_by_the_page_and_cancels(ann, ben):
    asked = [it["id"] for it in ann.ask(questions=[{"to": "ben", "body": "x"}] * 31)["questions"]]
    assert f"afterId:{asked[29]}" in tool(ann, "snapshot")["hint"]
    assert [row["messageId"] for row in tool(ben, "manage", action="pending", afterId=asked[29])["owed"]] == asked[30:]
    assert tool(ann, "manage", action="cancel", messageId=asked[0])["cancelled"]
    assert "hint" not in tool(ann, "manage", action="pending")


def test_manage_changes_a_group(ann, ben, cat):
    thread = ann.thread_with(ben)
    assert tool(ann, "manage", action="add", threadId=thread, names=["cat"])["thread"]["members"] == [
        "ann",
        "ben",
        "cat",
    ]
    assert tool(ben, "manage", action="leave", threadId=thread)["thread"]["members"] == ["ann", "cat"]


@pytest.mark.parametrize(("arguments", "field"), [({"action": "drop"}, "action"), ({"action": "cancel"}, "messageId")])
def test_manage_names_what_is_wrong(ann, arguments, field):
    assert list(tool(ann, "manage", **arguments)["error"]["details"]["fieldErrors"]) == [field]


def test_after_a_lost_reply_the_hints_lead_to_every_answer(ann, ben, cat):
    asked = [it["id"] for it in tool(ann, "ask", to=["ben", "cat"], body="log?", waitMs=0)["questions"]]
    for worker, question in zip((ben, cat), asked, strict=True):
        worker.send(replyTo=question, body="x" * 30_000)
    tool(ann, "wait", ids=asked)
    retried = tool(ann, "wait", questionIds=asked)
    assert retried["answers"][0]["questionId"] == asked[1] and f"wait {{questionIds:[{asked[0]}]}}" in retried["hint"]


def test_the_hint_offers_no_reply_to_a_question_that_was_withdrawn(ann, ben):
    question = tool(ann, "ask", to="ben", body="ready?", waitMs=0)["message"]["id"]
    assert "replyTo" in tool(ben, "inbox")["hint"]
    ann.cancel(messageId=question)
    assert "replyTo" not in tool(ben, "inbox")["hint"]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("search", {"text": "ready"}),
        ("threads", {}),
        ("phonebook", {}),
        ("manage", {"action": "pending"}),
        ("lease", {"action": "list"}),
    ],
)
def test_a_dropped_ask_leaves_the_answer_once_its_model_has_looked_something_up(ann, ben, name, arguments):
    parked = ann.park("ask", to="ben", body="ready?", waitMs=5000, fixed={"by_model": True})
    assert "error" not in tool(ann, name, **arguments)
    ben.send(replyTo=ben.mail()[0]["id"], body="yes")
    assert parked()["leftInInbox"]
    assert [message["body"] for message in ann.mail()] == ["yes"]
