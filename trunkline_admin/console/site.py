"""The admin site: its sections, and signing in and out."""

from typing import Any

from django.contrib.admin import AdminSite
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import include, path, re_path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from calls.models import Message, Thread
from phonebook.models import Agent, Invite, Lease, Machine
from phonebook.names import OPERATOR
from trunkline_admin.console import actions, problems
from trunkline_admin.console.pages import front, needs_you
from trunkline_admin.console.pages.agents import AgentAdmin
from trunkline_admin.console.pages.files import download
from trunkline_admin.console.pages.invites import InviteAdmin
from trunkline_admin.console.pages.leases import LeaseAdmin
from trunkline_admin.console.pages.machines import MachineAdmin
from trunkline_admin.console.pages.messages import MessageAdmin
from trunkline_admin.console.pages.threads import ThreadAdmin
from trunkline_admin.console.sign_in import sessions

SECTIONS = {
    Agent: AgentAdmin,
    Thread: ThreadAdmin,
    Message: MessageAdmin,
    Lease: LeaseAdmin,
    Machine: MachineAdmin,
    Invite: InviteAdmin,
}
RESPONSE = r"^needs-you/(?P<message_id>[0-9]{1,18})/(?P<verb>choose|reply|dismiss)$"


class Console(AdminSite):
    def get_urls(self) -> list[Any]:
        """In place of the admin's own, which are for accounts and for editing rows."""
        return [
            path("", self.admin_view(self.index), name="index"),
            path("sign-in", never_cache(require_GET(self.login)), name="login"),
            path("sign-out", self.admin_view(require_POST(self.logout)), name="logout"),
            path("shown-once/<key>", self.admin_view(require_GET(actions.show_once)), name="shown_once"),
            path("files/<int:attachment_id>", self.admin_view(download), name="file"),
            path("needs-you/dismiss", self.admin_view(needs_you.dismiss_many), name="dismiss_many"),
            re_path(RESPONSE, self.admin_view(needs_you.respond), name="respond"),
            *(
                path(f"{admin.section}/", include(self.get_model_admin(model).urls))
                for model, admin in SECTIONS.items()
            ),
        ]

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        return {}

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return render(request, "console/front.html", front.context())

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if session := sessions.enter(request.GET.get("key", "").strip()):
            request.session.flush()
            request.session[OPERATOR] = session
        if sessions.admits(request.session.get(OPERATOR)):
            return redirect("admin:index")
        return problems.signed_out(request, "This link is spent or has expired")

    def logout(self, request: HttpRequest, extra_context: Any = None) -> Any:
        sessions.leave(request.session[OPERATOR])
        request.session.flush()
        del request.user
        return problems.signed_out(request, "You have signed out", status=200)


site = Console()
for model, admin in SECTIONS.items():
    site.register(model, admin)
