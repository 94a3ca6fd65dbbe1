"""Text that may hold NUL, which 0.2 allowed and PostgreSQL cannot store.

NUL is kept as U+FFFF "0", and U+FFFF, a non-character, is doubled. Both databases use the same form.
"""

import re
from typing import TYPE_CHECKING, Any

from django.db import models

if TYPE_CHECKING:
    TextField = models.TextField[Any, Any]
else:
    TextField = models.TextField

MARK = "\uffff"
_ESCAPED = re.compile(f"{MARK}[{MARK}0]")


def pack(text: str) -> str:
    return text.replace(MARK, MARK * 2).replace("\0", f"{MARK}0")


def unpack(stored: str) -> str:
    if MARK not in stored:
        return stored
    return _ESCAPED.sub(lambda escape: MARK if escape[0] == MARK * 2 else "\0", stored)


class ExactText(TextField):
    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else pack(str(value))

    def from_db_value(self, value: str | None, *_: object) -> str | None:
        return None if value is None else unpack(value)
