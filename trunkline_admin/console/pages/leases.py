"""The leases that are held now, and releasing one."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, reverse
from django.utils.html import format_html

from phonebook import lease_queue, leases
from phonebook.models import Lease
from trunkline_admin.console.actions import Action, out_of_date
from trunkline_admin.console.listing import Row, Section
from trunkline_admin.console.templatetags import console as show
from trunkline_core import dialect


def with_queues(held: Iterable[Row]) -> list[Row]:
    """Gives each lease the names of those who wait for it, in their order."""
    rows, queues = list(held), lease_queue.names_by_lease(dialect.database_now())
    for lease in rows:
        lease.queue = queues[lease.name]
    return rows


class LeaseAdmin(Section):
    section, noun = "leases", "lease"
    when_empty = "No lease is held. An agent claims a shared thing with `trunkline lease take ci/runner`."
    list_display = ["lease", "held_by", "waiting", "expires", "tenure", "buttons"]
    ordering = ["name"]
    search_fields = ["name", "note", "holder__name"]
    search_help_text = "Name, note or holder"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return leases.held(dialect.database_now())

    def complete(self, rows: list[Row]) -> None:
        with_queues(rows)

    def html_id(self, row: Row) -> str:
        """Each tenure is a row of its own, so that a button under the pointer never comes to mean the next."""
        return f"lease-{row.id}-{row.fence}"

    @admin.display(ordering="name")
    def lease(self, lease: Row) -> str:
        name, note = show.marked(lease.name, lease.terms), show.marked(lease.note, lease.terms)
        return format_html('<b>{}</b><span class="note">{}</span>', name, note)

    @admin.display(ordering="holder__name")
    def held_by(self, lease: Row) -> str:
        return show.agent_link(lease.holder, lease.terms)

    def waiting(self, lease: Row) -> str:
        return show.line(", ".join(lease.queue))

    @admin.display(ordering="expires_at")
    def expires(self, lease: Lease) -> str:
        return show.relative(lease.expires_at)

    def tenure(self, lease: Lease) -> str:
        return f"fence {lease.fence}"

    @admin.display(description="Actions")
    def buttons(self, lease: Lease) -> str:
        return show.link("Release", "release", lease.id, lease.fence, style="button small")

    def routes(self) -> list[URLPattern]:
        return [self.route("<int:lease_id>/<int:fence>/release", self.release, "release")]

    def release(self, request: HttpRequest, lease_id: int, fence: int) -> HttpResponse:
        lease, back = self.get_queryset(request).filter(id=lease_id, fence=fence).first(), reverse("admin:leases")
        if lease is None:
            return out_of_date(request, "That lease has ended or changed hands", back)
        name = show.line(lease.name)
        return Action(
            leases.force_release,
            title=f"Release {name}",
            consequence=f"{show.line(lease.holder.name)} holds it. An agent that waits for it gets it next, and a"
            " command under `trunkline lease run` is stopped at its next renewal.",
            button="Release",
            outcome=lambda _: f"Released {name}.",
            back=back,
            fixed={"name": lease.name},
            dangerous=True,
        ).respond(request)
