"""No text can leave its place in the output."""

import json
import unicodedata

from hypothesis import example, given, settings
from hypothesis import strategies as st

from trunkline.terminal import output, plain

TRICKY = st.sampled_from('\n\r\x0b\x0c\x1b\x1c\x85\x9b\u2028\u2029\u202e\ud800\0"#| ')
texts = st.lists(TRICKY | st.characters()).map("".join)
seeded = settings(derandomize=True, deadline=None, database=None)


def message(**fields):
    return {"id": 7, "threadId": 3, "sender": "alice", "body": "hi", "kind": "message", "createdAt": 1, **fields}


def is_harmless(line):
    categories = {unicodedata.category(character) for character in line.replace("\t", "")}
    return not categories & {"Cc", "Cs", "Zl", "Zp"} and "\u202e" not in line


@seeded
@given(texts)
def test_every_field_of_a_message_stays_in_its_line(text):
    odd = message(sender=text, body=text, members=[text], attachments=[{"name": text, "size": 1}])
    header, *body, choices, file = plain.message_lines(odd | {"subject": text, "choices": [text]}, 0)
    assert choices.startswith("choices: ") and is_harmless(choices)
    assert header.startswith("#7 ") and file.startswith("attached: ") and all(line[:2] == "| " for line in body)
    (excerpt,) = plain.message_lines({**odd, "excerpt": True}, 0)
    assert all(map(is_harmless, [header, *body, file, excerpt]))


@seeded
@given(texts)
def test_every_field_of_a_listing_stays_in_its_line(text):
    seat = dict.fromkeys(("name", "status", "machine", "folder", "branch", "presence"), text)
    assert is_harmless(plain.agent_line({**seat, "roles": [text], "lastSeenAt": 1, "listening": True}))
    asked = dict.fromkeys(("subject", "peer", "state", "progress", "role"), text) | {"excerpt": f"{text}?"}
    numbers = dict.fromkeys(("messageId", "threadId", "askedAt", "deadlineAt"), 1)
    assert is_harmless(plain.pending_line("owed", asked | numbers, 0))
    assert is_harmless(plain.thread_line({"id": 1, "status": "open", "subject": text, "members": [text, text]}))
    lease = {"name": text, "holder": text, "note": text, "waiting": [text], "fence": 1, "expiresAt": 0}
    assert is_harmless(plain.lease_line(lease, 0))


@seeded
@given(texts)
@example("日本語")
def test_json_is_exact_and_harmless(text):
    line = output.as_json({"body": text})
    assert is_harmless(line) and json.loads(line) == json.loads(json.dumps({"body": text}))


def test_a_header_gains_its_age_after_a_minute():
    assert plain.header(message(), 60_001) == "#7 thread=3 from=alice"
    assert plain.header(message(kind="system"), 61_000) == "#7 thread=3 from=alice [system] (1m ago)"
    assert plain.header(message(), 3 * 86_400_000 + 1).endswith("(3d ago)")


def test_times_are_written_as_javascript_writes_them():
    assert plain.iso(1_700_000_000_007) == "2023-11-14T22:13:20.007Z"


def test_the_time_to_a_deadline_keeps_its_minutes():
    assert [plain.time_left(seconds * 1000, 0) for seconds in (7199, 3600, 3599, -5)] == ["1h59m", "1h00m", "59m", "0s"]
