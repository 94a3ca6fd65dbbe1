"""What the sections share: a list that can be searched and filtered, and never edited."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from django.contrib import admin, messages
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import BadRequest
from django.db.models import Case, Q, QuerySet, When
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.views.decorators.http import require_safe

from calls.models import Delivery
from phonebook.models import Agent
from trunkline_admin.console.search import Term, terms_of
from trunkline_core import limits

PAGE_ROWS = 50
AGENTS_OFFERED = 200

# A model instance, with what `Page.get_results` and `Section.complete` have added to it.
Row = Any


def as_id(text: str | None) -> int | None:
    """Reads `7` and `#7`."""
    digits = (text or "").strip().removeprefix("#")
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 19 else None


def sought_terms(request: HttpRequest) -> list[Term]:
    return terms_of(request.GET.get("q", "").strip()[: limits.SEARCH_CHARS])


def unacked_deliveries() -> QuerySet[Delivery]:
    """What every page means by unacked. A message counts once, however many of its readers have not acked it."""
    return Delivery.objects.filter(acked_at=None, agent_id__in=Agent.objects.filter(revoked_at=None).values("id"))


class Page(ChangeList):
    model_admin: "Section"

    def get_ordering(self, request: HttpRequest, queryset: Any) -> list[Any]:
        """A row that was asked for by its id comes before those that only mention the number."""
        key = self.model_admin.sought_id(self.query)
        return [*([Case(When(id=key, then=0), default=1)] if key else []), *super().get_ordering(request, queryset)]

    def get_results(self, request: HttpRequest) -> None:
        self.pick_rows(request)
        self.result_list = list(self.result_list)
        terms = sought_terms(request)
        for row in self.result_list:
            row.query, row.terms, row.html_id = self.query.strip(), terms, self.model_admin.html_id(row)
        self.model_admin.complete(self.result_list)

    def pick_rows(self, request: HttpRequest) -> None:
        super().get_results(request)

    def page_numbers(self) -> list[int | str]:
        return list(self.paginator.get_elided_page_range(self.page_num, on_each_side=1, on_ends=1))


class Section(admin.ModelAdmin):  # type: ignore[type-arg]
    # The first part of its addresses.
    section: ClassVar[str]
    # What a row is called. The plural is the list's title, and the name of its route.
    noun: ClassVar[str]
    is_found_by_id: ClassVar[bool] = False
    # What the list says when there is nothing to list yet.
    when_empty: ClassVar[str]
    # The labels of the buttons beside its title, with their routes.
    buttons_above: ClassVar[dict[str, str]] = {}

    actions = None
    change_list_template = "console/list.html"
    empty_value_display = ""
    list_display_links = None
    list_per_page = list_max_show_all = PAGE_ROWS
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    def complete(self, rows: list[Row]) -> None:
        """Adds what is cheaper to fetch for one page than for the whole list."""

    def html_id(self, row: Row) -> str:
        """What tells the row from the others when the page refreshes."""
        return f"{self.noun}-{row.id}"

    def sought_id(self, query: str) -> int | None:
        return as_id(query) if self.is_found_by_id else None

    def holding(self, term: Term) -> Q:
        return Q(*map(term.in_field, self.search_fields), _connector=Q.OR)

    def matching(self, query: str) -> Q:
        each_term, key = Q(*map(self.holding, terms_of(query))), self.sought_id(query)
        return each_term | Q(id=key) if key else each_term

    def routes(self) -> list[URLPattern]:
        return []

    def route(self, pattern: str, view: Callable[..., HttpResponse], name: str) -> URLPattern:
        return path(pattern, self.admin_site.admin_view(view), name=name)

    def get_urls(self) -> list[URLPattern]:
        return [self.route("", require_safe(self.changelist_view), f"{self.noun}s"), *self.routes()]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return Page

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": f"{self.noun.capitalize()}s"})

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[QuerySet[Row], bool]:
        text = search_term.strip()
        if len(text) > limits.SEARCH_CHARS:
            messages.warning(request, f"A search takes {limits.SEARCH_CHARS} characters at most: shorten it.")
            return queryset.none(), False
        return queryset.filter(self.matching(text)), False

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """The admin would filter by any column, and so let a hash be guessed letter by letter."""
        return any(lookup == getattr(offered, "parameter_name", None) for offered in self.list_filter)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class Filter(admin.SimpleListFilter):
    """A menu. Its `title` is the entry that filters nothing."""

    template = "console/filter.html"
    options: ClassVar[dict[str, str]] = {}

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, str]]:
        return self.options.items()

    def has_output(self) -> bool:
        return True

    def choices(self, changelist: Any) -> Any:
        return self.lookup_choices

    def queryset(self, request: HttpRequest, queryset: QuerySet[Row]) -> QuerySet[Row]:
        choice = self.value()
        if choice and choice not in dict(self.lookup_choices):
            raise BadRequest
        return queryset.filter(self.condition(choice or ""))

    def condition(self, choice: str) -> Q:
        return Q()


class AgentFilter(Filter):
    """Offers the agents that were seen last, and the one that a link has chosen."""

    label: ClassVar[str]
    agents: ClassVar[QuerySet[Agent]] = Agent.objects.all()

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, str]]:
        recent = self.agents.order_by("-last_seen_at")[:AGENTS_OFFERED]
        agents = sorted({*recent, *Agent.objects.filter(id=as_id(self.value()) or 0)}, key=lambda agent: agent.name)
        named = [(str(agent.id), f"{agent.name} (revoked)" if agent.revoked_at else agent.name) for agent in agents]
        return [*self.options.items(), *((key, f"{self.label} {name}") for key, name in named)]
