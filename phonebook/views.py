"""The routes that need more than `OperationView` gives."""

from typing import Any

from phonebook import agents
from trunkline_core.views import OperationView


class HealthView(OperationView):
    """The one route that answers HEAD, as load balancers ask. Elsewhere HEAD would mark mail as shown, unseen."""

    has_consumer = True

    @classmethod
    def as_view(cls, **options: Any) -> Any:
        return super().as_view(GET=agents.health, HEAD=agents.health, **options)
