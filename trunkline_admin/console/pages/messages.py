"""All messages, newest first. A page is found by walking back for a bounded time, in one step if the index helps."""

import time
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.html import format_html, format_html_join

from calls import overview
from calls.models import Delivery, Message
from phonebook.models import Agent
from phonebook.names import OPERATOR
from trunkline_admin.console import long_bodies, search
from trunkline_admin.console.listing import (
    PAGE_ROWS,
    AgentFilter,
    Filter,
    Page,
    Row,
    Section,
    as_id,
    sought_terms,
    unacked_deliveries,
)
from trunkline_admin.console.message_facts import with_details
from trunkline_admin.console.pages.conversation import address_of
from trunkline_admin.console.pages.files import long_body
from trunkline_admin.console.templatetags import console as show
from trunkline_core import clock

BEFORE = "before"
WALK_SECONDS = 0.5
STEP_SECONDS = 0.04
FIRST_STEP_IDS = 500
LONGEST_STEP_IDS = 32_000


class Sender(AgentFilter):
    title, parameter_name, label = "From anyone", "from", "From"
    options = {OPERATOR: "From the operator"}
    agents = Agent.objects.without_operator()

    def condition(self, choice: str) -> Q:
        if choice == OPERATOR:
            return Q(sender=None) | Q(sender__in=Agent.objects.operator())
        return Q(sender_id=as_id(choice)) if choice else Q()


class Reader(AgentFilter):
    title, parameter_name, label = "To anyone", "to", "To"


class Kind(Filter):
    title, parameter_name = "Any kind", "kind"
    options = {
        "unacked": "Unacked",
        "crossed": "Crossed",
        "questions": "Questions",
        "files": "With files",
        "system": "System",
    }

    def condition(self, choice: str) -> Q:
        return {"questions": Q(is_question=True), "files": Q(has_files=True), "system": Q(kind="system")}.get(
            choice, Q()
        )


class Period(Filter):
    title, parameter_name = "Any time", "hours"
    options = {"1": "Last hour", "24": "Last day", "168": "Last week"}


class InThread(Filter):
    """Chosen by a thread's own search box."""

    title, parameter_name = "In any thread", "call"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(str(thread_id), f"In thread #{thread_id}")] if (thread_id := as_id(self.value())) else []

    def condition(self, choice: str) -> Q:
        return Q(thread_id=int(choice)) if choice else Q()


class Walk(Page):
    """Applies the search, `Reader`, `Period` and the kinds that need deliveries itself, one range of ids at a time."""

    # The query of the next page.
    older: str | None = None
    # How far back it came, if its time ran out before the page was full.
    reached: Message | None = None

    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        return {name: value for name, value in super().get_filters_params(params).items() if name != BEFORE}

    def pick_rows(self, request: HttpRequest) -> None:
        newest = Message.objects.order_by("id").values_list("id", flat=True).last() or 0
        hours = as_id(request.GET.get("hours"))
        floor = overview.first_id_since(clock.now() - hours * clock.HOUR if hours else 0)
        below = min(newest + 1, as_id(request.GET.get(BEFORE)) or newest + 1)
        deliveries, key = _deliveries(request), as_id(self.query)
        ids, stopped_at = self._walk(self.queryset.exclude(id=key or 0), request, range(floor, below))
        if len(ids) > PAGE_ROWS:
            self.older = self.get_query_string({BEFORE: ids[PAGE_ROWS - 1]})
        elif stopped_at > floor:
            self.older = self.get_query_string({BEFORE: stopped_at})
            self.reached = Message.objects.filter(id__gte=stopped_at).defer("body").order_by("id").first()
        ids = ids[:PAGE_ROWS]
        if key and key >= floor and BEFORE not in request.GET:
            asked_for = _delivered(self.queryset.filter(id=key), deliveries, range(key, key + 1))
            ids += asked_for.values_list("id", flat=True)
        page = Message.objects.filter(id__in=ids).order_by(*self.get_ordering(request, self.queryset))
        self.result_list = with_details(page).prefetch_related("thread")
        self.result_count = len(self.result_list)

    def _walk(self, messages: QuerySet[Message], request: HttpRequest, among: range) -> tuple[list[int], int]:
        """Up to one id more than a page, and the lowest id that was looked at."""
        ids: list[int] = []
        terms, deliveries = sought_terms(request), _deliveries(request)
        below, step, deadline = among.stop, FIRST_STEP_IDS, time.monotonic() + WALK_SECONDS
        longest = LONGEST_STEP_IDS
        if (few := search.narrowed(messages, terms, below)) is not None:
            messages, step, longest = few, len(among), len(among)
        while below > among.start and len(ids) <= PAGE_ROWS and (started := time.monotonic()) < deadline:
            part = range(max(among.start, below - step), below)
            part = search.affordable(part) if terms else part
            found = search.matching_messages(_delivered(messages, deliveries, part), part, terms)
            ids += found.order_by("-id").values_list("id", flat=True)[: PAGE_ROWS + 1 - len(ids)]
            was_quick = time.monotonic() - started < STEP_SECONDS
            below, step = part.start, min(step * 2, longest) if was_quick else max(step // 2, FIRST_STEP_IDS)
        return ids, below


def _deliveries(request: HttpRequest) -> QuerySet[Delivery] | None:
    """The deliveries of which a message must have one, if the filters ask for any."""
    reader, kind = as_id(request.GET.get("to")), request.GET.get("kind", "")
    of_kind = {"unacked": unacked_deliveries(), "crossed": Delivery.objects.filter(crossed__isnull=False)}
    return of_kind.get(kind, Delivery.objects.all()).filter(agent_id=reader) if reader else of_kind.get(kind)


def _delivered(messages: QuerySet[Message], deliveries: QuerySet[Delivery] | None, among: range) -> QuerySet[Message]:
    if deliveries is None:
        return messages
    return messages.filter(id__in=deliveries.filter(message__gte=among.start, message__lt=among.stop).values("message"))


class MessageAdmin(Section):
    section, noun = "messages", "message"
    is_found_by_id = True
    when_empty = 'No messages yet. An agent writes the first with `trunkline ask NAME -m "Are you there?"`.'
    change_list_template = "console/messages.html"
    list_display = ["message", "in_thread", "sent"]
    list_filter = [Sender, Reader, Kind, Period, InThread]
    ordering = ["-id"]
    search_fields = ["body"]
    search_help_text = 'Words, a "phrase", a file name or #id'
    sortable_by = ()

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return Walk

    def matching(self, query: str) -> Q:
        """Everything, since `Walk` does the matching."""
        return Q()

    @admin.display(description="Message")
    def message(self, message: Row) -> str:
        readers = ", ".join(delivery.agent.name for delivery in message.deliveries.all())
        heading = show.line(f"#{message.id} {message.sender or OPERATOR} → {readers}")
        return format_html(
            '<a class="name" href="{}">{}</a> {}{}',
            address_of(message, message.query),
            heading,
            _marks(message),
            _excerpt(message),
        )

    @admin.display(description="Thread")
    def in_thread(self, message: Row) -> str:
        return show.thread_link(message.thread)

    def sent(self, message: Row) -> str:
        return show.relative(message.created_at)

    def routes(self) -> list[URLPattern]:
        return [
            self.route("<int:message_id>/", self.in_its_thread, "message"),
            self.route("<int:message_id>/text", long_body, "long_body"),
        ]

    def in_its_thread(self, request: HttpRequest, message_id: int) -> HttpResponse:
        return redirect(address_of(get_object_or_404(Message, id=message_id)))


def _marks(message: Message) -> str:
    deliveries = message.deliveries.all()
    marks = {
        ("system", ""): message.kind == "system",
        ("question", ""): message.is_question,
        ("files", ""): message.has_files,
        ("crossed", "warn"): any(delivery.crossed for delivery in deliveries),
        ("unacked", "info"): any(not (delivery.acked_at or delivery.agent.revoked_at) for delivery in deliveries),
    }
    badges = [show.badge(*mark) for mark, applies in marks.items() if applies]
    return format_html("{} " * len(badges), *badges) if badges else ""


def _excerpt(message: Row) -> str:
    """The text around the hits, and the names of the files that have one."""
    text, terms = message.body, message.terms
    if file := long_bodies.file_of(message):
        text = long_bodies.text_of(file) if terms else long_bodies.opening_of(file)
    names = [file.name for file in message.attachments.all() if any(term.pattern.search(file.name) for term in terms)]
    files = format_html_join(" ", '<span class="file">{}</span>', ([show.marked(name, terms)] for name in names))
    return format_html('<span class="excerpt">{}</span>{}', show.marked(search.excerpt(text, terms), terms), files)
