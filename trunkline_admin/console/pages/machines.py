"""The machines whose sessions take seats, and revoking one."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, reverse
from django.utils.html import format_html

from phonebook import machines
from phonebook.models import Machine
from trunkline_admin.console.actions import Action, out_of_date
from trunkline_admin.console.listing import Row, Section
from trunkline_admin.console.templatetags import console as show


class MachineAdmin(Section):
    section, noun = "machines", "machine"
    when_empty = "No machine has joined. Once one has, each of its sessions is on the phone with no invite of its own."
    buttons_above = {"Invite a machine": "invite_machine"}
    list_display = ["machine", "seats", "joined", "buttons"]
    ordering = ["name"]
    search_fields = ["name"]
    search_help_text = "Name"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return Machine.objects.living()

    def complete(self, rows: list[Row]) -> None:
        counts = {listed["name"]: listed for listed in machines.list_machines()["machines"]}
        for machine in rows:
            machine.counts = counts.get(machine.name, {"seats": 0, "live": 0})

    @admin.display(ordering="name")
    def machine(self, machine: Row) -> str:
        own = show.badge("the server's own") if machine.is_own else ""
        return format_html("<b>{}</b> {}", show.marked(machine.name, machine.terms), own)

    def seats(self, machine: Row) -> str:
        address, seats = reverse("admin:agents"), show.counted(machine.counts["seats"], "seat")
        return format_html(
            '<a href="{}?machine={}">{}</a>, {} live', address, machine.id, seats, machine.counts["live"]
        )

    @admin.display(ordering="created_at")
    def joined(self, machine: Machine) -> str:
        return show.relative(machine.created_at)

    @admin.display(description="Actions")
    def buttons(self, machine: Machine) -> str:
        return show.link("Revoke", "revoke_machine", machine.id, style="button small risky")

    def routes(self) -> list[URLPattern]:
        return [self.route("<int:machine_id>/revoke", self.revoke, "revoke_machine")]

    def revoke(self, request: HttpRequest, machine_id: int) -> HttpResponse:
        machine, back = Machine.objects.living().filter(id=machine_id).first(), reverse("admin:machines")
        if machine is None:  # the operation goes by name, and another machine may have this one now
            return out_of_date(request, "That machine was revoked", back)
        name = show.line(machine.name)
        return Action(
            machines.revoke_machine,
            title=f"Revoke the machine {name}",
            consequence="This cannot be undone. Its key stops working, and all its seats are revoked with their mail.",
            button="Revoke for good",
            outcome=lambda reply: f"Revoked {name} and {show.counted(len(reply['seats']), 'seat')}.",
            back=back,
            fixed={"name": machine.name},
            dangerous=True,
        ).respond(request)
