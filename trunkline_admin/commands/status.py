"""`admin status`: is anyone stuck?"""

from argparse import Namespace
from collections import Counter
from typing import Any

from django.db.models import Count

from calls import operator_mail, overview
from calls.models import Question
from calls.overview import AgentState
from phonebook import seats
from phonebook.leases import list_leases
from phonebook.serializers import Whereabouts
from trunkline.common import plain
from trunkline_admin import notifications
from trunkline_admin.commands.printing import counted, say, say_json
from trunkline_admin.storage.opening import describe
from trunkline_core import clock

THREADS_SHOWN = 20


def status(args: Namespace) -> None:
    states, leases = overview.agent_states(), list_leases()["leases"]
    for_you, warnings = operator_mail.count(), [*filter(None, [operator_mail.obstacle()]), *notifications.failures()]
    whereabouts = seats.describe()
    if args.json:
        asked, owed = _open_questions("asker_id"), _open_questions("peer_id")
        agents = [
            {**_agent_view(it), **whereabouts.get(it.id, {}), "waitingFor": asked[it.id], "owed": owed[it.id]}
            for it in states
        ]
        listed = {"agents": agents, "threads": overview.open_calls(), "leases": leases}
        say_json({"database": describe(), "warnings": warnings, "forOperator": for_you, **listed})
        return
    now = clock.now()
    say(
        f"database: {plain.escape(describe())}",
        *(f"warning: {warning}" for warning in warnings),
        *([f"{counted(for_you, 'message')} for you: run `trunkline admin inbox`"] if for_you else []),
        *_agent_lines(states, whereabouts, now),
        *_thread_lines(now),
        *_lease_lines(leases, now),
    )


def _open_questions(side: str) -> Counter[int]:
    return Counter(dict(Question.objects.open().values_list(side).annotate(Count("id"))))


def _agent_view(state: AgentState) -> dict[str, object]:
    oldest = state.backlog.oldest
    return {
        "name": state.name,
        "status": state.status,
        "lastSeenAt": state.last_seen_at,
        "listening": state.listening,
        "paused": state.paused,
        "pauseReason": state.pause_reason,
        "stuck": state.backlog.stuck,
        "looping": state.looping,
        "unacked": state.backlog.unacked,
        "unseen": state.backlog.unseen,
        "oldestUnacked": oldest
        and {"id": oldest.id, "threadId": oldest.thread_id, "sender": oldest.sender, "createdAt": oldest.created_at},
    }


def _agent_lines(states: list[AgentState], whereabouts: dict[int, Whereabouts], now: int) -> list[str]:
    if not states:
        return ["no agents: invite one with `trunkline admin invite`"]
    listening, stuck = sum(state.listening for state in states), sum(state.backlog.stuck for state in states)
    names = {state.id: plain.escape(state.name) for state in states}
    width = max(map(len, names.values()))
    stuck_first = sorted(states, key=lambda state: not (state.backlog.stuck or state.looping))
    return [
        f"{counted(len(states), 'agent')}, {listening} listening, {stuck} stuck",
        *(
            f"  {names[state.id]:<{width}}  {'  '.join(_remarks(state, whereabouts.get(state.id, {}), now))}"
            for state in stuck_first
        ),
    ]


def _remarks(state: AgentState, seat: Whereabouts, now: int) -> list[str]:
    remarks = ["listening" if state.listening else f"seen {plain.ago(state.last_seen_at, now)}"]
    if "presence" in seat:
        remarks.append(seat["presence"])
    if state.backlog.stuck:
        remarks.append("STUCK")
    if state.looping:
        remarks.append("LOOPING")
    if oldest := state.backlog.oldest:
        origin = (
            f"from {plain.escape(oldest.sender)} in thread #{oldest.thread_id}, {plain.ago(oldest.created_at, now)}"
        )
        remarks.append(f"{state.backlog.unacked} unacked ({state.backlog.unseen} unseen), oldest #{oldest.id} {origin}")
    if state.paused:
        remarks.append(f"paused ({plain.quoted(state.pause_reason)})" if state.pause_reason else "paused")
    if state.status:
        remarks.append(plain.quoted(state.status))
    return remarks


def _thread_lines(now: int) -> list[str]:
    total = overview.open_threads().count()
    shown: list[Any] = overview.open_calls(THREADS_SHOWN)
    return [
        counted(total, "open thread") + (f", the latest {len(shown)} (--json has all):" if total > len(shown) else ""),
        *(f"  {plain.thread_line(thread)}  {plain.ago(thread['lastActivityAt'], now)}" for thread in shown),
    ]


def _lease_lines(leases: list[Any], now: int) -> list[str]:
    return [f"{counted(len(leases), 'lease')} held", *(f"  {plain.lease_line(lease, now)}" for lease in leases)]
