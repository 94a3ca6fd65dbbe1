"""What an endpoint has not been told yet, in words. Without TRUNKLINE_NOTIFY_EXCERPT they are names and counts."""

from collections.abc import Collection
from dataclasses import dataclass, field

from django.conf import settings
from django.db.models import Count, Max

from calls import overview
from calls.models import Cursor, Delivery, Message
from phonebook.models import Agent
from trunkline.common import plain
from trunkline_admin.commands.printing import counted
from trunkline_admin.models import Endpoint
from trunkline_core import clock

NAMES_LISTED = 10
NAME_CHARS = 40
EXCERPT_CHARS = 200
# Chat services make mentions, links and tags of these. Their look-alikes mean nothing to any of them.
_LOOK_ALIKES = str.maketrans("<>@[]&", "‹›＠［］＆")


@dataclass
class News:
    lines: list[str] = field(default_factory=list)
    # The endpoint's columns, once it has been told.
    marks: dict[str, int] = field(default_factory=dict)


def gather(endpoint: Endpoint) -> News:
    news = News()
    _add_mail(news, endpoint.mail_through)
    _add_stuck(news, endpoint.stuck_below)
    _add_loops(news, endpoint.loops_through)
    return news


def _add_mail(news: News, after_id: int) -> None:
    mail = Delivery.objects.filter(agent__in=Agent.objects.operator(), acked_at=None, message_id__gt=after_id)
    if not (senders := list(mail.values_list("sender__name").annotate(Count("id"), Max("message_id")))):
        return
    total, newest_id = sum(row[1] for row in senders), max(row[2] for row in senders)
    names = _listed([row[0] or "the server" for row in senders])
    news.lines.append(f"{counted(total, 'message')} for you from {names}. Run: trunkline admin inbox")
    news.marks["mail_through"] = newest_id
    if settings.NOTIFY_EXCERPT:
        body = Message.objects.values_list("body", flat=True).get(id=newest_id)
        news.lines.append(f"Message {newest_id}: {_harmless(body, EXCERPT_CHARS)}")


def _add_stuck(news: News, since_id: int) -> None:
    """An agent has become stuck if its oldest unacked message is among those that have grown old since."""
    young_id = overview.first_id_since(clock.now() - overview.STUCK_AFTER_MS + 1)
    if young_id <= since_id:
        return
    news.marks["stuck_below"] = young_id
    aged = Delivery.objects.filter(acked_at=None, message_id__gte=since_id, message_id__lt=young_id)
    present = aged.filter(agent__away_since=None)  # mail for a seat that is away is meant to wait
    backlogs = overview.backlogs(set(present.values_list("agent_id", flat=True).distinct()))
    if stuck := [key for key, mail in backlogs.items() if mail.stuck and mail.oldest and mail.oldest.id >= since_id]:
        news.lines.append(
            f"Stuck, with mail unacked for {overview.STUCK_AFTER_MS // clock.MINUTE} minutes: {_named(stuck)}"
        )


def _add_loops(news: News, after: int) -> None:
    """Also those that have ended since. A second's delay lets every earlier flag commit first."""
    flagged = Cursor.objects.filter(looping_since__range=(after + 1, clock.now() - clock.SECOND))
    if begun := dict(flagged.values_list("agent_id", "looping_since")):
        news.lines.append(f"Warned of a loop of messages: {_named(begun)}")
        news.marks["loops_through"] = max(since or 0 for since in begun.values())


def _named(agent_ids: Collection[int]) -> str:
    return _listed(list(Agent.objects.filter(id__in=agent_ids).values_list("name", flat=True)))


def _listed(names: list[str]) -> str:
    rest = f" and {len(names) - NAMES_LISTED} more" if names[NAMES_LISTED:] else ""
    return ", ".join(_harmless(name, NAME_CHARS) for name in sorted(names)[:NAMES_LISTED]) + rest


def _harmless(text: str, longest: int) -> str:
    line = " ".join(text.split())
    return plain.escape(line[:longest]).translate(_LOOK_ALIKES) + ("…" if line[longest:] else "")
