"""The operator's actions. Each is one of the commands' operations, so it validates, rings and logs as they do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode

from trunkline_admin.console import form_keys, problems
from trunkline_admin.console.sign_in import OneTime
from trunkline_core.errors import Refusal
from trunkline_core.operations import Service


class BodyField(forms.CharField):
    """A message as it was typed: a browser sends every line break as CRLF, which is undone."""

    widget = forms.Textarea({"rows": 5})
    default_error_messages = {"required": "The message is blank: write something first."}

    def to_python(self, value: str | None) -> str:
        return value.replace("\r\n", "\n") if value and not value.isspace() else ""


@dataclass(frozen=True)
class Secret:
    title: str
    advice: str
    text: str
    back: str
    warning: str | None = None


@dataclass(frozen=True)
class Action:
    """A page that asks first, and runs its operation on a POST."""

    service: Service
    title: str
    consequence: str
    button: str
    # What the operator is told afterwards.
    outcome: Callable[[Any], str | Secret]
    back: str
    fixed: Mapping[str, Any] = field(default_factory=dict)
    form: type[forms.Form] = forms.Form
    initial: dict[str, str] = field(default_factory=dict)
    dangerous: bool = False
    # The page that follows, from the reply, where that is not `back`.
    onward: Callable[[Any], str] | None = None

    def respond(self, request: HttpRequest) -> HttpResponse:
        if request.method != "POST" and form_keys.FIELD not in request.GET:
            # With the key in its address, the page has the same one after Back.
            return redirect(f"{request.path}?{urlencode({**request.GET.dict(), form_keys.FIELD: form_keys.new_key()})}")
        posted = request.POST if request.method == "POST" else None
        form, status = self.form(posted, initial=self.initial, label_suffix=""), 200
        if form.is_valid():
            filled = {name: value for name, value in form.cleaned_data.items() if value != ""}
            try:
                return form_keys.run_once(
                    request, self.service, {**filled, **self.fixed}, partial(self._report, request)
                )
            except Refusal as refusal:
                form.add_error(None, refusal.message)
                status = refusal.status
        return render(
            request, "console/action.html", {"title": self.title, "action": self, "form": form}, status=status
        )

    def _report(self, request: HttpRequest, reply: object) -> str:
        """Prepares what the operator is told, and gives the address of the page that tells it."""
        outcome = self.outcome(reply)
        if isinstance(outcome, Secret):
            # By way of a redirect, so that a reload cannot rotate again; and not in the cookie, which is only signed.
            return reverse("admin:shown_once", args=[_secrets.put(outcome)])
        transaction.on_commit(partial(messages.success, request, outcome))
        return self.onward(reply) if self.onward else self.back


_secrets: OneTime[Secret] = OneTime()


def show_once(request: HttpRequest, key: str) -> HttpResponse:
    secret = _secrets.take(key)
    if secret is None:
        advice = "An invite or a token is not kept in a form that can be shown again. If it is lost, make a new one."
        return problems.page(request, 410, "That was shown once", advice)
    return render(request, "console/secret.html", {"title": secret.title, "secret": secret})


def out_of_date(request: HttpRequest, what_changed: str, back: str) -> HttpResponse:
    """For a button on a page that the agents have overtaken."""
    messages.warning(request, f"{what_changed}, so nothing was changed.")
    return redirect(back)
