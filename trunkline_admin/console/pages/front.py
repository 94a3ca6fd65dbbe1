"""The front page: what needs the person, and is anyone stuck?"""

from dataclasses import dataclass
from typing import Any

from calls import loops, operator_mail, overview
from calls.models import Message, Question
from calls.overview import AgentState, Hour
from phonebook import leases
from phonebook.models import Agent
from phonebook.presence import running_servers
from trunkline.common import plain
from trunkline_admin import notifications
from trunkline_admin.console import agent_facts, message_facts
from trunkline_admin.console.listing import Row, unacked_deliveries
from trunkline_admin.console.pages import needs_you
from trunkline_admin.console.pages.leases import with_queues
from trunkline_core import clock, dialect

AGENTS_SHOWN = 25
NEEDS_SHOWN = 20
ROWS_SHOWN = 8
STUCK_NAMED = 3
HOURS_PER_LABEL = 4
PLOT_HEIGHT = 80


@dataclass(frozen=True)
class Bar:
    """One hour of the chart: `x` in percent of its width, the rest in pixels."""

    iso: str
    messages: int
    x: str
    y: int
    height: int
    labelled: bool


def context() -> dict[str, Any]:
    now = dialect.database_now()
    agents = sorted(overview.agent_states(), key=_urgency)
    stuck = [agent for agent in agents if agent.backlog.stuck]
    looping = [agent for agent in agents if agent.looping]
    needs = Message.objects.filter(id__in=needs_you.first_ids(NEEDS_SHOWN)).select_related("thread")
    waiting = sorted(message_facts.to_read(needs), key=lambda message: not message.needs_answer)
    questions = Question.objects.open()
    held, hours = leases.held(now), overview.traffic()
    return {
        "title": "Overview",
        "serving": running_servers().exists(),
        "warnings": [*filter(None, [operator_mail.obstacle()]), *notifications.failures()],
        "needs": waiting,
        "dismissable": [message.id for message in waiting if not message.needs_answer],
        "needs_count": operator_mail.count(),
        "looping": looping[:STUCK_NAMED],
        "looping_count": len(looping),
        "loop_symptom": loops.SYMPTOM,
        "questions": questions.select_related("asker", "peer", "thread").order_by("message_id")[:ROWS_SHOWN],
        "question_count": questions.count(),
        "stuck": stuck[:STUCK_NAMED],
        "stuck_count": len(stuck),
        "stuck_minutes": overview.STUCK_AFTER_MS // clock.MINUTE,
        "agents": _rows_of(agents[:AGENTS_SHOWN]),
        "agent_count": len(agents),
        "listening_count": sum(agent.listening for agent in agents),
        "unacked_count": unacked_deliveries().values("message_id").distinct().count(),
        "threads": overview.open_calls(ROWS_SHOWN),
        "thread_count": overview.open_threads().count(),
        "leases": with_queues(held.order_by("name")[:ROWS_SHOWN]),
        "lease_count": held.count(),
        "bars": _bars(hours),
        "traffic": sum(hour.messages for hour in hours),
        "peak": max(hour.messages for hour in hours),
    }


def _urgency(agent: AgentState) -> tuple[bool, float, bool, bool, int]:
    """Those in a loop come first, then those whose mail has waited longest, the paused, and those who listen.

    Of the rest, those that were seen today come before the seats that sessions have left behind.
    """
    oldest, days_unseen = agent.backlog.oldest, (clock.now() - agent.last_seen_at) // clock.DAY
    waiting_since = oldest.created_at if oldest else float("inf")
    return not agent.looping, waiting_since, not agent.paused, not agent.listening, max(0, days_unseen)


def _rows_of(agents: list[AgentState]) -> list[Row]:
    by_id = Agent.objects.in_bulk([agent.id for agent in agents])
    rows = [by_id[agent.id] for agent in agents]
    agent_facts.add_to(rows)
    return rows


def _bars(hours: list[Hour]) -> list[Bar]:
    peak = max(1, *(hour.messages for hour in hours))
    bars = []
    for place, hour in enumerate(hours):
        height = max(3, round(PLOT_HEIGHT * hour.messages / peak)) if hour.messages else 1
        x, labelled = f"{100 * place / len(hours):.2f}", place % HOURS_PER_LABEL == 0
        bars.append(Bar(plain.iso(hour.starts_at), hour.messages, x, PLOT_HEIGHT - height, height, labelled))
    return bars
