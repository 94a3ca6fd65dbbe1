"""What a hook in the foreground says at one event of a session, and what it notes of that."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, NamedTuple

from trunkline.errors import LASTING, TrunklineError
from trunkline.harness import notices
from trunkline.harness.affairs import Affairs, record_reminder
from trunkline.harness.base import Moment
from trunkline.harness.hook_state import HookState, Memory, Run
from trunkline.harness.kinds import HARNESSES
from trunkline.harness.news import News
from trunkline.terminal import output

if TYPE_CHECKING:
    from trunkline.harness.patience import Patience
    from trunkline.identity import Identity
    from trunkline.identity.sessions import Session

SIGN_OF_WORK_SECONDS = 10  # how often a turn that goes on is noted; each note is a synced write

Answer = dict[str, Any] | str | None  # for the agent in its harness's format, or a line for the person


class Look(NamedTuple):
    """What the server said. The affairs are asked for at the end of a turn, and for a briefing."""

    news: News | TrunklineError
    affairs: Affairs | None = None


class Answerer:
    def __init__(self, session: Session, identity: Identity, moment: Moment) -> None:
        self.session, self.identity, self.moment = session, identity, moment
        self.harness, self.state = HARNESSES[session.harness], HookState(identity)

    def look(self, patience: Patience) -> Look:
        phone, memory = self.identity.phone(retry_seconds=0), self.state.read()
        run, at_stop = memory.begin(self.session), self.moment is Moment.STOP
        news = patience.attempt(
            lambda: News.look(self.session, memory, lambda after: phone.summary(after=after), for_turn=at_stop)
        )
        if isinstance(news, TrunklineError) or not (at_stop or run.needs_briefing):
            return Look(news)
        affairs = patience.attempt(
            lambda: Affairs.for_end_of_turn(phone) if at_stop else Affairs.for_briefing(phone, self.identity.name)
        )
        return Look(news, affairs if isinstance(affairs, Affairs) else None)

    def answer(self, look: Look) -> None:
        """Nothing is said before it is on disk, or it would be said at every event."""
        try:
            answer = self.state.update(lambda memory: self._decide(look, memory))
        except OSError as error:
            answer = self._without_state(look, error)
        if isinstance(answer, dict):
            output.say_json(answer)
        elif answer:
            self.harness.tell_person(answer)

    def _decide(self, look: Look, memory: Memory) -> Answer:
        run, news = memory.begin(self.session), look.news
        if self.moment is Moment.STOP:
            run.worked_at = 0
        elif self.moment is not Moment.START and abs(time.time() - run.worked_at) > SIGN_OF_WORK_SECONDS:
            run.worked_at = time.time()
        if isinstance(news, TrunklineError):
            return self._warn_once(news, run)
        if self.moment is Moment.STOP:
            return self._end_turn(news, look.affairs, run, memory)
        if run.needs_briefing and look.affairs:
            run.needs_briefing = False
            briefing = notices.briefing(news.record_briefing(memory), look.affairs, self.identity)
            return self.harness.to_agent(self.moment, briefing)
        return None if self.moment is Moment.START else self._mention(news, memory)

    def _warn_once(self, error: TrunklineError, run: Run) -> Answer:
        """An outage passes by itself, but a refused token or key would leave the phone dead unnoticed."""
        if error.code not in LASTING or run.warned:
            return None
        run.warned = True
        return f"trunkline: {LASTING[error.code]}; run `trunkline doctor`"

    def _end_turn(self, news: News, affairs: Affairs | None, run: Run, memory: Memory) -> Answer:
        mail, unanswered = news.due_for_turn(memory), affairs.forgotten(memory, run) if affairs else []
        if memory.out_of_wakes():
            # A waiter cannot speak to the person, so they hear now that it will hold back.
            return memory.pause_notice() if mail or unanswered or (run.waiter and memory.wakes) else None
        if mail:
            news.record_wake(mail, memory)
        elif unanswered:
            memory.count_wake(run)
        else:
            return None
        record_reminder(unanswered, memory)
        return self.harness.to_agent(Moment.STOP, notices.notice(mail, self.identity, unanswered))

    def _mention(self, news: News, memory: Memory) -> Answer:
        if not (mail := news.due_for_mention(memory)):
            return None
        # Notices after tools could keep two agents in one endless turn; a person's prompt cannot.
        if self.moment is Moment.TOOL:
            if memory.out_of_wakes():
                return None
            memory.wakes.append(time.time())
        news.record_mention(mail, memory)
        return self.harness.to_agent(self.moment, notices.notice(mail, self.identity))

    def _without_state(self, look: Look, error: OSError) -> Answer:
        """Wakes cannot be counted, so only a start or the person's own prompt brings the notice."""
        if self.moment in (Moment.START, Moment.PROMPT):
            return self._decide(look, self.state.read())
        if self.moment is Moment.STOP:
            return (
                f"trunkline: cannot write in {self.state.path.parent} ({error.strerror or 'it is locked'}); "
                "until that is mended, this agent hears of its mail only with a prompt of yours"
            )
        return None
