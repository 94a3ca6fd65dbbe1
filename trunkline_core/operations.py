"""A verb is defined once, on its service. Routes, MCP tools, OpenAPI and the event log all read this definition."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from trunkline_core.errors import Refusal
from trunkline_core.fields import Input

Service = Callable[..., Any]
S = TypeVar("S", bound=Service)
R = TypeVar("R", bound=Mapping[str, Any])


@dataclass(slots=True)
class Caller:
    """The authenticated agent, and how it asks. DRF's permission classes get it as `request.user`."""

    is_authenticated: ClassVar[bool] = True

    id: int
    name: str
    pause_reason: str | None = None
    # Where a token belongs to one session of the agent: which, and the refusal for it once another has its place.
    session: str | None = None
    superseded: Refusal | None = None
    key: str | None = None
    # A person is looking through a browser, so nothing counts as shown.
    peeking: bool = False
    # A request that waits runs its service again and again. The last try is the one that may not wait.
    first_try: bool = True
    may_wait: bool = False
    # Work for a transaction of its own when the request ends, in whatever way. By name, so that each is done once.
    afterwards: dict[str, Callable[[], object]] = field(default_factory=dict)
    # What the event log should say, and the reply does not.
    for_event: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class NotYet(Generic[R]):
    """From a service that has nothing to give yet: the runner parks the request, and tries again on a ring."""

    otherwise: R | Refusal
    # What to try in place of the service, once it has stored something.
    then: Callable[[Caller], "Outcome[R]"] | None = None
    retry_in_ms: int | None = None


@dataclass(slots=True)
class Write(Generic[R]):
    """From a service that works in steps: the next one, which the runner hands to a writer after others' turns."""

    rest: Callable[[Caller], "R | Write[R]"]


# A refusal that is raised undoes the service's writes; one that is returned keeps them.
Outcome: TypeAlias = R | NotYet[R] | Write[R] | Refusal


@dataclass(eq=False)
class Operation:
    """Decorates a service, which stays a plain function. Its return type is the reply's shape.

    The service takes the caller, unless it is public or the operator's, and then the validated input as keywords.
    """

    name: str
    description: str
    input: type[Input] = Input
    status: int = 200
    public: bool = False
    # Showing mail is a write, too.
    writes: bool = True
    # Takes longer the more data there is. It runs apart from quick requests, and writes only by returning `Write`.
    lengthy: bool = False
    # Is run for a superseded caller too, and decides by itself whether to refuse.
    outlasts_session: bool = False
    # Takes an idempotency key.
    keyed: bool = False
    # Has `waitMs`. It is rung for the caller's mail or, if there is a `topic`, for that.
    waits: bool = False
    topic: Callable[[Mapping[str, Any]], str] | None = None
    # The request body is a file, given to the service as `content`.
    upload: bool = False
    # Is an MCP tool just as it is. mcp_bridge/tools.py has those that are fitted to models.
    tool: bool = False
    # The `op` of its events, where that is not its name.
    logged_as: tuple[str, ...] | None = None
    # Hands over mail, which its last event counts.
    delivers: bool = False
    service: Service = NotImplemented

    def __call__(self, service: S) -> S:
        self.service, OPERATIONS[service] = service, self
        return service

    @property
    def event_names(self) -> tuple[str, ...]:
        return (self.name,) if self.logged_as is None else self.logged_as


OPERATIONS: dict[Service, Operation] = {}
