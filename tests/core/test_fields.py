import pytest

from calls import serializers
from tests.in_process import refused
from trunkline_core.fields import from_text, validate
from trunkline_core.http import parse_object

ASK = {"threadId": 1, "body": "x"}


def test_fields_reach_a_service_in_snake_case_untrimmed_and_without_strangers():
    given = {"replyTo": 7.0, "body": " x\n", "ackThrough": 0, "stranger": 1, "reply_to": 9}
    arguments = validate(serializers.SendInput, given)
    assert arguments == {"reply_to": 7, "body": " x\n", "ack_through": 0, "if_current": False}
    assert type(arguments["reply_to"]) is int


@pytest.mark.parametrize(
    ("field", "value", "rule"),
    [
        ("body", "", "cannot be empty"),
        ("body", None, "cannot be null"),
        ("body", 7, "must be a string"),
        ("body", ["x"], "must be a string"),
        ("body", "a\0b", "NUL"),
        ("body", "é\ud800", "lone surrogate"),
        ("body", "x" * 65_537, "limit is 65536: send it as an attachment"),
        ("subject", "\U0001f4de" * 201, "limit is 200"),
        *(("threadId", value, "whole number") for value in ("1", True, 1.5, 0, 2**63, 1e400, float("nan"), [1])),
        ("ackThrough", -1, "from 0"),
        ("waitMs", 60_001, "to 60000"),
        *(("ifCurrent", value, "true or false") for value in (1, "true", [])),
        ("attachments", "1", "must be a list"),
        ("attachments", [1, "2"], "item 2 must be a whole number"),
        ("attachments", [None], "item 1 cannot be null"),
        ("attachments", [1] * 11, "limit is 10"),
        ("files", ["a"], "item 1 must be a JSON object"),
        ("files", [None], "item 1 "),
        ("files", [{"name": "a"}], "item 1 text is required"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_refusal_names_the_field_and_the_rule(field, value, rule):
    with refused("VALIDATION_ERROR", f"{field}: ", rule) as refusal:
        validate(serializers.AskInput, {**ASK, field: value})
    assert list(refusal.value.details["fieldErrors"]) == [field]


def test_the_limits_themselves_are_allowed():
    given = {"threadId": 2**63 - 1, "body": "\U0001f4de" * 65_536, "subject": "s" * 200, "waitMs": 60_000}
    assert validate(serializers.AskInput, given)["thread_id"] == 2**63 - 1


def test_all_mistakes_are_named_at_once():
    with refused("VALIDATION_ERROR", "to: is required", "subject: is required", "body: must be a string"):
        validate(serializers.CallInput, {"body": 1})


@pytest.mark.parametrize("status", ["Open", 1, ["open"], ""])
def test_a_choice_is_one_of_its_words(status):
    with refused("VALIDATION_ERROR", "status: must be one of open, ended, all"):
        validate(serializers.ThreadsInput, {"status": status})


def test_a_shared_serializer_keeps_nothing_of_the_last_request():
    validate(serializers.SendInput, {**ASK, "ifCurrent": True, "attachments": [1]})
    assert validate(serializers.SendInput, {}) == {"if_current": False}


def test_text_from_a_query_gets_its_type_only_where_the_field_has_one():
    texts = {"threadId": " #3", "afterId": "-1", "newest": "TRUE", "stranger": "1"}
    assert from_text(serializers.HistoryInput, texts) == {"threadId": 3, "afterId": -1, "newest": True}
    assert from_text(serializers.SearchInput, {"text": "100", "from": "42"}) == {"text": "100", "from": "42"}


@pytest.mark.parametrize("text", ["1.5", "1e3", "1_000", "٣", "9" * 5000, "#"], ids=lambda text: ascii(text[:5]))
def test_text_that_is_no_plain_number_is_refused(text):
    with refused("VALIDATION_ERROR", "threadId"):
        validate(serializers.HistoryInput, from_text(serializers.HistoryInput, {"threadId": text}))


@pytest.mark.parametrize(("body", "data"), [(b"", {}), (b" \r\n", {}), (b'\xef\xbb\xbf{"a": 1}', {"a": 1})])
def test_a_missing_body_is_an_empty_object_and_a_byte_order_mark_is_skipped(body, data):
    assert parse_object(body) == data


@pytest.mark.parametrize("body", [b"{", b"[]", b"null", b'{"a": "\xff"}', b"[" * 100_000, b"9" * 5000], ids=len)
def test_a_body_that_is_no_json_object_is_a_refusal(body):
    assert parse_object(body).code == "VALIDATION_ERROR"
