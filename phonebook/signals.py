"""How the phonebook tells the apps above it. Receivers run inside the sender's transaction."""

from collections.abc import Collection
from typing import Any

from django.dispatch import Signal

# With `agent_id`: the session behind this agent has ended.
went_away = Signal()

# With `agent_ids`. A receiver returns those of them for whom something waits, the most pressing first.
mail_wanted = Signal()


def with_mail(agent_ids: Collection[int]) -> list[int]:
    answers: list[Any] = mail_wanted.send(sender=None, agent_ids=agent_ids) if agent_ids else []
    return [agent_id for _, found in answers for agent_id in found]
