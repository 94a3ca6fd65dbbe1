"""The phonebook's verbs. The operator's, at the end, are never mounted on the agents' port."""

from phonebook import agents, leases
from phonebook import serializers as s
from trunkline_core.operations import Operation

HEALTH = Operation(
    "health", "Whether the server and its database work.", agents.health, output=s.Health, public=True, logged_as=()
)
REGISTER = Operation(
    "register",
    "Spend an invite, and get the token. A pinned invite needs no name.",
    agents.register,
    s.RegisterInput,
    s.Registered,
    status=201,
    public=True,
)
PHONEBOOK = Operation(
    "phonebook",
    "List the agents, their status, and whether each is listening.",
    agents.phonebook,
    output=s.Phonebook,
    writes=False,
)
WHOAMI = Operation("whoami", "Your own name and status.", agents.whoami, output=s.Me, writes=False)
CHECKIN = Operation("checkin", "Set the status that others see in the phonebook.", agents.checkin, s.CheckinInput, s.Me)
TAKE_LEASE = Operation(
    "lease-take",
    "Take or renew an advisory lease on a shared thing.",
    leases.take,
    s.TakeInput,
    s.Taken,
    waits=True,
    topic=lambda arguments: leases.topic(arguments["name"]),
)
RELEASE_LEASE = Operation("lease-release", "Give up a lease.", leases.release, s.ReleaseInput, s.Released)
LEASES = Operation("lease-list", "List the leases held now.", leases.list_leases, output=s.Leases, writes=False)

ADD = Operation("add", "Add an agent, and get its token.", agents.add, s.AgentInput)
INVITE = Operation("invite", "Make a single-use invite.", agents.invite, s.InviteInput)
CANCEL_INVITE = Operation("cancel-invite", "Void an unspent invite.", agents.cancel_invite, s.CancelInviteInput)
ROTATE = Operation("rotate", "Give an agent a new token. It keeps its mail.", agents.rotate, s.AgentInput)
REVOKE = Operation("revoke", "Remove an agent for good, and free its name.", agents.revoke, s.AgentInput)
PAUSE = Operation("pause", "Refuse an agent's sends. Its mail keeps collecting.", agents.pause, s.PauseInput)
RESUME = Operation("resume", "Let a paused agent send again.", agents.resume, s.AgentInput)
FORCE_RELEASE = Operation("release", "Free a lease, whoever holds it.", leases.force_release, s.LeaseNameInput)
