"""All messages, newest first. No index covers a search, so a page is found by walking back for a bounded time."""

import re
import time
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.html import format_html

from calls import overview
from calls.models import Delivery, Message, Thread
from phonebook.models import Agent
from phonebook.names import OPERATOR
from trunkline_admin.console.listing import PAGE_ROWS, AgentFilter, Filter, Page, Row, Section, as_id
from trunkline_admin.console.pages.conversation import address_of, with_details
from trunkline_admin.console.templatetags import console as show
from trunkline_core import clock

BEFORE = "before"
WALK_SECONDS = 0.5
STEP_SECONDS = 0.04
FIRST_STEP_IDS = 500
LONGEST_STEP_IDS = 32_000
EXCERPT_CHARS = 180
LEAD_CHARS = 40


class Sender(AgentFilter):
    title, parameter_name, label = "From anyone", "from", "From"
    options = {OPERATOR: "From the operator"}

    def condition(self, choice: str) -> Q:
        return Q(sender_id=as_id(choice)) if choice else Q()


class Reader(AgentFilter):
    title, parameter_name, label = "To anyone", "to", "To"


class Kind(Filter):
    title, parameter_name = "Any kind", "kind"
    options = {"unacked": "Unacked", "crossed": "Crossed", "files": "With files", "system": "System"}

    def condition(self, choice: str) -> Q:
        return {"files": Q(has_files=True), "system": Q(kind="system")}.get(choice, Q())


class Period(Filter):
    title, parameter_name = "Any time", "hours"
    options = {"1": "Last hour", "24": "Last day", "168": "Last week"}


class Call(Filter):
    """Chosen by a call's own search box."""

    title, parameter_name = "In any call", "call"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(str(thread_id), f"In call #{thread_id}")] if (thread_id := as_id(self.value())) else []

    def condition(self, choice: str) -> Q:
        return Q(thread_id=int(choice)) if choice else Q()


class Walk(Page):
    """Applies `Reader`, `Period` and the kinds that need deliveries itself, one range of ids at a time."""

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
        ids, stopped_at = self._walk(_deliveries(request), below, floor)
        if len(ids) > PAGE_ROWS:
            self.older = self.get_query_string({BEFORE: ids[PAGE_ROWS - 1]})
        elif stopped_at > floor:
            self.older = self.get_query_string({BEFORE: stopped_at})
            self.reached = Message.objects.filter(id__gte=stopped_at).defer("body").order_by("id").first()
        page = Message.objects.filter(id__in=ids[:PAGE_ROWS]).order_by("-id")
        self.result_list = with_details(page).prefetch_related("thread")
        self.result_count = len(self.result_list)
        for message in self.result_list:
            message.sought = self.query.strip()

    def _walk(self, deliveries: QuerySet[Delivery] | None, below: int, floor: int) -> tuple[list[int], int]:
        """Up to one id more than a page, and the lowest id that was looked at."""
        ids: list[int] = []
        step, deadline = FIRST_STEP_IDS, time.monotonic() + WALK_SECONDS
        while below > floor and len(ids) <= PAGE_ROWS and (started := time.monotonic()) < deadline:
            low = max(floor, below - step)
            found = self.queryset.filter(id__gte=low, id__lt=below)
            if deliveries is not None:
                found = found.filter(id__in=deliveries.filter(message__gte=low, message__lt=below).values("message"))
            ids += found.order_by("-id").values_list("id", flat=True)[: PAGE_ROWS + 1 - len(ids)]
            was_quick = time.monotonic() - started < STEP_SECONDS
            below, step = low, min(step * 2, LONGEST_STEP_IDS) if was_quick else max(step // 2, FIRST_STEP_IDS)
        return ids, below


def _deliveries(request: HttpRequest) -> QuerySet[Delivery] | None:
    reader, kind = as_id(request.GET.get("to")), request.GET.get("kind")
    wanted = Q(agent_id=reader) if reader else Q()
    if kind == "unacked":
        wanted &= Q(acked_at=None, agent_id__in=Agent.objects.living().values("id"))
    elif kind == "crossed":
        wanted &= Q(crossed__isnull=False)
    return Delivery.objects.filter(wanted) if wanted else None


class MessageAdmin(Section):
    section, noun = "messages", "message"
    when_empty = 'No messages yet. An agent writes the first with `trunkline ask NAME -m "Are you there?"`.'
    change_list_template = "console/messages.html"
    list_display = ["message", "call", "sent"]
    list_filter = [Sender, Reader, Kind, Period, Call]
    ordering = ["-id"]
    search_fields = ["body"]
    search_help_text = "Any text, or #id"
    sortable_by = ()

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return Walk

    def matching(self, text: str) -> Q:
        by_id = Q(id=as_id(text)) if text.startswith("#") and as_id(text) else Q()
        return super().matching(text) | by_id

    @admin.display(description="Message")
    def message(self, message: Row) -> str:
        readers = ", ".join(delivery.agent.name for delivery in message.deliveries.all())
        heading = show.line(f"#{message.id} {message.sender or OPERATOR} → {readers}")
        return format_html(
            '<a class="name" href="{}">{}</a> {}<span class="excerpt">{}</span>',
            address_of(message.id, message.thread_id),
            heading,
            _marks(message),
            _excerpt(message.body, message.sought),
        )

    def call(self, message: Row) -> str:
        thread: Thread = message.thread
        return show.link(show.line(str(thread)), "call", thread.id)

    def sent(self, message: Row) -> str:
        return show.relative(message.created_at)

    def routes(self) -> list[URLPattern]:
        return [self.route("<int:message_id>/", self.in_its_call, "message")]

    def in_its_call(self, request: HttpRequest, message_id: int) -> HttpResponse:
        return redirect(address_of(message_id, get_object_or_404(Message, id=message_id).thread_id))


def _marks(message: Message) -> str:
    deliveries = message.deliveries.all()
    marks = {
        ("system", ""): message.kind == "system",
        ("files", ""): message.has_files,
        ("crossed", "warn"): any(delivery.crossed for delivery in deliveries),
        ("unacked", "info"): any(not (delivery.acked_at or delivery.agent.revoked_at) for delivery in deliveries),
    }
    badges = [show.badge(*mark) for mark, applies in marks.items() if applies]
    return format_html("{} " * len(badges), *badges) if badges else ""


def _excerpt(body: str, sought: str) -> str:
    """One line around the first hit, which is marked."""
    hit = re.search(re.escape(sought), body, re.IGNORECASE)
    first, last = hit.span() if hit else (0, 0)
    start = max(0, first - LEAD_CHARS)
    end = max(last, start + EXCERPT_CHARS)
    before, marked, after = (
        show.line(re.sub(r"\s+", " ", part)) for part in (body[start:first], body[first:last], body[last:end])
    )
    marked = format_html("<mark>{}</mark>", marked) if marked else ""
    return format_html("{}{}{}{}{}", "…" if start else "", before, marked, after, "…" if end < len(body) else "")
