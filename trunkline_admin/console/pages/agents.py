"""The agents: their list, each one's page, and pause, resume, rotate and revoke."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import URLPattern, re_path, reverse

from calls import loops, threads
from calls.models import Delivery, Participant, Question, Thread
from phonebook import agents, leases
from phonebook.models import Agent, Machine, Role
from phonebook.presence import presence
from trunkline_admin.console import agent_facts
from trunkline_admin.console.actions import Action, Secret, out_of_date
from trunkline_admin.console.listing import Filter, Row, Section
from trunkline_admin.console.pages.leases import with_queues
from trunkline_admin.console.search import Term
from trunkline_admin.console.templatetags import console as show
from trunkline_core import dialect, limits

ROWS_SHOWN = 10


class State(Filter):
    title, parameter_name = "Not revoked", "state"
    options = {
        "listening": "Listening",
        "live": "Live sessions",
        "away": "Away",
        "behind": "Backlogged",
        "looping": "In a loop",
        "paused": "Paused",
        "revoked": "Revoked",
    }

    def condition(self, choice: str) -> Q:
        living = Q(revoked_at=None)
        match choice:
            case "listening":
                return living & Q(id__in=presence.listening())
            case "live":
                return living & Q(seat__held_until__isnull=False)
            case "away":
                return living & Q(away_since__isnull=False)
            case "looping":
                return living & Q(id__in=loops.looping())
            case "behind":
                return living & Q(Exists(Delivery.objects.filter(agent=OuterRef("id"), acked_at=None)))
            case "paused":
                return living & Q(pause_reason__isnull=False)
            case "revoked":
                return ~living
        return living


class OnMachine(Filter):
    title, parameter_name = "Any machine", "machine"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(str(machine.id), f"On {machine.name}") for machine in Machine.objects.living().order_by("name")]

    def condition(self, choice: str) -> Q:
        return Q(seat__repository__machine=int(choice)) if choice else Q()


class PauseForm(forms.Form):
    reason = forms.CharField(
        required=False, max_length=limits.NOTE_CHARS, help_text="Optional. The agent reads it when a send is refused."
    )


class AgentAdmin(Section):
    section, noun = "agents", "agent"
    when_empty = "Nobody is on the phone yet. Invite an agent, and run the line that you get in its folder."
    buttons_above = {"Invite an agent": "invite"}
    list_display = ["agent", "presence", "backlog", "oldest_unacked", "last_seen"]
    list_filter = [State, OnMachine]
    ordering = ["name"]
    search_fields = ["name", "status", "seat__folder", "seat__branch"]
    search_help_text = "Name, status, @role, folder or branch"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return Agent.objects.without_operator()

    def holding(self, term: Term) -> Q:
        role = Term(tuple(word.removeprefix("@") for word in term.words))
        return super().holding(term) | Q(id__in=Role.objects.filter(role.in_field("name")).values("agent_id"))

    def complete(self, rows: list[Row]) -> None:
        agent_facts.add_to(rows)

    @admin.display(ordering="name")
    def agent(self, agent: Row) -> str:
        return show.agent_summary(agent, agent.terms)

    def presence(self, agent: Row) -> str:
        return show.presence_badges(agent)

    def backlog(self, agent: Row) -> str:
        return show.unacked(agent.backlog)

    def oldest_unacked(self, agent: Row) -> str:
        return show.oldest(agent.backlog)

    @admin.display(ordering="-last_seen_at")
    def last_seen(self, agent: Row) -> str:
        return show.relative(agent.last_seen_at)

    def routes(self) -> list[URLPattern]:
        step_in = self.admin_site.admin_view(self.step_in)
        return [
            self.route("<int:agent_id>/", self.detail, "agent"),
            re_path(r"^(?P<agent_id>[0-9]{1,18})/(?P<verb>pause|resume|rotate|revoke)$", step_in, name="agent_action"),
        ]

    def detail(self, request: HttpRequest, agent_id: int) -> HttpResponse:
        agent = get_object_or_404(self.get_queryset(request), id=agent_id)
        self.complete([agent])
        theirs = Thread.objects.filter(id__in=Participant.objects.filter(agent=agent).values("thread_id"))
        questions = Question.objects.open().filter(Q(asker=agent) | Q(peer=agent))
        context = {
            "title": show.line(agent.name),
            "agent": agent,
            "threads": threads.views(theirs.order_by("-last_activity_at", "-id")[:ROWS_SHOWN], threads.active_since()),
            "leases": with_queues(leases.held(dialect.database_now()).filter(holder=agent).order_by("name")),
            "questions": questions.select_related("asker", "peer", "thread").order_by("message_id")[:ROWS_SHOWN],
            "question_count": questions.count(),
        }
        return render(request, "console/agent.html", context)

    def step_in(self, request: HttpRequest, agent_id: str, verb: str) -> HttpResponse:
        agent, back = (
            get_object_or_404(self.get_queryset(request), id=agent_id),
            reverse("admin:agent", args=[agent_id]),
        )
        if agent.revoked_at is not None:  # the operations go by name, and another agent may have this one now
            return out_of_date(request, "This agent was revoked", back)
        if verb == "pause" and agent.pause_reason is not None:
            return out_of_date(request, "This agent is paused already", back)
        return _actions(agent, back)[verb].respond(request)


def _actions(agent: Agent, back: str) -> dict[str, Action]:
    name, fixed = show.line(agent.name), {"name": agent.name}
    advice = "Give it to the agent as `TRUNKLINE_TOKEN`, or paste it into `trunkline join URL --token -` in its folder."
    return {
        "pause": Action(
            agents.pause,
            title=f"Pause {name}",
            consequence="Its sends are refused until you resume it. It can still read, and its mail keeps collecting.",
            button="Pause",
            outcome=lambda _: f"Paused {name}.",
            back=back,
            fixed=fixed,
            form=PauseForm,
        ),
        "resume": Action(
            agents.resume,
            title=f"Resume {name}",
            consequence="It can send again.",
            button="Resume",
            outcome=lambda _: f"Resumed {name}.",
            back=back,
            fixed=fixed,
        ),
        "rotate": Action(
            agents.rotate,
            title=f"Rotate the token of {name}",
            consequence="Its token stops working at once, and you get a new one to hand over. It keeps its mail.",
            button="Rotate token",
            outcome=lambda reply: Secret(f"New token for {name}", advice, reply["token"], back),
            back=back,
            fixed=fixed,
        ),
        "revoke": Action(
            agents.revoke,
            title=f"Revoke {name}",
            consequence="This cannot be undone. Its token stops working, its leases are freed, and its unacked mail is"
            " never delivered. A later agent of that name inherits nothing. To stop it for a while, pause it instead.",
            button="Revoke for good",
            outcome=lambda _: f"Revoked {name}.",
            back=back,
            fixed=fixed,
            dangerous=True,
        ),
    }
