"""Which of an agent's unacked mail is news for one of its sessions, and what a notice of it changes.

A message is for one session at a time. Looking asks the server and holds no lock; the methods that act on a look run
under the state file's lock, and check again what another hook may have changed since.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from trunkline.harness.kinds import HARNESSES
from trunkline.identity import sessions

if TYPE_CHECKING:
    from trunkline.harness.hook_state import Memory, Run
    from trunkline.identity.sessions import Session
    from trunkline.shapes import Summary


class News(NamedTuple):
    session: Session
    unacked: Summary  # the whole mailbox
    mail: Summary | None = None  # the part that this session may need to hear of

    @classmethod
    def look(cls, session: Session, memory: Memory, summary: Callable[[int], Summary], *, for_turn: bool) -> News:
        """`summary` counts the mail above an id. It is asked from 0 first, since ids repeat after a restore."""
        news = cls(session, summary(0))
        if not news.unacked["unacked"]:
            return news
        run, left_to_others = news._standing(memory)
        after = max(left_to_others, 0 if run.compacted else run.rung if for_turn else run.told)
        if news.unacked["newestId"] <= after:
            return news
        return news._replace(mail=summary(after) if after else news.unacked)

    def due_for_turn(self, memory: Memory) -> Summary | None:
        """Mail that is worth waking the agent or keeping it going; also if it was mentioned and never opened."""
        run, mail = self._own_mail(memory)
        if mail and mail["newestId"] > run.rung and (mail["newestId"] > run.told or mail["unseen"] or run.compacted):
            return mail
        return None

    def due_for_mention(self, memory: Memory) -> Summary | None:
        """Mail that is worth a line in a turn that goes on anyway."""
        run, mail = self._own_mail(memory)
        if mail and (run.compacted or (mail["unseen"] and mail["newestId"] > max(run.told, run.briefed))):
            return mail
        return None

    def record_mention(self, mail: Summary, memory: Memory) -> None:
        run = memory.run(self.session.name)
        run.compacted = False
        if mail["newestId"] > run.told:
            run.told, run.told_sent_at = mail["newestId"], mail.get("newestAt", 0)

    def record_wake(self, mail: Summary, memory: Memory) -> None:
        self.record_mention(mail, memory)
        run = memory.run(self.session.name)
        run.rung = mail["newestId"]
        memory.count_wake(run)

    def record_briefing(self, memory: Memory) -> Summary | None:
        """The mail for a briefing to name. It is not mentioned again, but may still keep the agent going."""
        run, mail = self._own_mail(memory)
        if self.unacked["unacked"] and not self._standing(memory)[1]:
            mail = self.unacked
        run.compacted, run.briefed = False, mail["newestId"] if mail else 0
        run.told_sent_at = self.unacked.get("newestAt", 0) if run.briefed > run.told else run.told_sent_at
        return mail

    def _own_mail(self, memory: Memory) -> tuple[Run, Summary | None]:
        if not self.unacked["unacked"]:
            run = memory.run(self.session.name)
            run.compacted = False  # nothing was lost with the context
            return run, None
        run, left_to_others = self._standing(memory)
        return run, self.mail if self.mail and self.mail["newestId"] > left_to_others else None

    def _standing(self, memory: Memory) -> tuple[Run, int]:
        """This session's run, and the id up to which the mail is left to other sessions."""
        newest, sent_at = self.unacked["newestId"], self.unacked.get("newestAt", 0)
        for each in memory.runs.values():
            if newest <= max(each.told, each.briefed) and sent_at > each.told_sent_at > 0:
                each.forget_notices()  # a later message has an id again: a restore
        own = memory.run(self.session.name)
        held = (self._held_by(name, run, own) for name, run in memory.runs.items() if run is not own)
        return own, max(held, default=0)

    def _held_by(self, name: str, run: Run, own: Run) -> int:
        """Another live session keeps what it was told of, unless it has stopped work with none of the mail opened."""
        opened = self.unacked["unacked"] - self.unacked["unseen"]
        if run.worked_at and not self.unacked["unseen"] and self.unacked["newestId"] > own.told:
            held = self.unacked["newestId"]  # it may have read the mail unasked, by `listen` or `inbox`
        else:
            held = run.told if opened or run.is_working() else 0
        return held if held and self._is_live(name, run) else 0

    def _is_live(self, name: str, run: Run) -> bool:
        from trunkline.identity import processes

        other = sessions.named(name)
        if other is None or other.ended:
            return False
        if other.shares_process_with(self.session) and run.rung_at < self.session.began_at:
            return False
        if HARNESSES[other.harness].shares_seat:  # nothing shows that one of its chats was closed
            return run.is_working()
        return not (processes.has_ended(other.process) or processes.is_suspended(other.process))
