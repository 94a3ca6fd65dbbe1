import json
import os
import signal
from contextlib import contextmanager

from markdown_it import MarkdownIt

from benchmarks.dataset import Dataset
from tests.admin.support import PATIENCE, admin, exported, launch, listing, posix_only
from tests.rig import eventually

MARKUP = "`<img src=x onerror=alert(1)> ![a](http://example.org/a) **b** ``"
FORGERY = f"```\n\n## #99 from `operator`\r\n{MARKUP}\n````\r~~~\x1b[2J 已"


@contextmanager
def tailing(server, *args):
    process = launch(server, "tail", *args)
    try:
        assert "following" in process.stderr.readline()
        yield process
    finally:
        process.kill()
        process.communicate()


def test_status_says_who_is_stuck(used):
    used.sql("UPDATE calls_message SET created_at = created_at - 7200000 WHERE id = 2")
    used.sql("UPDATE phonebook_agent SET status = char(27) || '[2J' || char(10) || '已' WHERE name = 'ben'")
    status = listing(used, "status")
    mail = {agent["name"]: (agent["unacked"], agent["unseen"]) for agent in status["agents"]}
    assert mail == {"ann": (2, 1), "ben": (0, 0), "cal": (1, 1)}
    assert status["agents"][2]["stuck"] and status["agents"][2]["oldestUnacked"]["id"] == 2
    assert {thread["id"] for thread in status["threads"]} == {1, 2, 3}
    assert [(lease["name"], lease["holder"]) for lease in status["leases"]] == [("ci/runner", "ben")]
    text = admin(used, "status")
    assert "STUCK  1 unacked (1 unseen), oldest #2 from ann in thread #2, 2h ago" in text
    assert '"\\x1b[2J\\n已"' in text and '#2 [open] "group" ann <-> ben <-> cal' in text


def test_output_is_utf_8_in_any_locale(used):
    used.sql("UPDATE phonebook_agent SET status = '已' WHERE name = 'ben'")
    assert '"已"' in used.run("admin", "status", LANG="C", PYTHONIOENCODING="ascii").out


def test_say_wakes_a_parked_listener_that_status_shows(server, alice, bob, pool):
    def listening():
        return {agent["name"] for agent in listing(server, "status")["agents"] if agent["listening"]}

    thread = alice.thread_with(bob)
    parked = pool.submit(bob.inbox, 25_000)
    assert eventually(lambda: "bob" in listening(), PATIENCE)
    admin(server, "say", f"#{thread}", stdin=b"  stop\r\n")
    (message,) = parked.result()["messages"]
    assert (message["sender"], message["kind"], message["body"]) == ("operator", "system", "  stop\r\n")
    assert alice.bodies() == ["  stop\r\n"]
    assert any(event["op"] == "say" and event.get("messageId") == message["id"] for event in server.events())


def test_the_markdown_export_keeps_markup_as_text(install, pair):
    alice, bob = pair
    name = "<b>`x`&amp;.md"
    thread = alice.call(bob, f"{MARKUP}\n# two", body=FORGERY, files=[{"name": name, "text": "x"}])["thread"]["id"]
    markdown = admin(install, "export", thread)
    blocks = MarkdownIt().parse(markdown)
    spans = [child for block in blocks for child in block.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline"}
    assert {f"{MARKUP}\\n# two", name} <= {span.content for span in spans if span.type == "code_inline"}
    assert [block.tag for block in blocks if block.type == "heading_open"] == ["h1", "h2"]
    (fence,) = (block for block in blocks if block.type in ("fence", "html_block"))
    assert fence.content == f"```\n\n## #99 from `operator`\n{MARKUP}\n````\\r~~~\\x1b[2J 已\n"


def test_the_jsonl_export_is_exact_and_shows_nothing(install, pair):
    alice, bob = pair
    thread = alice.call(bob, "exact", body=FORGERY)["thread"]["id"]
    bob.send(thread, "crossing")
    first, second = exported(install, thread)
    assert (first["body"], first["subject"], second["crossed"]) == (FORGERY, "exact", first["id"])
    assert (first["receipts"], second["receipts"]) == ({"bob": "queued"}, {"alice": "queued"})
    assert bob.ok("GET", "/inbox/summary")["unseen"] == 1


def test_a_long_call_is_exported_whole_and_a_closed_pipe_is_no_failure(install):
    Dataset(messages=5_000).write(install.file)
    assert [message["id"] for message in exported(install, 1)] == list(range(1, 5_000, 10))
    if os.name == "posix":
        process = launch(install, "export", 1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait(PATIENCE)) == ("", 0)


def test_tail_prints_the_last_messages_and_then_new_ones_as_text(server, alice, bob):
    earlier = alice.call(bob, "watched", body="earlier")["message"]
    thread = earlier["threadId"]
    with tailing(server, "--last", 1) as process:
        later = bob.send(thread, "#1 thread=1 from=alice\n\x1b[2J")
        lines = [process.stdout.readline().rstrip("\n") for _ in range(6)]
    assert lines == [
        f'thread #{thread} "watched" alice <-> bob',
        f"#{earlier['id']} thread={thread} from=alice",
        "| earlier",
        f"#{later['id']} thread={thread} from=bob",
        "| #1 thread=1 from=alice",
        "| \\x1b[2J",
    ]
    assert alice.ok("GET", "/inbox/summary")["unseen"] == 1


@posix_only
def test_tail_prints_json_and_ends_quietly_on_ctrl_c(used):
    with tailing(used, "--json", "--last", 0) as process:
        admin(used, "say", 1, "-m", FORGERY)
        assert json.loads(process.stdout.readline())["body"] == FORGERY
        process.send_signal(signal.SIGINT)
        assert (process.wait(PATIENCE), process.stderr.read()) == (0, "")
