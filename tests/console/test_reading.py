"""Lists, searches, filters and conversations."""

import re

import pytest

from tests.console.support import link_to, listed_calls, listed_messages, text_of, unmarked


def in_conversation(page):
    return [int(key) for key in re.findall(r'<article [^>]* id="m(\d+)"', page)]


def key_of(console, agent):
    return console.page_of(agent).split("/")[2]


def test_reading_marks_nothing_as_shown(console, caller, callee):
    message = caller.call(callee, body="unread", files=[{"name": "a", "text": "a"}])["message"]
    for path in ("/", "/messages/", f"/messages/{message['id']}/", f"/files/{message['attachments'][0]['id']}"):
        console.get(path)
    assert caller.history(message["threadId"])[0]["receipts"] == {callee.name: "queued"}


def test_a_long_thread_and_a_long_list_page_without_gap_or_repeat(console, caller, callee):
    thread = caller.thread_with(callee)
    sent = [caller.send(thread, f"line {number}")["id"] for number in range(110)]
    call = f"/calls/{thread}/"

    def turn(path, query, read, words):
        page = console.get(path + query)
        return [read(page), *(turn(path, further, read, words) if (further := link_to(page, words)) else [])]

    assert turn(call, "", in_conversation, "Earlier messages") == [sent[60:], sent[10:60], sent[:10]]
    assert turn(call, "?after=0", in_conversation, "Later messages") == [sent[:50], sent[50:100], sent[100:]]
    newest = sent[::-1]
    assert turn("/messages/", f"?call={thread}", listed_messages, "Older") == [
        newest[:50],
        newest[50:100],
        newest[100:],
    ]
    assert in_conversation(console.get(f"/messages/{sent[45]}/")) == sent[25:]


def test_threads_are_paged_and_sorted(console, caller, callee):
    threads = [caller.thread_with(callee) for _ in range(52)]
    first = console.get("/calls/", **{"with": key_of(console, caller), "o": "0"})
    assert listed_calls(first) == threads[:50] and "52 threads" in first
    assert listed_calls(console.get("/calls/" + link_to(first, "2"))) == threads[50:]


def test_messages_are_searched_as_typed(console, caller, callee):
    thread = caller.thread_with(callee)
    bodies = ["needs libssl.so", "100% of it", "100 of it", "ÄRGER", "发布", "x" * 500 + ' say "a b" ' + "y" * 500]
    ids = [caller.send(thread, body)["id"] for body in bodies]
    for text, place in [(" LIBSSL.SO ", 0), ("100%", 1), (f"#{ids[2]}", 2), ("ärger", 3), ("布", 4), ('"a b"', 5)]:
        assert listed_messages(console.get("/messages/", q=text, call=thread)) == [ids[place]], text
    assert re.search("…x+ say &quot;<mark>a b</mark>&quot; y+…", console.get("/messages/", q='"A B"'))
    assert "200 characters at most" in console.get("/messages/", q="x" * 201)


def test_a_search_finds_words_apart_a_phrase_over_a_line_break_and_file_names(console, caller, callee):
    thread = caller.thread_with(callee)
    apart = caller.send(thread, "the runner is, as ever, broken")["id"]
    wrapped = caller.send(thread, "the Broken\r\n  runner")["id"]
    named = caller.send(thread, "see the runner", files=[{"name": "Libssl.patch", "text": "broken"}])["id"]
    for query, expected in [
        ("broken runner", [wrapped, apart]),
        ('"broken runner"', [wrapped]),
        ("libssl", [named]),
        ("runner .patch", [named]),
        ("broken libssl", []),
    ]:
        assert listed_messages(console.get("/messages/", q=query, call=thread)) == expected, query
    assert "<mark>Libssl</mark>.patch" in console.get("/messages/", q="libssl", call=thread)


def test_an_id_comes_before_the_rows_that_mention_it(console, caller, callee):
    wanted = caller.call(callee, body="wanted")["message"]
    key, thread = wanted["id"], wanted["threadId"]
    mention = caller.call(callee, f"after #{thread}", body=f"see #{key}")["message"]
    assert listed_messages(console.get("/messages/", q=f"#{key}"))[:2] == [key, mention["id"]]
    assert listed_calls(console.get("/calls/", q=f"#{thread}"))[:2] == [thread, mention["threadId"]]


def test_every_page_counts_unacked_messages_alike(console, caller, callee, hire):
    def tile():
        return int(re.search(r"(\d+) unacked messages?", text_of(console.get("/")))[1])

    before, gone = tile(), hire()
    group = caller.call(callee, also=[hire().name], body="for two")["thread"]["id"]
    caller.call(gone, body="for nobody")
    console.post(f"{console.page_of(gone)}revoke")
    assert tile() == before + 1
    assert re.findall(r"(\d+) unacked", text_of(console.get("/calls/", q=caller.name))) == ["1"]
    assert len(listed_messages(console.get("/messages/", kind="unacked", **{"from": key_of(console, caller)}))) == 1
    assert listed_calls(console.get("/calls/", q=caller.name, state="group")) == [group]


def test_messages_are_filtered(console, caller, callee):
    thread = caller.thread_with(callee)
    acked = caller.send(thread, "acked")["id"]
    callee.ack(callee.inbox()["cursor"])
    with_file = caller.send(thread, "file", files=[{"name": "a", "text": "a"}])["id"]
    crossed = callee.send(thread, "crossed")["id"]
    said = in_conversation(console.post(f"/calls/{thread}/", body="said").text)[-1]
    for filters, expected in [
        ({"hours": 1}, [said, crossed, with_file, acked]),
        ({"from": key_of(console, caller)}, [with_file, acked]),
        ({"from": "operator"}, [said]),
        ({"to": key_of(console, caller)}, [said, crossed]),
        ({"to": key_of(console, callee), "kind": "unacked"}, [said, with_file]),
        ({"kind": "crossed"}, [crossed]),
        ({"kind": "files"}, [with_file]),
        ({"kind": "system"}, [said]),
    ]:
        assert listed_messages(console.get("/messages/", call=thread, **filters)) == expected, filters
    console.post(f"{console.page_of(callee)}revoke")
    assert listed_messages(console.get("/messages/", call=thread, kind="unacked")) == [said, crossed]


def test_threads_are_searched_and_filtered(console, caller, callee, hire):
    third = hire()
    ended = caller.call(callee, "Flaky Runner")["thread"]["id"]
    caller.ok("POST", f"/calls/{ended}/hangup", json={})
    group = caller.call(callee, "release", also=[third.name], body="one")["thread"]["id"]
    mine = {"with": key_of(console, caller)}
    for filters, expected in [
        ({}, [group, ended]),
        ({"state": "open"}, [group]),
        ({"state": "ended"}, [ended]),
        ({"state": "group"}, [group]),
        ({"q": "flaky r"}, [ended]),
        ({"q": f"#{ended}"}, [ended]),
        ({"q": third.name.upper()}, [group]),
    ]:
        assert listed_calls(console.get("/calls/", **mine, **filters)) == expected, filters
    assert "open 1 message 1 unacked" in text_of(console.get("/calls/", **mine))
    assert f"{caller.name} hung up" in text_of(console.get(f"/calls/{ended}/"))


def test_agents_are_filtered(console, hire):
    behind, paused, revoked = hire("sort-behind"), hire("sort-paused"), hire("sort-revoked")
    paused.call(behind, also=[revoked.name], body="hello")
    console.post(f"{console.page_of(paused)}pause")
    console.post(f"{console.page_of(revoked)}revoke")
    expected = {
        "": ["behind", "paused"],
        "listening": [],
        **{state: [state] for state in ("behind", "paused", "revoked")},
    }
    for state, names in expected.items():
        page = unmarked(console.get("/agents/", q="sort-", state=state))
        assert re.findall(r">sort-(\w+)</a>", page) == names, state


def test_a_file_is_only_ever_a_download(console, caller, callee):
    content = b"<script>alert(1)</script>\0\xff"
    upload = caller.ok("POST", "/attachments", 201, params={"name": 'a"\r\nb.html'}, content=content)["attachment"]
    assert console.http.get(f"/files/{upload['id']}").status_code == 404  # no message uses it yet
    caller.call(callee, attachments=[upload["id"]])
    file = console.http.get(f"/files/{upload['id']}")
    assert (file.content, file.headers["content-type"]) == (content, "application/octet-stream")
    assert file.headers["content-disposition"] == r'attachment; filename="a\"b.html"'


def test_hidden_characters_are_spelled_out(console, caller, callee):
    thread = caller.call(callee, "a\u202eb", body="red\x1b[31m\r\nnext\rover")["thread"]["id"]
    page = console.get(f"/calls/{thread}/")
    assert r"a\u202eb" in page and "red\\x1b[31m\nnext\\rover" in page and "\u202e" not in page


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/calls", 200),
        ("/calls/?p=999", 200),
        ("/calls/?o=99.x", 200),
        ("/messages/?before=x&q=%00", 200),
        ("/messages/?kind=odd", 400),
        ("/messages/?from=99999999999999999999", 400),
        ("/calls/?with=bob", 400),
        ("/calls/99999999999999999999/", 404),
        ("/messages/999999/", 404),
        ("/agents/999999/pause", 404),
        ("/leases/99999999999999999999/1/release", 200),
        ("/static/missing.css", 404),
    ],
)
def test_a_mistyped_address_gets_one_of_our_pages(console, path, status):
    response = console.http.get(path)
    assert response.status_code == status and "· Trunkline</title>" in response.text
