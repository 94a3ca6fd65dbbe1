"""The parts that pages are built from: tabs, the region that refreshes, and what each form carries."""

from collections.abc import Iterable
from typing import Any

from django import template
from django.conf import settings
from django.forms.utils import flatatt
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from calls import operator_mail
from trunkline_admin.console import form_keys

REFRESH_SECONDS = 3

register = template.Library()


@register.simple_tag
def waiting_count() -> str:
    """What goes before the title of the browser's tab."""
    count = operator_mail.count()
    return f"({count:,}) " if count else ""


@register.simple_tag(takes_context=True)
def tab(context: Any, label: str, route: str) -> SafeString:
    address, here = reverse(f"admin:{route}"), context.request.path
    current = here == address or (address != "/" and here.startswith(address))
    return format_html('<a href="{}" aria-current="{}">{}</a>', address, "page" if current else "false", label)


@register.simple_tag(takes_context=True)
def live(context: Any, address: str | None = None) -> SafeString:
    """The attributes of the one element of a page that refreshes, by default from the page's own address."""
    return flatatt(
        {
            "id": "live",
            "hx-get": address or context.request.get_full_path(),
            "hx-trigger": f"every {REFRESH_SECONDS}s",
            "hx-select": "#live",
            "hx-swap": "outerMorph",
        }
    )


@register.simple_tag(takes_context=True)
def form_key(context: Any) -> SafeString:
    """The field that makes a form act once. A refresh leaves it as it is."""
    field = '<input type="hidden" name="{}" value="{}" hx-morph-skip>'
    return format_html(field, form_keys.FIELD, form_keys.key_of(context.request))


@register.simple_tag(takes_context=True)
def forms_meta(context: Any) -> SafeString:
    """Tells the script whose drafts to keep, and which form has just gone through."""
    accepted = "" if is_refresh(context.request) else form_keys.take_accepted_key(context.request)
    meta = '<meta name="forms" data-console="{}" data-accepted-key="{}">'
    return format_html(meta, settings.SESSION_COOKIE_NAME, accepted)


@register.filter
def is_refresh(request: HttpRequest) -> bool:
    """A refresh in one tab must not use up what another tab is about to be told."""
    return "HX-Request" in request.headers


@register.filter
def paired_with(first: Iterable[Any], second: Iterable[Any]) -> list[tuple[Any, Any]]:
    return list(zip(first, second, strict=True))
