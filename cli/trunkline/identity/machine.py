"""Whether this machine's sessions take seats, and on which server: the local one, or one that it has joined."""

import json
from pathlib import Path
from typing import NamedTuple

from trunkline.atomic_write import replace_file
from trunkline.errors import TrunklineError
from trunkline.identity.profiles import profiles_path
from trunkline.transport.trust import USUAL, Trust

LOCAL, JOINED = "local", "joined"


class Machine(NamedTuple):
    """A machine key, with the server that it is for."""

    name: str
    url: str
    key: str
    trust: Trust = USUAL

    def __repr__(self) -> str:
        return f"Machine(name={self.name!r}, url={self.url!r})"


def machine_path() -> Path:
    return profiles_path().with_name("machine.json")


def joined() -> Machine | None:
    """What `join` saved of a machine's invite."""
    return _load()[0]


def seats_are_on() -> bool:
    return _load()[1] is not None


def in_use() -> Machine | None:
    """The joined machine once `setup` has put the sessions on its server, and until then None."""
    machine, seats = _load()
    return machine if seats == JOINED else None


def save(machine: Machine) -> None:
    _store(machine, _load()[1])


def prove_writable() -> None:
    _store(*_load())


def switch_on() -> None:
    """From now on a session without an agent takes a seat: on the joined server, or else on the local one."""
    machine = joined()
    _store(machine, JOINED if machine else LOCAL)


def switch_off() -> None:
    if seats_are_on():
        _store(joined(), None)


def _load() -> tuple[Machine | None, str | None]:
    path = machine_path()
    try:
        stored = json.loads(path.read_bytes())
        row = stored["joined"]
        machine = Machine(row["name"], row["url"].strip(), row["key"].strip(), Trust.of(row)) if row else None
        return machine, stored["seats"]
    except (FileNotFoundError, NotADirectoryError):
        return None, None
    except OSError as error:
        raise TrunklineError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise TrunklineError(f"{path} is damaged: repair it, or move it away and run `trunkline setup`") from None


def _store(machine: Machine | None, seats: str | None) -> None:
    path = machine_path()
    row = machine and {"name": machine.name, "url": machine.url, "key": machine.key, **machine.trust.stored()}
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(path, json.dumps({"joined": row, "seats": seats}, indent=2).encode() + b"\n", mode=0o600)
    except OSError as error:
        raise TrunklineError(f"cannot save in {path.parent}: {error.strerror}; make that folder writable") from None
