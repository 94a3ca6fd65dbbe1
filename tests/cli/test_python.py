"""`Phone` as a bot uses it."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.support import PATIENCE, voicemail
from trunkline import Phone, TrunklineError

PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")


def test_the_examples_of_the_manual_talk_to_each_other(server, alice, bob, tmp_path):
    bot, *askers = ([sys.executable, "-c", example] for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
    with subprocess.Popen(bot, env={**server.env, **bob.env}, cwd=tmp_path) as running:
        try:
            options = {"env": {**server.env, **alice.env}, "cwd": tmp_path, "text": True, "timeout": PATIENCE}
            printed = [subprocess.check_output(asker, **options) for asker in askers]
        finally:
            running.kill()
    assert printed == ["IS THE RUNNER FREE?\n", "LINT\nTEST\n"]
    assert alice.bodies() == bob.bodies() == []


def test_the_manual_names_every_public_method():
    methods = [name for name, _ in inspect.getmembers(Phone) if not name.startswith("_")]
    assert [name for name in methods if not re.search(rf"\b{name}\(", PAGE)] == []


def test_a_refusal_carries_the_apis_error(ann, phone_of):
    with pytest.raises(TrunklineError) as raised:
        phone_of(ann).call("ben", "s" * 201)
    assert (raised.value.status, raised.value.code) == (422, "VALIDATION_ERROR")
    assert "subject" in raised.value.details["fieldErrors"]


def test_a_summary_counts_and_shows_nothing(ann, ben, phone_of):
    number, phone = voicemail(ann, ben, "hi")["id"], phone_of(ben)
    assert phone.summary(wait=PATIENCE)["senders"] == [{"name": "ann", "count": 1}]
    assert phone.summary(after=number)["unacked"] == 0 and phone.ack(number)["skipped"] == 1


@pytest.mark.parametrize("key", ["job 7\n", " job", "clé"])
def test_a_key_that_no_header_can_carry_is_refused_at_once(ann, ben, phone_of, key):
    for write in (phone_of(ann).send, phone_of(ann).ask):
        with pytest.raises(TrunklineError, match="key") as raised:
            write("hi", to="ben", key=key)
        assert raised.value.code == "CLIENT_ERROR"


@pytest.mark.parametrize("name", ["caf\udce9", "x" * 70_000], ids=["not-utf8", "endless"])
def test_a_file_name_that_no_url_can_carry_is_our_error(ann, phone_of, name):
    with pytest.raises(TrunklineError, match="an argument"):
        phone_of(ann).upload(name, b"x")


def test_one_name_in_also_is_not_taken_letter_by_letter(ann, ben, cat, phone_of):
    assert phone_of(ann).call("ben", "s", also="cat")["thread"]["members"] == ["ann", "ben", "cat"]
