"""What the pages say of an agent beyond its own row."""

from collections.abc import Sequence

from calls import loops, overview
from phonebook import roles, seats
from phonebook.presence import presence
from trunkline_admin.console.listing import Row


def add_to(agents: Sequence[Row]) -> None:
    """`whereabouts` is empty for an agent that is no seat."""
    ids = [agent.id for agent in agents]
    listening, backlogs, looping = presence.listening(ids), overview.backlogs(ids), loops.looping()
    role_names, whereabouts = roles.roles_by_agent(), seats.describe(listening)
    for agent in agents:
        agent.listening, agent.looping = agent.id in listening, agent.id in looping
        agent.backlog = backlogs.get(agent.id, overview.Backlog())
        agent.role_names, agent.whereabouts = role_names[agent.id], whereabouts.get(agent.id, {})
