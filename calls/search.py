"""An agent's search in its own threads."""

import re

from django.db.models import Exists, Min, OuterRef, Q, QuerySet

from calls import letter_sql, paging, threads
from calls import serializers as s
from calls.models import Message, Participant, Thread
from calls.search_index import BODIES, SUBJECTS
from phonebook import names
from phonebook.models import Agent
from trunkline_core import limits
from trunkline_core.operations import Caller, Operation

LEAD_IN_CHARS = 60


@Operation(
    "search",
    "Find text in your messages and subjects, in any case. Gives excerpts, newest first.",
    s.SearchInput,
    writes=False,
    lengthy=True,
)
def search(
    caller: Caller,
    *,
    text: str,
    thread_id: int | None = None,
    sender: str | None = None,
    before_id: int = limits.LARGEST_ID,
    limit: int = 20,
) -> s.Messages:
    """A thread whose subject matches is found as its first message."""
    own, scope = Participant.objects.filter(agent_id=caller.id), Message.objects.all()
    if thread_id is not None:
        own = own.filter(thread_id=thread_id)
        scope = scope.filter(thread_id=thread_id, id__lt=threads.readable_below(caller, thread_id))
    if sender is not None:
        scope = scope.filter(_written_by(sender))
    scope = scope.filter(Exists(own.filter(thread_id=OuterRef("thread_id")).exclude(left_after__lt=OuterRef("id"))))
    ids = {*_by_body(scope, own, text, before_id, limit), *_by_subject(scope, own, text, before_id, limit)}
    letters = letter_sql.letters(caller.id, sorted(ids, reverse=True)[:limit])
    return {"messages": [_around(text, view) for view in paging.render(caller, letters)]}


def _by_body(scope: QuerySet[Message], own: QuerySet[Participant], text: str, below: int, limit: int) -> list[int]:
    matches = scope.filter(body__mentions=text, id__lt=below).order_by("-id").values_list("id", flat=True)
    candidates = BODIES.candidates(text, below)
    ids = list(matches.filter(id__in=candidates.ids)[:limit])
    if len(ids) == limit or candidates.are_all:
        return ids
    return list(matches.filter(thread_id__in=own.values("thread_id"))[:limit])


def _by_subject(scope: QuerySet[Message], own: QuerySet[Participant], text: str, below: int, limit: int) -> list[int]:
    candidates = SUBJECTS.candidates(text)
    among = candidates.ids if candidates.are_all else own.values_list("thread_id", flat=True)
    named = Thread.objects.filter(id__in=among, subject__mentions=text)
    firsts = scope.filter(thread_id__in=named.values("id")).values("thread_id").annotate(first=Min("id"))
    return list(firsts.filter(first__lt=below).order_by("-first").values_list("first", flat=True)[:limit])


def _written_by(name: str) -> Q:
    """Revoked agents too: their messages are still in the threads."""
    named = list(Agent.objects.filter(name=name).values_list("id", flat=True))
    if names.is_the_person(name):
        return Q(sender=None) | Q(sender_id__in=named)
    return Q(sender_id__in=named or [names.find(name, "from")])


def _around(text: str, view: s.MessageShape) -> s.MessageShape:
    hit = re.search(re.escape(text), view["body"], re.IGNORECASE)
    start = max(0, hit.start() - LEAD_IN_CHARS) if hit else 0
    return paging.excerpt(view, start, paging.EXCERPT_CHARS + len(text))
