"""How values look, in templates and in the lists' columns. Users' text is always escaped on its way in."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from django import template
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from calls.models import Question, Thread
from calls.overview import Backlog
from trunkline.common import plain
from trunkline_admin.console import search
from trunkline_admin.console.search import Term
from trunkline_core import clock

MARKS_PER_TEXT = 1_000
# The ends of a question whose stored names do not speak for themselves.
OUTCOMES = {"expired": "its deadline passed", "hungup": "closed by a hangup", "passed": "passed on"}

register = template.Library()
register.filter("size", plain.size)


@register.filter
def line(text: str | None) -> str:
    """Shows control characters and overrides of text direction, which could hide or reorder what stands there."""
    return plain.escape(text or "")


@register.filter
def marked(text: str | None, terms: Sequence[Term] = ()) -> str:
    """A user's line with the hits of a search marked. It takes its own direction, and leaves its neighbours theirs."""
    return format_html("<bdi>{}</bdi>", _with_marks(text, terms, line)) if text else ""


@register.filter
def marked_lines(text: str, terms: Sequence[Term]) -> SafeString:
    return _with_marks(text.replace("\r\n", "\n"), terms, lambda part: "\n".join(map(line, part.split("\n"))))


def _with_marks(text: str, terms: Sequence[Term], spell: Callable[[str], str]) -> SafeString:
    pairs, done = [], 0
    for hit in islice(search.hits(text, terms), MARKS_PER_TEXT):
        pairs.append((spell(text[done : hit.start()]), spell(hit[0])))
        done = hit.end()
    return format_html("{}{}", format_html_join("", "{}<mark>{}</mark>", pairs), spell(text[done:]))


@register.filter
def with_code(advice: str) -> SafeString:
    """Our own sentences mark commands with backticks."""
    parts = enumerate(advice.split("`"))
    return format_html_join(
        "", "{}", ([format_html("<code>{}</code>", text) if at % 2 else text] for at, text in parts)
    )


@register.filter
def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@register.filter
def age(time: int) -> str:
    return plain.duration(clock.now() - time)


@register.filter
def relative(time: int) -> SafeString:
    ahead = time - clock.now()
    words = f"in {plain.duration(ahead)}" if ahead > clock.SECOND else f"{plain.duration(-ahead)} ago"
    return format_html('<time datetime="{0}" title="{0}">{1}</time>', plain.iso(time), words)


@register.filter
def moment(time: int) -> SafeString:
    """In UTC, until the page's script puts it into the reader's zone."""
    iso = plain.iso(time)
    return format_html('<time datetime="{}" data-local="moment">{} {} UTC</time>', iso, iso[:10], iso[11:19])


@register.simple_tag
def badge(text: str, tone: str = "") -> SafeString:
    return format_html('<span class="badge {}">{}</span>', tone, text)


def link(text: object, route: str, *arguments: object, style: str = "") -> SafeString:
    return format_html('<a class="{}" href="{}">{}</a>', style, reverse(f"admin:{route}", args=arguments), text)


@register.filter
def agent_link(agent: Any, terms: Sequence[Term] = ()) -> SafeString:
    if getattr(agent, "is_operator", False):
        return format_html("<b>{}</b>", agent.name)
    return link(_with_marks(agent.name, terms, line), "agent", agent.id, style="name")


@register.filter
def agent_summary(agent: Any, terms: Sequence[Term] = ()) -> SafeString:
    """Its name and roles, and under them its status and, for a seat, its place."""
    roles = marked(" ".join(f"@{role}" for role in agent.role_names), terms)
    place = " · ".join(filter(None, map(agent.whereabouts.get, ("machine", "folder", "branch"))))
    notes = ([marked(note, terms)] for note in (agent.status, place) if note)
    below = format_html_join("", '<span class="note">{}</span>', notes)
    return format_html('{} <span class="quiet">{}</span>{}', agent_link(agent, terms), roles, below)


def thread_link(thread: Thread, terms: Sequence[Term] = (), style: str = "") -> SafeString:
    return link(format_html("#{} {}", thread.id, marked(thread.subject, terms)), "thread", thread.id, style=style)


@register.filter
def presence_badges(agent: Any) -> SafeString:
    if agent.revoked_at:
        return badge("revoked")
    presence = agent.whereabouts.get("presence")
    badges = {
        ("working", "good"): presence == "working",
        ("idle, can be woken", "good"): presence == "idle" and agent.whereabouts["wakeable"],
        ("idle, cannot be woken", ""): presence == "idle" and not agent.whereabouts["wakeable"],
        ("away", ""): presence == "away",
        ("listening", "good"): agent.listening and presence != "idle",
        ("not listening", ""): not agent.listening and presence is None,
        ("in a loop", "bad"): agent.looping,
        ("paused", "warn"): agent.pause_reason is not None,
    }
    return format_html_join(" ", "{}", ([badge(*words)] for words, applies in badges.items() if applies))


@register.filter
def outcome(question: Question) -> str:
    return OUTCOMES.get(question.outcome or "", question.outcome or "open")


@register.filter
def unacked(backlog: Backlog) -> SafeString:
    if not backlog.unacked:
        return format_html('<span class="quiet">{}</span>', "none unacked")
    unseen = (
        format_html(' <span class="quiet unseen">({} unseen)</span>', f"{backlog.unseen:,}") if backlog.unseen else ""
    )
    return format_html("<b>{}</b> unacked{}", f"{backlog.unacked:,}", unseen)


@register.filter
def oldest(backlog: Backlog) -> str:
    if (message := backlog.oldest) is None:
        return ""
    words = f"#{message.id} from {line(message.sender)}"
    waited = badge(age(message.created_at), "bad" if backlog.stuck else "")
    return format_html("{} {}", link(words, "message", message.id), waited)
