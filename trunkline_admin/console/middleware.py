"""What every request to the console passes through."""

from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import BadRequest, DisallowedHost, PermissionDenied, SuspiciousOperation
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse

from phonebook.names import OPERATOR
from trunkline_admin.console import problems
from trunkline_admin.console.sign_in import sessions
from trunkline_core.errors import as_refusal

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
WRONG_HOST = (
    "This console does not answer to that host name. Open it as localhost or 127.0.0.1;"
    " from another machine, go through an SSH tunnel.\n"
)

View = Callable[[HttpRequest], HttpResponse]


class Shield:
    """Checks the host, keeps pages from loading anything foreign, and turns a failure into a page."""

    def __init__(self, view: View) -> None:
        self.view = view

    def __call__(self, request: HttpRequest) -> HttpResponse:
        try:
            request.get_host()
        except DisallowedHost:
            return HttpResponse(WRONG_HOST, "text/plain", status=400)
        response = self.view(request)
        response.setdefault("Content-Security-Policy", POLICY)
        response["X-Frame-Options"] = "DENY"
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Http404 | BadRequest | PermissionDenied | SuspiciousOperation):
            return None
        refusal = as_refusal(error)
        if refusal.code == "UNAVAILABLE":
            advice = "It is locked, full or down. Try again shortly, or run `trunkline admin check`."
            return problems.page(request, refusal.status, "The database does not answer", advice)
        return problems.page(request, refusal.status, "The console hit a bug", "Its terminal has the place: report it.")


class Operator:
    """Stands in for the user that the admin expects."""

    is_active = is_staff = is_authenticated = True

    def get_username(self) -> str:
        return OPERATOR


class RequireOperator:
    """Closes every address but the sign-in and the static files, so that no view can forget to."""

    def __init__(self, view: View) -> None:
        self.view = view

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if sessions.admits(request.session.get(OPERATOR)):
            request.user = Operator()  # type: ignore[assignment]
            if request.method == "POST":
                request.session.modified = True  # an action starts the session's days anew
        elif request.path != reverse("admin:login") and not request.path.startswith(settings.STATIC_URL):
            return problems.signed_out(request, "You are not signed in")
        return self.view(request)
