from django.db import models
from django.db.models import Q

from trunkline_core.stored_text import ExactText

OPERATOR = "operator"
# The person's mailbox is a row that no token opens. An agent of that name, which 0.2 allowed, has a token.
_IS_OPERATOR = Q(name=OPERATOR, token_hash=None, revoked_at=None)


class AgentQuerySet(models.QuerySet["Agent"]):
    def living(self) -> "AgentQuerySet":
        return self.without_operator().filter(revoked_at=None)

    def operator(self) -> "AgentQuerySet":
        return self.filter(_IS_OPERATOR)

    def without_operator(self) -> "AgentQuerySet":
        return self.exclude(_IS_OPERATOR)


class Agent(models.Model):
    """Never deleted: a revoked agent keeps its row, so a later agent of its name inherits nothing."""

    name = models.TextField()
    token_hash = models.CharField(max_length=64, unique=True, null=True)
    status = ExactText(null=True)
    pause_reason = models.TextField(null=True)
    created_at = models.BigIntegerField()
    last_seen_at = models.BigIntegerField()
    revoked_at = models.BigIntegerField(null=True)
    # Set while it is known that no session is behind this agent.
    away_since = models.BigIntegerField(null=True)

    objects = AgentQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["name"], condition=Q(revoked_at=None), name="one_living_agent_per_name"),
            models.CheckConstraint(condition=Q(revoked_at=None) | Q(token_hash=None), name="revoked_has_no_token"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_operator(self) -> bool:
        return self.name == OPERATOR and self.token_hash is None and self.revoked_at is None


class Role(models.Model):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="roles")
    name = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "agent"], name="role_once_per_agent")]

    def __str__(self) -> str:
        return f"@{self.name}"


class MachineQuerySet(models.QuerySet["Machine"]):
    def living(self) -> "MachineQuerySet":
        return self.filter(revoked_at=None)


class Machine(models.Model):
    name = models.TextField()
    key_hash = models.CharField(max_length=64, unique=True)
    # The machine whose local server this is.
    is_own = models.BooleanField(default=False)
    created_at = models.BigIntegerField()
    revoked_at = models.BigIntegerField(null=True)

    objects = MachineQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["name"], condition=Q(revoked_at=None), name="one_living_machine_per_name")
        ]

    def __str__(self) -> str:
        return self.name


class Repository(models.Model):
    """A repository with its worktrees, or a plain folder, on one machine. `label` is its seats' role."""

    machine = models.ForeignKey(Machine, models.PROTECT, related_name="repositories")
    label = models.TextField()
    path = models.TextField()
    id_hash = models.CharField(max_length=64)
    origin_hash = models.CharField(max_length=64, null=True)

    def __str__(self) -> str:
        return self.label


class Seat(models.Model):
    """What makes an agent the place of one session after another."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="seat")
    repository = models.ForeignKey(Repository, models.PROTECT, related_name="seats")
    harness = models.TextField()
    folder = models.TextField()
    branch = models.TextField(null=True)
    # Its name was chosen, so it goes only to a session that asks for that name.
    is_named = models.BooleanField(default=False)
    # The session that holds it, or held it last.
    session_hash = models.CharField(max_length=64, default="")
    # On the database's clock; null while the seat is away.
    held_until = models.BigIntegerField(null=True, db_index=True)
    # That session said that it had ended, and did not merely fall silent.
    has_left = models.BooleanField(default=False)
    is_working = models.BooleanField(default=False)
    wakeable_until = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.agent)

    def is_held(self, now: int) -> bool:
        return self.held_until is not None and self.held_until > now


class Conversation(models.Model):
    """A harness's own id for a session that has had this seat, by which it is known when it is resumed."""

    seat = models.ForeignKey(Seat, models.CASCADE, related_name="conversations")
    id_hash = models.CharField(max_length=64, db_index=True)


class Invite(models.Model):
    code_hash = models.CharField(max_length=64, unique=True)
    pinned_name = models.TextField(null=True)
    created_at = models.BigIntegerField()
    expires_at = models.BigIntegerField()
    used_by = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+", db_index=False)
    used_at = models.BigIntegerField(null=True)
    # Then `pinned_name` is the machine's.
    for_machine = models.BooleanField(db_default=False)

    def __str__(self) -> str:
        return f"invite #{self.pk}"


class Lease(models.Model):
    """The row outlives its holders, so that `fence` only ever rises."""

    name = models.TextField(unique=True)
    holder = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="leases")
    note = models.TextField(null=True)
    expires_at = models.BigIntegerField(default=0)
    fence = models.BigIntegerField(default=0)
    claim_hash = models.CharField(max_length=64, null=True)

    def __str__(self) -> str:
        return self.name


class LeaseWaiter(models.Model):
    """A place in the queue for the lease of this name. Ids give the order."""

    name = models.TextField(db_index=True)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    claim_hash = models.CharField(max_length=64, null=True)
    # Whether a request was parked at `seen_at`.
    polling = models.BooleanField()
    seen_at = models.BigIntegerField()


class Server(models.Model):
    """A running server process. What it says of its listeners counts only while `seen_at` is recent."""

    seen_at = models.BigIntegerField()
    # Where agents reach it. A server of an earlier release records none.
    url = models.TextField(null=True)
    # Whether it shows the TlsKey there.
    pinned = models.BooleanField(db_default=False)


class TlsKey(models.Model):
    """The one key of TRUNKLINE_TLS=auto, which all servers on this database share."""

    private_key = models.TextField()
    pin = models.TextField()
    # Whether the server that started last uses it.
    served = models.BooleanField(db_default=False)


class Listening(models.Model):
    server = models.ForeignKey(Server, models.CASCADE, related_name="+", db_index=False)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server", "agent"], name="listening_once_per_server")]


class FormKey(models.Model):
    """A form of the console that has gone through, so that sending it again does nothing."""

    digest = models.CharField(max_length=64, unique=True)
    # The page that it led to.
    destination = models.TextField()
    created_at = models.BigIntegerField(db_index=True)
