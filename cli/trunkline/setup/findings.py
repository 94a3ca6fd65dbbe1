"""One line of what `doctor` reports."""

from typing import NamedTuple

GOOD, NOTE, BAD = "ok", "note", "FAIL"


class Finding(NamedTuple):
    status: str
    check: str
    message: str
