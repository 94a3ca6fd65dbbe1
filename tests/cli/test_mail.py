"""Sending, reading and acking through the command."""

import re

from tests.cli.support import follow, out, refusal, reply, unacked, voicemail


def backlog(sender, reader, count=5):
    thread = sender.thread_with(reader)
    return thread, [sender.write(thread, f"{n} " + "x" * 9000) for n in range(count)]


def printed_ids(lines):
    return [int(match[1]) for line in lines if (match := re.match(r"#(\d+) ", line))]


def test_mail_ends_with_commands_that_work(ann, ben):
    message = voicemail(ann, ben, "one\n\n[red]two[/]\n")
    number, thread = message["id"], message["threadId"]
    lines = out(ben.cli("inbox"))
    assert lines == [
        f'#{number} thread={thread} from=ann "topic"',
        "| one",
        "| ",
        "| [red]two[/]",
        f"unacked - when processed, run: trunkline ack --through {number}",
        f"to answer ann and ack, add -m TEXT to: trunkline send --reply-to {number}",
    ]
    assert out(follow(ben, lines[-1], "-m", "got it"))[0] == f"sent #{number + 1} to ann (thread #{thread})"
    assert (unacked(ben), unacked(ann)) == ([], ["got it"])


def test_advice_keeps_the_chosen_identity(office, ann, tmp_path):
    home = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path), "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(tmp_path)}
    dora = office.hire("dora")
    out(office.cli("join", office.url, "--token", "-", stdin=dora.token.encode(), **home))
    number = voicemail(ann, dora, "hi")["id"]
    lines = out(ann.cli("--as", dora.name, "inbox", **home))
    assert lines[-2].endswith(f"trunkline ack --through {number} --as {dora.name}")
    assert lines[-1].endswith(f"trunkline send --reply-to {number} --as {dora.name}")


def test_a_body_comes_from_stdin_or_a_file_untouched(ann, ben, tmp_path):
    text = "\ufeff  日本語\r\n$(x) `y`\n\n"
    (tmp_path / "body").write_bytes(text.encode())
    thread = reply(ann.cli("call", "ben", "--subject", "s", "-m", "-", "--json", stdin=text.encode()))["thread"]["id"]
    out(ann.cli("send", "--thread", f"#{thread}", "--file", tmp_path / "body"))
    out(ann.cli("hangup", thread, "--note", "-", stdin=text.encode()))
    assert unacked(ben) == [text] * 3


def test_a_missing_body_is_refused(ann, ben, tmp_path):
    thread = ann.thread_with(ben)
    assert "empty" in refusal(ann.cli("send", "--thread", thread))
    assert "cannot read" in refusal(ann.cli("send", "--thread", thread, "--file", tmp_path / "none"))
    assert "not UTF-8" in refusal(ann.cli("hangup", thread, "--note", "-", stdin=b"caf\xe9"))
    assert unacked(ben) == [] and len(ben.threads()["threads"]) == 1


def test_a_name_may_be_typed_in_capitals(ann, ben, cat):
    assert out(ann.cli("call", "Ben", "CAT", "--subject", "s", "-m", "hi"))[0].endswith('"s" with ben, cat')
    assert out(cat.cli("inbox"))[0].endswith('from=ann [group: ann, ben, cat] "s"')
    assert out(ben.cli("threads"))[0].endswith('"s" ann <-> ben <-> cat')
    assert "ben" in refusal(ann.cli("call", "benn", "--subject", "s"))


def test_a_crossed_message_is_shown_to_its_sender_and_marked_for_its_reader(ann, ben):
    thread = ann.thread_with(ben)
    stop = ann.write(thread, "STOP")
    lines = out(ben.cli("send", "--thread", thread, "-m", "deploying"))
    assert "| STOP" in lines and f"unacked - when processed, run: trunkline ack {stop}" in lines
    assert out(ann.cli("inbox"))[0].endswith(f'[may not have read your #{stop}] "topic"')


def test_if_current_shows_what_was_missed_and_sends_nothing(ann, ben):
    thread = voicemail(ann, ben, "STOP")["threadId"]
    done = ben.cli("send", "--thread", thread, "--if-current", "-m", "deploying")
    lines = out(done, 1)
    assert "| STOP" in lines and "NOT_CURRENT" in done.err and unacked(ann) == []
    refused = reply(ben.cli("send", "--thread", thread, "--if-current", "-m", "deploying", "--json"), 1)
    assert refused["error"]["details"]["messages"][0]["body"] == "STOP"
    out(follow(ben, lines[-1], "--if-current", "-m", "stopped"))
    assert unacked(ann) == ["stopped"]


def test_history_has_receipts_and_messages_are_acked_one_by_one(ann, ben):
    thread = ann.thread_with(ben)
    first, second = (ann.write(thread, body) for body in ("one", "two"))
    ben.mail()
    ann.write(thread, "three")
    assert out(ben.cli("ack", second)) == [f"acked #{second}"]
    headers = out(ann.cli("history", thread))[::2]
    assert [line.partition("from=ann ")[2] for line in headers] == [
        '[ben: shown] "topic"',
        "[ben: acked]",
        "[ben: queued]",
    ]
    assert printed_ids(headers)[0] == first


def test_an_ack_says_that_it_left_unseen_mail(ann, ben):
    number = voicemail(ann, ben, "unseen")["id"]
    for done in (ben.cli("ack", "--through", number), ben.cli("ack", number)):
        assert out(done)[-1].startswith("1 left unacked")
    assert unacked(ben) == ["unseen"]


def test_ack_all_names_all_that_it_clears(ann, ben):
    old = voicemail(ann, ben, "seen\n" + "before " * 500)
    ben.mail()
    _, ids = backlog(ann, ben)
    lines = out(ben.cli("ack", "--all"))
    assert lines[0].startswith(f"#{old['id']} ") and "seen" in lines[0] and len(lines[0]) < 300
    assert printed_ids(lines) == [old["id"], *ids[:2]] and lines[2] == "| 0 " + "x" * 9000
    assert lines[-2].startswith("3 more") and lines[-1] == f"acked through #{ids[1]}"
    lines = out(ben.cli("ack", "--all", "--discard"))
    assert lines[-2:] == ["discarded 1 more", f"acked through #{ids[-1]}"] and unacked(ben) == []


def test_ack_all_gives_the_mail_and_the_ack_as_one_json_object(ann, ben):
    number = voicemail(ann, ben, "new")["id"]
    cleared = reply(ben.cli("ack", "--all", "--json"))
    assert (cleared["messages"][0]["body"], cleared["ackedThroughMessageId"]) == ("new", number)


def test_history_pages_in_both_directions(ann, ben):
    thread, ids = backlog(ann, ben)
    newest = out(ben.cli("history", thread))
    assert printed_ids(newest) == ids[3:] and newest[-1].startswith("3 more")
    assert printed_ids(out(follow(ben, newest[-1]))) == ids[1:3]
    oldest = out(ben.cli("history", thread, "--after", 0))
    assert printed_ids(oldest) == ids[:2] and printed_ids(out(follow(ben, oldest[-1]))) == ids[2:4]


def test_after_a_message_longer_than_a_page_the_footer_names_read(ann, ben):
    body = "x" * 30_000
    voicemail(ann, ben, body)
    assert follow(ben, out(ben.cli("inbox"))[2]).out == body


def test_search_finds_excerpts_that_do_not_count_as_shown(ann, ben):
    thread = ann.thread_with(ben)
    number = ann.write(thread, "line one\nLibSSL.so is 100% gone 图书馆")
    for text in ("libssl.so", "100%", "图书"):
        assert printed_ids(out(ben.cli("search", text, "--thread", thread, "--from", "Ann"))) == [number]
    assert out(ben.cli("search", "libssl_so")) == ["no matches"]
    assert ann.history(threadId=thread)["messages"][0]["receipts"] == {"ben": "queued"}
