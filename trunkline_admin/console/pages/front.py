"""The front page: is anyone stuck?"""

from dataclasses import dataclass
from typing import Any

from calls import overview
from calls.overview import AgentState, Hour
from phonebook import leases
from phonebook.presence import running_servers
from trunkline.terminal import plain
from trunkline_admin.console.listing import unacked_deliveries
from trunkline_core import clock, dialect

AGENTS_SHOWN = 25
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
    held, hours = leases.held(now), overview.traffic()
    return {
        "title": "Overview",
        "serving": running_servers().exists(),
        "stuck": stuck[:STUCK_NAMED],
        "stuck_count": len(stuck),
        "stuck_minutes": overview.STUCK_AFTER_MS // clock.MINUTE,
        "agents": agents[:AGENTS_SHOWN],
        "agent_count": len(agents),
        "listening_count": sum(agent.listening for agent in agents),
        "unacked_count": unacked_deliveries().values("message_id").distinct().count(),
        "threads": overview.open_calls(ROWS_SHOWN),
        "thread_count": overview.open_threads().count(),
        "leases": held.order_by("name")[:ROWS_SHOWN],
        "lease_count": held.count(),
        "bars": _bars(hours),
        "traffic": sum(hour.messages for hour in hours),
        "peak": max(hour.messages for hour in hours),
    }


def _urgency(agent: AgentState) -> tuple[float, bool, bool]:
    """Those whose mail has waited longest come first, then the paused, then those who listen."""
    oldest = agent.backlog.oldest
    return oldest.created_at if oldest else float("inf"), not agent.paused, not agent.listening


def _bars(hours: list[Hour]) -> list[Bar]:
    peak = max(1, *(hour.messages for hour in hours))
    bars = []
    for place, hour in enumerate(hours):
        height = max(3, round(PLOT_HEIGHT * hour.messages / peak)) if hour.messages else 1
        x, labelled = f"{100 * place / len(hours):.2f}", place % HOURS_PER_LABEL == 0
        bars.append(Bar(plain.iso(hour.starts_at), hour.messages, x, PLOT_HEIGHT - height, height, labelled))
    return bars
