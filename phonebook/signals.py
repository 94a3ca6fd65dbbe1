"""How the phonebook tells the apps above it. Receivers run inside the sender's transaction."""

from django.dispatch import Signal

# With `agent_id`: the session behind this agent has ended.
went_away = Signal()
