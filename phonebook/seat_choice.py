"""Which seat a session gets. All of this runs under `seats.lock`."""

from dataclasses import dataclass

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet

from phonebook import names, seat_names, signals, tokens
from phonebook.models import Agent, Machine, Repository, Seat
from phonebook.names import quoted
from trunkline_core import clock, limits
from trunkline_core.errors import Refusal

# In place of a harness: a plain terminal.
SHELL = "shell"
# A seat that has been unused for this long may make room for a new one. No lease lasts longer.
DISUSED_MS = 7 * clock.DAY


@dataclass(slots=True)
class Newcomer:
    """A session, or a terminal, that asks for its seat. The two ids are hashed, and empty if it has none."""

    machine: Machine
    harness: str
    folder: str
    # All that the repository has now, if the client has said.
    folders: set[str] | None
    session: str
    conversation: str
    name: str | None
    headless: bool
    now: int

    def seats(self) -> QuerySet[Seat]:
        living = Seat.objects.filter(repository__machine=self.machine, agent__revoked_at=None)
        return living.select_related("agent", "repository").order_by("agent_id")

    def own_seat(self) -> Seat | None:
        """The one that this session had last, unless another has taken it since."""
        return self.seats().filter(session_hash=self.session).first() if self.session else None

    def inherits_from(self, seat: Seat) -> bool:
        """Whether the seat's mail is for this session. That of a folder which is gone would wait for ever."""
        is_gone = self.folders is not None and seat.folder not in self.folders
        return (seat.folder == self.folder or is_gone) and not self.headless

    def may_take(self, seat: Seat) -> bool:
        return not seat.is_held(self.now) or seat.session_hash == self.session


def repository_of(machine: Machine, path: str, identifier: str, origin: str | None) -> Repository:
    """It is known by its id, which survives a move, or else by its place, which survives a fresh clone."""
    facts = {"path": path, "id_hash": tokens.digest(identifier), "origin_hash": origin and tokens.digest(origin)}
    known = machine.repositories.filter(seats__agent__revoked_at=None, seats__isnull=False).order_by("id")
    if found := known.filter(id_hash=facts["id_hash"]).first() or known.filter(path=path).first():
        Repository.objects.filter(id=found.id).update(**facts)
        return found
    # Namesakes on two machines are taken for clones, and share a role, unless their origins tell them apart.
    different = Q(machine=machine)
    if origin:
        different |= Q(origin_hash__isnull=False) & ~Q(origin_hash=facts["origin_hash"])
    in_use = Repository.objects.filter(different, seats__agent__revoked_at=None, seats__isnull=False)
    taken = set(in_use.values_list("label", flat=True))
    return Repository(machine=machine, label=next(n for n in seat_names.labels(path) if n not in taken), **facts)


def choose(newcomer: Newcomer, repository: Repository) -> Seat:
    """A seat that the newcomer may take, made for it if need be."""
    own = newcomer.own_seat()
    if newcomer.name is not None:
        return own if own and own.agent.name == newcomer.name else _named(newcomer, newcomer.name, repository)
    there = newcomer.seats().filter(repository_id=repository.pk or 0)
    resumed = there.filter(conversations__id_hash=newcomer.conversation).first() if newcomer.conversation else None
    if resumed and newcomer.may_take(resumed):
        return resumed
    if own:
        return own
    alike = there.filter(harness=newcomer.harness, is_named=False)
    seat = alike.first() if newcomer.harness == SHELL else _free(newcomer, alike)
    return seat or _make(newcomer, repository, _unused_name(newcomer, repository))


def _free(newcomer: Newcomer, alike: QuerySet[Seat]) -> Seat | None:
    """Mail was left for whoever works in that folder, so another worktree gets a seat only without it."""
    free = {seat.agent_id: seat for seat in alike if newcomer.may_take(seat)}
    with_mail = signals.with_mail(list(free))
    inherited = [free[key] for key in with_mail if newcomer.inherits_from(free[key])]
    fitting = inherited or [seat for key, seat in free.items() if key not in with_mail]
    return min(fitting, key=lambda seat: seat.folder != newcomer.folder, default=None)


def _named(newcomer: Newcomer, name: str, repository: Repository) -> Seat:
    names.require_usable(name)
    if not Agent.objects.living().filter(name=name).exists():
        return _make(newcomer, repository, name)
    seat = newcomer.seats().filter(agent__name=name).first()
    if seat is None:
        obstacle = "is an invited agent's, or another machine's"
    elif seat.repository_id != repository.pk:
        obstacle = f"was made for the repository {quoted(seat.repository.path)}"
    elif not newcomer.may_take(seat):
        obstacle = "is held by a live session"
    elif seat.harness == SHELL and newcomer.harness != SHELL and not seat.is_named:
        obstacle = "is that of plain terminals"
    else:
        return seat
    raise Refusal("NAME_TAKEN", f"the name {quoted(name)} {obstacle}: set TRUNKLINE_NAME to another, or unset it")


def _unused_name(newcomer: Newcomer, repository: Repository) -> str:
    """Once a name is a stranger's, the machine's own is added."""
    taken = set(Agent.objects.living().values_list("name", flat=True))
    own = set(newcomer.seats().values_list("agent__name", flat=True))
    name = next(name for name in seat_names.seat_names(repository.label, newcomer.harness) if name not in own)
    longer = seat_names.seat_names(repository.label, newcomer.harness, newcomer.machine.name)
    return next(name for name in longer if name not in taken) if name in taken else name


def _make(newcomer: Newcomer, repository: Repository, name: str) -> Seat:
    if newcomer.seats().count() >= limits.SEATS_PER_MACHINE and not _retire_one(newcomer):
        cure = "the operator makes room with `trunkline admin revoke NAME`; the phonebook shows which are away"
        raise Refusal("FORBIDDEN", f"this machine has its {limits.SEATS_PER_MACHINE} seats: {cure}")
    if repository.pk is None:
        repository.save()
    try:
        with transaction.atomic():
            agent = Agent.objects.create(name=name, created_at=clock.now(), last_seen_at=clock.now())
    except IntegrityError:
        raise Refusal("UNAVAILABLE", f"{quoted(name)} was taken this moment: try again", retry_after=0) from None
    return Seat.objects.create(
        agent=agent,
        repository=repository,
        harness=newcomer.harness,
        folder=newcomer.folder,
        is_named=newcomer.name is not None,
    )


def _retire_one(newcomer: Newcomer) -> bool:
    """Revokes the seat that has been unused for longest, of those that have no mail and owe nothing."""
    since = clock.now() - DISUSED_MS
    unused = newcomer.seats().filter(held_until=None, agent__last_seen_at__lt=since, agent__pause_reason=None)
    oldest_first = list(unused.exclude(agent__away_since__gt=since).order_by("agent__last_seen_at", "agent_id"))
    with_mail = signals.with_mail([seat.agent_id for seat in oldest_first])
    if seat := next((seat for seat in oldest_first if seat.agent_id not in with_mail), None):
        Agent.objects.filter(id=seat.agent_id).update(token_hash=None, revoked_at=clock.now())
    return seat is not None
