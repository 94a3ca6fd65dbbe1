"""The list of threads."""

from django.contrib import admin
from django.db.models import Count, Q
from django.urls import URLPattern
from django.utils.html import format_html

from calls import threads
from calls.models import Message, Participant
from phonebook.models import Agent
from trunkline_admin.console.listing import AgentFilter, Filter, Row, Section, unacked_deliveries
from trunkline_admin.console.pages.conversation import conversation
from trunkline_admin.console.pages.needs_you import start_thread
from trunkline_admin.console.search import Term
from trunkline_admin.console.templatetags import console as show


class State(Filter):
    title, parameter_name = "Any state", "state"
    options = {"open": "Open", "ended": "Ended", "group": "Groups"}

    def condition(self, choice: str) -> Q:
        is_open = Q(ended_at=None, last_activity_at__gte=threads.active_since())
        return {"open": is_open, "ended": ~is_open, "group": Q(is_group=True)}.get(choice, Q())


class Member(AgentFilter):
    title, parameter_name, label = "With anyone", "with", "With"

    def condition(self, choice: str) -> Q:
        return Q(id__in=Participant.objects.filter(agent_id=int(choice)).values("thread_id")) if choice else Q()


class ThreadAdmin(Section):
    section, noun = "calls", "thread"
    is_found_by_id = True
    when_empty = 'No threads yet. An agent opens one with `trunkline ask NAME -m "Are you there?"`.'
    buttons_above = {"Start a thread": "start_thread"}
    list_display = ["thread", "state", "length", "backlog", "last_activity"]
    list_filter = [State, Member]
    ordering = ["-last_activity_at"]
    search_fields = ["subject"]
    search_help_text = "Subject, member or #id"

    def holding(self, term: Term) -> Q:
        members = Participant.objects.filter(agent_id__in=Agent.objects.filter(term.in_field("name")).values("id"))
        return super().holding(term) | Q(id__in=members.values("thread_id"))

    def complete(self, rows: list[Row]) -> None:
        ids = [thread.id for thread in rows]
        members = threads.members_of(ids)
        waiting = unacked_deliveries().filter(thread_id__in=ids)
        unacked = dict(waiting.values_list("thread_id").annotate(Count("message_id", distinct=True)))
        lengths = dict(Message.objects.filter(thread_id__in=ids).values_list("thread_id").annotate(Count("id")))
        for thread in rows:
            roster = members[thread.id]
            thread.members = [name if name in roster.present else f"{name} (left)" for name in roster.values()]
            thread.length, thread.unacked = lengths.get(thread.id, 0), unacked.get(thread.id, 0)

    @admin.display(ordering="id")
    def thread(self, thread: Row) -> str:
        members = show.marked(", ".join(thread.members), thread.terms)
        return format_html('{}<span class="note">{}</span>', show.thread_link(thread, thread.terms, "name"), members)

    def state(self, thread: Row) -> str:
        is_open = thread.ended_at is None and thread.last_activity_at >= threads.active_since()
        return show.badge("open", "good") if is_open else show.badge("ended")

    def length(self, thread: Row) -> str:
        return show.counted(thread.length, "message")

    def backlog(self, thread: Row) -> str:
        return format_html("<b>{}</b> unacked", f"{thread.unacked:,}") if thread.unacked else ""

    @admin.display(ordering="last_activity_at")
    def last_activity(self, thread: Row) -> str:
        return show.relative(thread.last_activity_at)

    def routes(self) -> list[URLPattern]:
        return [self.route("<int:thread_id>/", conversation, "thread"), self.route("new", start_thread, "start_thread")]
