"""The person's own mail: answering it, dismissing it, and starting a thread."""

import re
from collections.abc import Collection
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from calls import operator_mail
from phonebook.models import Agent
from trunkline_admin.console.actions import Action, BodyField, out_of_date
from trunkline_admin.console.listing import Row, as_id
from trunkline_core import limits


class ReplyForm(forms.Form):
    body = BodyField(label="Your reply")


class ThreadForm(forms.Form):
    to = forms.CharField(
        help_text="An agent's name or an @role. Several names make a group.",
        widget=forms.TextInput({"data-draft": "new to", "autocapitalize": "none"}),
    )
    subject = forms.CharField(max_length=limits.SUBJECT_CHARS, widget=forms.TextInput({"data-draft": "new subject"}))
    body = BodyField(label="Message", widget=forms.Textarea({"data-draft": "new body", "rows": 5}))

    def clean_to(self) -> list[str]:
        """Only an agent from 0.2 can have capitals in its name."""
        typed = re.findall(r"[^\s,]+", self.cleaned_data["to"])
        exact = set(Agent.objects.living().filter(name__in=typed).values_list("name", flat=True))
        return [name if name in exact else name.lower() for name in typed]


def waiting_among(message_ids: Collection[int]) -> dict[int, bool]:
    """Those that wait for the person, and for each whether it waits for an answer."""
    unacked = operator_mail.unacked_ids().filter(message__in=message_ids)
    owed = operator_mail.owed_ids().filter(posed_id__in=message_ids)
    return {**dict.fromkeys(unacked, False), **dict.fromkeys(owed, True)}


def first_ids(limit: int) -> list[int]:
    """The oldest that wait. Questions come first, so that mail which needs no answer cannot bury one."""
    owed = operator_mail.owed_ids().order_by("posed_id")[:limit]
    unacked = operator_mail.unacked_ids().order_by("message_id")[:limit]
    return list(dict.fromkeys([*owed, *unacked]))[:limit]


def note_needs(messages: list[Row]) -> None:
    waiting = waiting_among([message.id for message in messages])
    for message in messages:
        message.needs_you, message.needs_answer = message.id in waiting, waiting.get(message.id, False)


def respond(request: HttpRequest, message_id: str, verb: str) -> HttpResponse:
    """A choice counts only while the message waits. Words that the person typed are sent even if they come late."""
    key, thread_id = int(message_id), as_id(request.GET.get("thread"))
    back = reverse("admin:thread", args=[thread_id]) if thread_id else reverse("admin:index")
    if verb != "reply" and not waiting_among([key]):
        return out_of_date(request, f"#{key} no longer waits for you", back)
    if verb == "dismiss":
        return Action(
            operator_mail.ack,
            title=f"Dismiss #{key}",
            consequence="It stays in its thread.",
            button="Dismiss",
            outcome=lambda _: f"Dismissed #{key}.",
            back=back,
            fixed={"messageIds": [key]},
        ).respond(request)
    return Action(
        operator_mail.reply,
        title=f"Reply to #{key}",
        consequence="It goes out as a message from `operator`.",
        button="Reply",
        outcome=lambda _: f"Replied to #{key}.",
        back=back,
        fixed={"messageId": key},
        form=ReplyForm,
    ).respond(request)


def dismiss_many(request: HttpRequest) -> HttpResponse:
    """Only those that the page named, so that newer mail is not cleared unseen."""
    named = [key for key in map(as_id, request.GET.get("ids", "").split(",")[: limits.BATCH_MESSAGES]) if key]
    back = reverse("admin:index")
    if not (keys := sorted(key for key, needs_answer in waiting_among(named).items() if not needs_answer)):
        return out_of_date(request, "Those no longer wait for you", back)
    return Action(
        operator_mail.ack,
        title="Dismiss what needs no answer",
        consequence="It stays in its threads.",
        button="Dismiss",
        outcome=lambda _: f"Dismissed {', '.join(f'#{key}' for key in keys)}.",
        back=back,
        fixed={"messageIds": keys},
    ).respond(request)


def start_thread(request: HttpRequest) -> HttpResponse:
    def its_page(opened: Any) -> str:
        return reverse("admin:thread", args=[opened["thread"]["id"]])

    return Action(
        operator_mail.call,
        title="Start a thread",
        consequence="You write as `operator`. Replies come to “Needs you”, on the Overview.",
        button="Send",
        outcome=lambda _: "Sent.",
        back=reverse("admin:index"),
        onward=its_page,
        form=ThreadForm,
        initial={"to": request.GET.get("to", "")},
    ).respond(request)
