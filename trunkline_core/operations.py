"""A verb is defined once. Routes, MCP tools, OpenAPI and the event log all read this definition."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rest_framework.serializers import Serializer

from trunkline_core.errors import Refusal
from trunkline_core.fields import Input

Reply = dict[str, Any]


@dataclass(slots=True)
class Caller:
    """The authenticated agent, and how it asks."""

    id: int
    name: str
    pause_reason: str | None = None
    key: str | None = None
    # A person is looking through a browser, so nothing counts as shown.
    peeking: bool = False
    # What the event log should say, and the reply does not.
    for_event: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class NotYet:
    """From a service that has nothing to give yet: the runner parks the request, and tries again on a ring."""

    otherwise: Reply | Refusal
    # What to try in place of the service, once it has stored something.
    then: Callable[[Caller], "Outcome"] | None = None
    retry_in_ms: int | None = None


# A refusal that is raised undoes the service's writes; one that is returned keeps them.
Outcome = Reply | NotYet | Refusal


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    description: str
    # Takes the caller, unless the operation is public or an admin's, and the validated input as keywords.
    service: Callable[..., Outcome]
    input: type[Input] = Input
    output: type[Serializer[Any]] | None = None
    status: int = 200
    public: bool = False
    # Showing mail is a write, too.
    writes: bool = True
    # Takes an idempotency key.
    keyed: bool = False
    # Has `waitMs`. It is rung for the caller's mail or, if there is a `topic`, for that.
    waits: bool = False
    topic: Callable[[dict[str, Any]], str] | None = None
    # The request body is a file, given to the service as `content`.
    upload: bool = False
    # The reply is a file: its `name` and `content`.
    download: bool = False
    # The `op` of its events, where that is not its name.
    logged_as: tuple[str, ...] | None = None

    @property
    def event_names(self) -> tuple[str, ...]:
        return (self.name,) if self.logged_as is None else self.logged_as
