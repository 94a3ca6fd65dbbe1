"""The file of `ask --batch`: JSON lines of `{"to", "body", "subject"}`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from trunkline.errors import TrunklineError
from trunkline.terminal import bodies

if TYPE_CHECKING:
    from trunkline.transport.writes import NewQuestion

MAX_QUESTIONS = 50
FORM = 'write each question on a line of its own, like {"to": "bob", "body": "Is it free?", "subject": "runner"}'


def read(path: str) -> list[NewQuestion]:
    data = bodies.read_stdin() if path == "-" else bodies.read_path(path)
    values = _values(bodies.as_text(data, "the batch").removeprefix("\ufeff"))
    questions = [_question(number, value) for number, value in enumerate(values, 1)]
    if not questions:
        raise TrunklineError(f"the batch is empty; {FORM}")
    return questions


def _values(text: str) -> Iterator[object]:
    """Objects that span lines, as jq prints them, and an array of them are read too."""
    decoder, end = json.JSONDecoder(), 0
    while rest := text[end:].lstrip():
        try:
            value, end = decoder.raw_decode(text, len(text) - len(rest))
        except json.JSONDecodeError as error:
            raise TrunklineError(f"line {error.lineno} of the batch is not JSON ({error.msg}); {FORM}") from error
        except (RecursionError, ValueError) as error:
            raise TrunklineError(f"the batch holds something that is no question; {FORM}") from error
        yield from value if isinstance(value, list) else [value]


def _question(number: int, value: object) -> NewQuestion:
    if number > MAX_QUESTIONS:
        raise TrunklineError(f"the batch has over {MAX_QUESTIONS} questions, so none was sent; split it")
    match value:
        case {"to": str(to), "body": str(body), **rest} if to and body:
            subject = rest.pop("subject", None)
            if rest:
                raise TrunklineError(f"question {number} has the unknown field {next(iter(rest))!r}; {FORM}")
            if not isinstance(subject, str | None):
                raise TrunklineError(f'question {number} has a "subject" that is not text; {FORM}')
            return {"to": to, "body": body, "subject": subject or None}
    raise TrunklineError(f'question {number} needs "to" and "body", both as text; {FORM}')
