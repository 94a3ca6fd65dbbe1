"""Pages that say what went wrong and what to do. They read nothing from the database."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from trunkline_admin.console.sign_in import LINK_MINUTES


def page(request: HttpRequest, status: int, title: str, advice: str) -> HttpResponse:
    return render(request, "console/problem.html", {"title": title, "advice": advice}, status=status)


def signed_out(request: HttpRequest, title: str, status: int = 403) -> HttpResponse:
    advice = (
        f"A sign-in link works once, within {LINK_MINUTES} minutes."
        " For a new one, run `trunkline admin console` again; the console can keep running."
    )
    return page(request, status, title, advice)


def forged(request: HttpRequest, reason: str = "") -> HttpResponse:
    advice = "It came from another site, or from before you signed in. Nothing was changed: reload it, and try again."
    return page(request, 403, "That form was refused", advice)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    advice = "The address has a filter that the console does not offer, or the form was too large. Nothing was changed."
    return page(request, 400, "That request was refused", advice)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return page(request, 404, "There is no such page", "The address may be mistyped, or what it showed was pruned.")
