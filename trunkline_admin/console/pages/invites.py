"""The invites, and making or cancelling one."""

from django import forms
from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, reverse
from django.utils.html import format_html

from phonebook import agents, machines
from phonebook.models import Invite
from phonebook.serializers import Invited
from trunkline_admin.console.actions import Action, Secret, out_of_date
from trunkline_admin.console.listing import Filter, Row, Section
from trunkline_admin.console.templatetags import console as show
from trunkline_admin.invitation import join_line, join_warning
from trunkline_core import clock


class State(Filter):
    title, parameter_name = "Any state", "state"
    options = {"open": "Open", "used": "Used", "void": "Expired or cancelled"}

    def condition(self, choice: str) -> Q:
        unused, running = Q(used_at=None), Q(expires_at__gt=clock.now())
        return {"open": unused & running, "used": ~unused, "void": unused & ~running}.get(choice, Q())


class InviteForm(forms.Form):
    name = forms.CharField(
        required=False, help_text="Optional: 2 to 31 letters, digits or hyphens. Without one, add it to the line."
    )
    ttlHours = forms.ChoiceField(label="Good for", choices=[(1, "an hour"), (24, "a day"), (168, "a week")], initial=24)

    def clean_name(self) -> str:
        return str(self.cleaned_data["name"]).lower()


class MachineInviteForm(InviteForm):
    name = forms.CharField(help_text="The machine's: 2 to 31 letters, digits or hyphens.")


class InviteAdmin(Section):
    section, noun = "invites", "invite"
    when_empty = "No invites yet. Each one puts one agent, or one machine, on the phone."
    buttons_above = {"Invite a machine": "invite_machine", "Invite an agent": "invite"}
    list_display = ["invite", "state", "made", "buttons"]
    list_filter = [State]
    list_select_related = ["used_by"]
    ordering = ["-id"]
    search_fields = ["pinned_name", "used_by__name"]
    search_help_text = "Name"

    @admin.display(ordering="id")
    def invite(self, invite: Row) -> str:
        name = show.marked(invite.pinned_name, invite.terms) or "any name"
        return format_html("<b>#{}</b> for {}{}", invite.id, "the machine " if invite.for_machine else "", name)

    def state(self, invite: Row) -> str:
        if invite.used_at is not None and invite.for_machine:
            return format_html("{} {}", show.badge("used"), show.relative(invite.used_at))
        if invite.used_at is not None:
            user = show.agent_link(invite.used_by, invite.terms) if invite.used_by else "an agent that is gone"
            return format_html("{} by {}, {}", show.badge("used"), user, show.relative(invite.used_at))
        if invite.expires_at > clock.now():
            return format_html("{} expires {}", show.badge("open", "good"), show.relative(invite.expires_at))
        if not invite.expires_at:
            return show.badge("cancelled")
        return format_html("{} {}", show.badge("expired"), show.relative(invite.expires_at))

    @admin.display(ordering="created_at")
    def made(self, invite: Invite) -> str:
        return show.relative(invite.created_at)

    @admin.display(description="Actions")
    def buttons(self, invite: Invite) -> str:
        is_open = invite.used_at is None and invite.expires_at > clock.now()
        return show.link("Cancel", "cancel_invite", invite.id, style="button small") if is_open else ""

    def routes(self) -> list[URLPattern]:
        return [
            self.route("new", self.make, "invite"),
            self.route("machine", self.make_for_machine, "invite_machine"),
            self.route("<int:key>/cancel", self.cancel, "cancel_invite"),
        ]

    def make(self, request: HttpRequest) -> HttpResponse:
        return Action(
            agents.invite,
            title="Invite an agent",
            consequence="You get a line that puts one agent on the phone.",
            button="Make the invite",
            outcome=_join_line,
            back=reverse("admin:invites"),
            form=InviteForm,
        ).respond(request)

    def make_for_machine(self, request: HttpRequest) -> HttpResponse:
        return Action(
            machines.invite_machine,
            title="Invite a machine",
            consequence="You get a line that puts every session of one machine on the phone.",
            button="Make the invite",
            outcome=_machines_join_line,
            back=reverse("admin:machines"),
            form=MachineInviteForm,
        ).respond(request)

    def cancel(self, request: HttpRequest, key: int) -> HttpResponse:
        back = reverse("admin:invites")
        if not agents.open_invites().filter(id=key).exists():
            return out_of_date(request, f"Invite #{key} is not open", back)
        return Action(
            agents.cancel_invite,
            title=f"Cancel invite #{key}",
            consequence="Its line stops working.",
            button="Cancel the invite",
            outcome=lambda _: f"Cancelled invite #{key}.",
            back=back,
            fixed={"inviteId": key},
            dangerous=True,
        ).respond(request)


def _join_line(invite: Invited) -> Secret:
    name = invite["name"]
    advice = "Run this line in the agent's folder" + ("." if name else ", and add `--name` with a name for it.")
    line = join_line(invite["code"])
    return Secret(f"Invite for {name or 'an agent'}", advice, line, reverse("admin:invites"), join_warning())


def _machines_join_line(invite: Invited) -> Secret:
    title, advice = f"Invite for the machine {invite['name']}", "Run this line there, and then `trunkline setup`."
    return Secret(title, advice, join_line(invite["code"]), reverse("admin:machines"), join_warning())
