"""Inputs whose defaults differ for a model."""

from calls import serializers
from trunkline_core import limits
from trunkline_core.fields import Flag, Input, Number, Text, wait_field

THREADS_LISTED = 100
QUESTIONS_LISTED = 30


class ListenInput(Input):
    waitMs = wait_field(25_000)
    ack = Flag(default=False)


class OffsetInput(Input):
    offset = Number(0, 10**9, default=0)


class PhonebookInput(OffsetInput):
    text = Text(limits.SEARCH_CHARS, required=False, allow_blank=True)


class ThreadsInput(serializers.ThreadsInput, OffsetInput):
    limit = Number(1, 100_000, default=THREADS_LISTED)


class PendingInput(serializers.PendingInput):
    limit = Number(1, 100_000, default=QUESTIONS_LISTED)
