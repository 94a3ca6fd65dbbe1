"""What an agent has under way besides its mail: questions in both directions, and leases."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from trunkline.errors import TrunklineError

if TYPE_CHECKING:
    from trunkline.harness.hook_state import Memory, Run
    from trunkline.phone import Phone
    from trunkline.shapes import Pending, Question

MOST_QUESTIONS = 500  # of each list


class Affairs(NamedTuple):
    pending: Pending
    name: str | None = None
    leases: int = 0

    @classmethod
    def for_briefing(cls, phone: Phone, name: str | None) -> Affairs:
        name = name or phone.checkin()["name"]
        return cls(_pending(phone), name, sum(lease["holder"] == name for lease in phone.leases()["leases"]))

    @classmethod
    def for_end_of_turn(cls, phone: Phone) -> Affairs:
        return cls(_pending(phone))

    def forgotten(self, memory: Memory, own: Run) -> list[Question]:
        """Those that were acked and not answered, and have not kept the agent going yet."""
        owed = {_mark(question): question for question in self.pending["owed"]}
        memory.reminded = [mark for mark in memory.reminded if mark in owed]
        if any(run.is_working() for run in memory.runs.values() if run is not own):
            return []  # that session may be at it, and is reminded when it stops
        return [each for mark, each in owed.items() if each["state"] == "acked" and mark not in memory.reminded]


def record_reminder(questions: list[Question], memory: Memory) -> None:
    memory.reminded += map(_mark, questions)


def _mark(question: Question) -> str:
    return f"{question['messageId']}@{question['askedAt']}"  # ids repeat after a restore


def _pending(phone: Phone) -> Pending:
    try:
        return phone.pending(limit=MOST_QUESTIONS)
    except TrunklineError as error:
        if error.status != 404:
            raise
        return {"waitingFor": [], "owed": []}  # an earlier server keeps no questions
