"""Many questions at once, and what becomes of them: `wait`, `pending`, `cancel`, roles and groups."""

import json

import httpx
import pytest

from calls import handover
from tests.cli.support import files_of, follow, out, refusal, reply, unacked
from trunkline.commands.support import listing
from trunkline.transport import connection
from trunkline.transport.older_servers import NEWER_FIELDS


def ask(asker, peer, body="Well?", **fields):
    return asker.ask(to=peer.name, body=body, **fields)["message"]["id"]


def answer_all(*peers, answer="re: {}".format):
    for peer in peers:
        for message in reversed(peer.mail()):
            peer.send(replyTo=message["id"], body=answer(message["body"]))


def printed(lines):
    return [line[2:] for line in lines if line.startswith("| ")]


def jobs(*pairs):
    return "".join(json.dumps({"to": to, "body": body}) + "\n" for to, body in pairs)


def test_four_jobs_go_out_and_come_back_in_one_command(office, ann, ben, cat):
    office.meanwhile(lambda: answer_all(ben), lambda: answer_all(cat))
    batch = jobs(("ben", "a"), ("Cat", "b"), ("ben", "c"), ("cat", "d"))
    asked = reply(ann.cli("ask", "--batch", "-", "--json", stdin=batch))
    questions = {question["id"]: question["body"] for question in asked["questions"]}
    assert [(questions[each["questionId"]], each["body"]) for each in asked["answers"]] == [
        (job, f"re: {job}") for job in "abcd"
    ]
    assert unacked(ann) == []


def test_a_second_command_gets_what_the_first_did_not(office, ann, ben, cat):
    office.meanwhile(lambda: answer_all(ben))
    lines = out(ann.cli("ask", "ben", "cat", "-m", "Well?", "--wait", 0.3), 2)
    first, second = (int(line.split()[1][1:]) for line in lines[:2])
    assert printed(lines) == ["re: Well?"] and f'from=ben [answers #{first}] "Well?"' in lines[4]
    assert lines[-2].startswith(f"waiting #{second} ") and "for=cat [queued]" in lines[-2]
    answer_all(cat, answer=str.upper)
    assert lines[-1].endswith(f"trunkline wait {second}") and printed(out(follow(ann, lines[-1]))) == ["WELL?"]
    assert unacked(ann) == [] and out(ann.cli("wait")) == ["nothing to wait for: no question of yours is open"]
    assert printed(out(ann.cli("wait", f"#{first}"))) == ["re: Well?"]


def test_any_returns_at_the_first_answer(office, ann, ben, cat):
    office.meanwhile(lambda: answer_all(cat))
    lines = out(ann.cli("ask", "ben,cat", "-m", "Well?", "--any"))
    assert printed(lines) == ["re: Well?"] and lines[-1].endswith(f"wait {ben.mail()[0]['id']} --any")


def test_each_of_many_gets_the_files_and_a_long_body(ann, ben, cat, office):
    (office.folder / "a.log").write_text("log")
    out(ann.cli("ask", "ben", "cat", "--attach", "a.log", "--wait", 0, stdin=b"\xff"), 2)
    for peer in (ben, cat):
        assert "a.log" in files_of(peer.mail()[0]) and peer.cli("read", peer.mail()[0]["id"]).stdout == b"\xff"


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"to": "ben", "body": "a"}\r\n\r\n{"to": " BEN ", "body": "b\u2028", "subject": null}\r\n',
        '{\n  "to": "ben",\n  "body": "a"\n}\n{\n  "to": "ben",\n  "body": "b\u2028"\n}',
        '[{"to": "ben", "body": "a"}, {"to": "ben", "body": "b\u2028", "subject": ""}]',
    ],
    ids=["as Windows saves it", "as jq prints it", "an array"],
)
def test_a_batch_is_read_as_people_write_it(office, ann, ben, text):
    (office.folder / "jobs").write_bytes(text.encode())
    out(ann.cli("ask", "--batch", "jobs", "--wait", 0), 2)
    assert unacked(ben) == ["a", "b\u2028"]


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("{'to': 'ben'}", "line 2 of the batch is not JSON"),
        ('{"to": "ben"}', 'question 2 needs "to" and "body"'),
        ('"ben"', 'question 2 needs "to" and "body"'),
        ('{"to": "ben", "body": "b", "subjcet": "s"}', "unknown field 'subjcet'"),
        ('{"to": "ben", "body": "b", "subject": 7}', "not text"),
        (jobs(("nobody", "b")), 'question 2 (to "nobody")'),
        (jobs(*[("ben", "b")] * 50), "over 50"),
        ("[" * 100_000, "no question"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_batch_is_named_and_none_of_it_is_sent(ann, ben, rest, cause):
    assert cause in refusal(ann.cli("ask", "--batch", "-", stdin=jobs(("ben", "a")) + rest)) and unacked(ben) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["ask", "ben", "Is it free?"], "give the text as -m"),
        (["ask", "--batch", "-"], "the batch is empty"),
        (["ask", "--batch", "-", "-m", "hi"], "leave out -m"),
        (["ask", "ben", "cat", "-m", "hi", "--if-current"], "one question"),
        (["send", "--to", "ben", "--progress", "-m", "hi"], "--reply-to"),
        (["ask", "@nobody", "-m", "hi"], "role"),
        (["wait", "7"], "no question #7"),
    ],
)
def test_a_mistake_sends_nothing(ann, ben, cat, words, cause):
    assert cause in refusal(ann.cli(*words)) and unacked(ben) == []


@pytest.mark.parametrize("words", ["cat ben -m hi", "--batch -"])
def test_two_open_threads_are_refused_with_the_command_that_opens_new_ones(ann, ben, cat, words):
    ann.thread_with(ben), ann.thread_with(ben)
    batch = jobs(("cat", "hi"), ("ben", "hi")) if "--batch" in words else ""
    line = refusal(ann.cli("ask", *words.split(), "--wait", 0, "--deadline", "1m", stdin=batch))
    assert unacked(cat) == [] and "--deadline 60" in line
    out(follow(ann, line, stdin=batch), 2)
    assert unacked(cat) == unacked(ben) == ["hi"]


@pytest.mark.parametrize("acked", [False, True])
def test_answers_come_in_pages_and_only_those_printed_are_acked(ann, ben, acked):
    ids = [ask(ann, ben, str(number)) for number in range(3)]
    answer_all(ben, answer=lambda body: body * 15_000)
    if acked:
        ann.ack(throughMessageId=ann.mail()[-1]["id"])
    pages = [out(ann.cli("wait", *ids))]
    while " more answered - " in pages[-1][-1]:
        assert acked or len(unacked(ann)) == 3 - len(pages)
        pages.append(out(follow(ann, pages[-1][-1])))
    assert sorted(map(printed, pages)) == [[digit * 15_000] for digit in "012"] and unacked(ann) == []


def test_other_mail_ends_a_wait_even_if_its_first_reply_is_lost(office, ann, ben, monkeypatch):
    ask(ann, ben)
    ben.write(ben.mail()[0]["threadId"], "Which one?")
    answer, lost = office.exchange.answer, [httpx.ReadError("reset")]

    def lose_the_first(request):
        response = answer(request)
        if lost:
            raise lost.pop()
        return response

    monkeypatch.setattr(office.exchange, "answer", lose_the_first)
    monkeypatch.setattr("trunkline.transport.connection.FIRST_PAUSE", 0.001)
    assert printed(out(ann.cli("wait", "--wait", 1), 3)) == unacked(ann) == ["Which one?"] and not lost


@pytest.mark.parametrize("whom", [["ben"], ["ben", "cat"]])
def test_a_deadline_ends_the_wait_with_exit_3(office, ann, ben, cat, whom):
    office.meanwhile(lambda: (office.later(600_000), handover.sweep()))
    lines = out(ann.cli("ask", *whom, "-m", "Well?", "--deadline", "10m"), 3)
    closed = [line for line in lines if line.endswith("is closed without an answer: its deadline passed")]
    assert len(closed) == len(printed(lines)) == len(whom) and not any("wait on" in line for line in lines)


def test_pending_lists_both_sides_until_the_answer(office, ann, ben):
    number = ask(ann, ben, "Port it.\nAll of it.", deadlineSeconds=600)
    thread = ben.mail()[0]["threadId"]
    assert out(ben.cli("inbox"))[0] == f'#{number} thread={thread} from=ann [question] "Port it."'
    progress = out(ben.cli("send", "--reply-to", number, "--progress", "-m", "Half."))
    office.later(90_000)
    rest = r'[acked] (1m ago, 8m left) "Port it." asked: "Port it.\nAll of it." progress: "Half."'
    assert out(ann.cli("pending"))[0] == f"waiting #{number} thread={thread} for=ben {rest}"
    assert out(ben.cli("pending"))[0] == f"owed #{number} thread={thread} from=ann {rest}"
    header, _, last = out(ann.cli("inbox"))
    assert f"[progress on #{number}]" in header and last.startswith("unacked"), "progress invites no reply"
    assert out(follow(ben, progress[-1], "-m", "Done."))[-1] == f"that answers #{number}"
    assert out(ann.cli("pending")) == out(ben.cli("pending")) == ["no open questions"]
    assert reply(ann.cli("pending", "--json")) == {"waitingFor": [], "owed": []}


def test_pending_is_paged_through_both_lists(ann, ben, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_CHARS", 150)
    monkeypatch.setattr(listing, "MORE_THAN_A_PAGE", 3)
    awaited = [ask(ann, ben, subject="s") for _ in range(5)]
    owed = [ask(ben, ann, subject="s") for _ in range(5)]
    lines, seen = out(ann.cli("pending")), []
    while True:
        seen += [int(line.split()[1][1:]) for line in lines if line.startswith(("owed #", "waiting #"))]
        if not (footers := [line for line in lines if " more - run: " in line]):
            break
        assert footers[0].startswith(f"{10 - len(seen)} more")
        lines = out(follow(ann, footers[0]))
    assert seen == owed + awaited and len(reply(ann.cli("pending", "--json"))["owed"]) == 5


def test_each_question_in_a_thread_gets_its_own_reply_line(ann, ben):
    ids = [ask(ann, ben, body) for body in "ab"]
    ann.send(to="ben", body="no hurry")
    assert [int(line.split()[-1]) for line in out(ben.cli("inbox")) if line.startswith("to answer")] == ids


def test_a_plain_reply_shows_what_it_replies_to(ann, ben):
    number = ann.write(ann.thread_with(ben))
    ben.mail()
    ben.send(replyTo=number, body="yes")
    assert out(ann.cli("inbox"))[0].endswith(f'from=ben [reply to #{number}] "topic"')


def test_cancel_says_who_was_told(ann, ben, cat):
    shown, unseen = ask(ann, ben), ask(ann, cat)
    ben.mail()
    assert out(ann.cli("cancel", shown, unseen)) == [f"cancelled #{shown}, and told ben", f"cancelled #{unseen}"]
    (line,) = out(ann.cli("cancel", shown))
    assert out(follow(ann, line), 3) == [f"#{shown} to ben is closed without an answer: you cancelled it"]


def test_a_role_is_taken_shown_and_given_up(ann, ben):
    assert out(ben.cli("checkin", "--role", "@Reviewer", "--role", "ci,docs"))[1] == "roles: ci, docs, reviewer"
    assert out(ben.cli("checkin", "--status", "busy")) == ["checked in as ben (busy)", "roles: ci, docs, reviewer"]
    assert out(ann.cli("phonebook"))[1].endswith('"busy"  roles=ci,docs,reviewer')
    out(ann.cli("send", "--to", "@ci", "-m", "one"))
    assert out(ann.cli("call", "@docs", "--subject", "s", "-m", "two"))[0].endswith("with ben")
    assert unacked(ben) == ["one", "two"] and out(ben.cli("checkin", "--no-roles")) == ["checked in as ben (busy)"]


def test_a_role_s_question_outlasts_a_slow_holder(office, ann, ben, cat):
    for holder in (ben, cat):
        holder.checkin(roles=["tester"])
    office.meanwhile(lambda: (office.later(60_000), handover.sweep()), lambda: answer_all(cat))
    lines = out(ann.cli("ask", "@tester", "-m", "Well?", "--pickup", "1m"))
    assert " to ben " in lines[0] and f"from=cat [answers {lines[0].split()[1]}]" in lines[2]


def test_a_decline_needs_no_body_and_closes_the_question(ann, ben):
    number = ask(ann, ben)
    ben.mail()
    assert out(ben.cli("send", "--reply-to", number, "--decline"))[-1] == f"that declines #{number}"
    lines = out(ann.cli("wait", number), 3)
    assert lines[0].endswith("it was declined") and f"[declines #{number}]" in lines[2]


def test_a_group_gains_and_loses_a_member(ann, ben, cat):
    thread = ann.thread_with(ben)
    assert out(ann.cli("add", thread, "CAT")) == [f"thread #{thread} now has ann, ben, cat"]
    assert out(ann.cli("add", thread, "cat")) == [f"thread #{thread} already has ann, ben, cat"]
    assert out(ben.cli("leave", f"#{thread}")) == [f"left thread #{thread}"]
    assert unacked(cat)[-1] == "ben left the thread" and ann.threads()["threads"][0]["members"] == ["ann", "cat"]


def test_a_paused_agent_learns_it_at_checkin(office, ann):
    office.pause(name="ann", reason="looping")
    assert out(ann.cli("checkin"))[-1] == 'the operator has paused your sends: "looping"'


def test_phone_acks_the_answers_unless_told_not_to(office, ann, ben, cat, phone_of):
    phone = phone_of(ann)
    office.meanwhile(lambda: answer_all(ben))
    asked = phone.ask_many([{"to": "ben", "body": "a"}, {"to": "cat", "body": "b"}], any=True)
    assert [row["peer"] for row in asked["waitingFor"]] == ["cat"] and unacked(ann) == []
    answer_all(cat)
    assert len(phone.wait(ack=False)["answers"]) == 1 and unacked(ann) == ["re: b"]
    assert len(phone.wait()["answers"]) == 1 and unacked(ann) == []


@pytest.mark.parametrize(
    ("words", "code"),
    [("ask ben --wait 0", 2), ("ask ben cat --wait 0", 2), ("send --to ben", 0), ("call ben --subject s", 0)],
)
def test_choices_are_offered_and_printed(ann, ben, cat, words, code):
    ann.thread_with(ben)
    out(ann.cli(*words.split(), "-m", "Deploy?", "--choice", "yes", "--choice", '-"no"'), code)
    assert out(ben.cli("inbox"))[1:3] == ["| Deploy?", r'choices: "yes", "-\"no\""']


def test_the_person_is_asked_like_an_agent(office, ann):
    def choose():
        (question,) = reply(office.cli("admin", "inbox", "--json"))["messages"]
        out(office.cli("admin", "reply", question["id"], "-m", question["choices"][1]))

    lines = out(ann.cli("ask", "Operator", "-m", "Deploy now?", "--choice", "yes", "--choice", "no", "--wait", 0), 2)
    choose()
    assert printed(out(follow(ann, lines[-1]))) == ["no"]


def test_mail_that_does_not_fit_beside_an_answer_still_ends_the_wait(office, ann, ben):
    first, _ = ask(ann, ben), ask(ann, ben)
    ben.send(replyTo=first, body="x" * 30_000)
    ben.send(to="ann", body="Which one?")
    lines = out(ann.cli("wait", "--wait", 3), 3)
    assert [request.url.path for request in office.exchange.requests] == ["/api/wait", "/api/cursor"]
    assert printed(out(follow(ann, lines[-1]))) == ["Which one?"]


def test_an_answer_does_not_count_as_shown_before_the_wait_prints_it(office, ann, ben, monkeypatch):
    monkeypatch.setattr(connection, "WINDOW_SECONDS", 0)
    first, second = ask(ann, ben), ask(ann, ben)
    early = ben.send(replyTo=first, body="one")["message"]["id"]
    answer, states = office.exchange.answer, []

    def after_each_poll(request):
        response = answer(request)
        if not states:
            states.append(ben.receipts(early)["ann"])
            ben.send(replyTo=second, body="two")
        return response

    monkeypatch.setattr(office.exchange, "answer", after_each_poll)
    assert (printed(out(ann.cli("wait"))), states) == (["one", "two"], ["queued"])


def test_no_answer_is_offered_to_a_question_that_was_withdrawn(ann, ben):
    first, second = ask(ann, ben), ask(ann, ben)
    ben.mail()
    ann.cancel(messageId=first)
    assert [line.split()[-1] for line in out(ben.cli("inbox")) if "--reply-to" in line] == [str(second)]


@pytest.fixture
def older_server(office, monkeypatch):
    """As release 0.3.0, it lacks routes, ignores the newer fields, and gives none."""
    answer = office.exchange.answer

    def as_released(request):
        fields = json.loads(request.read() or "{}")
        known = {name: it for name, it in fields.items() if name not in ("questions", "roles", *NEWER_FIELDS)}
        url = str(request.url).replace("/api/wait", "/api/unknown")
        headers = {name: request.headers[name] for name in ("authorization", "host")}
        response = answer(httpx.Request(request.method, url, json=known, headers=headers))
        reply = json.loads(response.read())
        reply.get("message", {}).pop("question", None)
        return httpx.Response(response.status_code, json=reply)

    monkeypatch.setattr(office.exchange, "answer", as_released)


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("send --reply-to {} --progress -m half", 0),
        ("ask ben -m hi --deadline 5 --wait 0", 2),
        ("ask ben cat -m hi", 1),
        ("checkin --role reviewer", 1),
        ("wait", 1),
    ],
)
def test_what_an_older_server_cannot_do_does_not_pass_for_done(ann, ben, cat, older_server, words, code):
    question = ask(ben, ann)
    ann.mail()
    done = ann.cli(*words.format(question).split())
    assert done.returncode == code and "older than this client" in done.err
    assert ann.cli("send", "--to", "ben", "-m", "hi").err == ""
