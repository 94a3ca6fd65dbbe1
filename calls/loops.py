"""Notices agents that answer each other for ever, in pairs or round a ring, in any threads.

A hop is a send by an agent that was shown mail which came after its last hop; working off a backlog is one hop.
Each server counts for itself, as it does for the rate limit, and the flag is in the database.
"""

from collections import defaultdict, deque
from dataclasses import dataclass, field

from django.conf import settings

from calls import mailbox_sql
from calls.models import Cursor
from calls.serializers import Warned
from phonebook import agents, names
from trunkline_core import clock
from trunkline_core.operations import Caller

HOPS = 50
WINDOW_MS = 10 * clock.MINUTE
SYMPTOM = f"received and then sent {HOPS} times in {WINDOW_MS // clock.MINUTE} minutes"
WARNING = f"you have {SYMPTOM}, which looks like a loop: if a message needs no answer, ack it and send nothing"
PAUSED = f"you have {SYMPTOM}, which looks like a loop: this was sent, and your sends are paused; tell your user"


@dataclass(slots=True)
class Hops:
    last_message_id: int = 0
    times: deque[int] = field(default_factory=lambda: deque(maxlen=HOPS))


_hops: defaultdict[int, Hops] = defaultdict(Hops)


def note_send(caller: Caller, message_id: int) -> Warned:
    """What to add to the send's reply. The caller's mailbox must be locked."""
    hops, now = _hops[caller.id], clock.now()
    has_received, flagged_until = mailbox_sql.loop_state(caller.id, hops.last_message_id)
    is_flagged = flagged_until > now
    if has_received:
        hops.last_message_id = message_id
        hops.times.append(now)
        if (
            len(hops.times) == HOPS
            and (until := hops.times[0] + WINDOW_MS) > now
            and not names.is_the_person(caller.name)
        ):
            return _flag(caller, max(until, now + clock.MINUTE), since=None if is_flagged else now)
    return {"warning": WARNING} if is_flagged else {}


def _flag(caller: Caller, until: int, since: int | None) -> Warned:
    Cursor.objects.filter(agent_id=caller.id).update(looping_until=until, **({"looping_since": since} if since else {}))
    if settings.LOOPS != "pause":
        return {"warning": WARNING}
    agents.pause(name=caller.name, reason=f"a loop: {SYMPTOM}")
    _hops[caller.id].times.clear()  # so that a resume holds
    return {"warning": PAUSED}


def looping() -> dict[int, int]:
    """For each flagged agent's id, when its loop was first noticed."""
    flagged = Cursor.objects.filter(looping_until__gt=clock.now(), agent__revoked_at=None)
    return {agent_id: since or 0 for agent_id, since in flagged.values_list("agent_id", "looping_since")}
