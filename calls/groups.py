"""Changing who is in a thread. A newcomer can read all of it, and one who left nothing newer."""

from collections.abc import Sequence

from django.db.models import Max

from calls import dialing, handover, questions, rate_limit, sql, threads
from calls import serializers as s
from calls.idempotency import once_per_key
from calls.models import Effect, Message, Participant, Thread, Trouble
from calls.sql import Conversation, Links
from calls.store import readers, store_message
from phonebook.agents import require_not_paused
from trunkline_core import limits
from trunkline_core.errors import invalid
from trunkline_core.operations import Caller, Operation
from trunkline_core.wakeups import mailbox, switchboard


@Operation("add-members", "Add agents to a thread. They can read its history.", s.AddInput, keyed=True)
@once_per_key("add-members")
def add_members(caller: Caller, *, thread_id: int, names: Sequence[str]) -> s.Changed:
    require_not_paused(caller)
    named = dict.fromkeys(dialing.dial(caller, name, "names").peer_id for name in names)
    sql.lock_all([thread_id], named)
    present = {member.id: member for member in threads.enter(caller, thread_id).members}
    newcomers = [agent_id for agent_id in named if agent_id not in present]
    if not newcomers:
        return {"thread": threads.view(thread_id), "message": None}
    if sum(member.revoked_at is None for member in present.values()) + len(newcomers) > limits.GROUP_MEMBERS:
        raise invalid("names", f"a thread has {limits.GROUP_MEMBERS} members at most: open another")
    everyone, newest_id = Participant.objects.filter(thread_id=thread_id), _newest_id(thread_id)
    open_hour = everyone.get(agent_id=caller.id).open_hour
    for position, agent_id in enumerate(newcomers, everyone.aggregate(last=Max("position"))["last"] + 1):
        state = {"joined_after": newest_id, "left_after": None, "open_hour": open_hour}
        if not everyone.filter(agent_id=agent_id).update(**state):
            Participant.objects.create(thread_id=thread_id, agent_id=agent_id, position=position, **state)
    conversation = _as_group(caller, thread_id)
    added = ", ".join(member.name for member in conversation.members if member.id in newcomers)
    body = f"{caller.name} added {added} to thread #{thread_id}; its history has what was said before"
    message = store_message(conversation, caller, body, kind="system")
    rate_limit.count_send(caller)
    return {"thread": threads.view(thread_id), "message": message}


@Operation(
    "leave", "Leave a thread. Your questions in it close, and so do those that you owe.", s.LeaveInput, keyed=True
)
@once_per_key("leave")
def leave(caller: Caller, *, thread_id: int) -> s.Changed:
    threads.enter(caller, thread_id)
    conversation = _as_group(caller, thread_id)
    owed = questions.in_thread(conversation).filter(peer_id=caller.id)
    moving = list(owed.filter(role__isnull=False).values_list("id", flat=True))
    message = None
    if readers(conversation, caller.id):
        # A wait goes on while all that was owed moves to other holders.
        links = Links(effect=Effect.PASS.value if moving and not owed.filter(role=None).exists() else None)
        message = store_message(conversation, caller, f"{caller.name} left the thread", kind="system", links=links)
    questions.end(owed.filter(role=None), "left", message and message["id"])
    owed.update(trouble=Trouble.LEFT, due_at=0)
    handover.settle_afterwards(caller, moving)
    questions.end(questions.in_thread(conversation).filter(asker_id=caller.id), "left")
    switchboard.ring_on_commit([mailbox(caller.id)])
    own = Participant.objects.filter(thread_id=thread_id, agent_id=caller.id)
    own.update(left_after=_newest_id(thread_id), open_hour=None)
    if len(readers(conversation, caller.id)) < 2:
        threads.end(thread_id, caller.id, None)
    return {"thread": threads.view(thread_id), "message": message}


def _as_group(caller: Caller, thread_id: int) -> Conversation:
    """From now on a name does not lead to this thread, even if two are left in it."""
    Thread.objects.filter(id=thread_id).update(is_group=True)
    Participant.objects.filter(thread_id=thread_id).update(peer=None)
    return threads.enter(caller, thread_id)


def _newest_id(thread_id: int) -> int:
    return Message.objects.filter(thread_id=thread_id).aggregate(newest=Max("id"))["newest"] or 0
