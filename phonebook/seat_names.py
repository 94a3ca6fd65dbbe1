"""Makes valid names of folders and hosts, whatever they are called."""

import re
import unicodedata
from collections.abc import Container, Iterator
from itertools import chain, count

from phonebook.names import NAME_CHARS, OPERATOR, ROLE_CHARS

# How much of a machine's name is added to a seat's. It leaves room for a part of the repository's.
MACHINE_CHARS = 12


def labels(repository: str) -> Iterator[str]:
    """What the repository at this path may be called, best first: `shop`, `work-shop`, `shop-2`. Each is a role."""
    *_, parent, folder = ["", "", *filter(None, re.split(r"[/\\]", repository))]
    label = _plain(folder, ROLE_CHARS, also="._") or "repo"
    yield label
    if above := _plain(parent, min(MACHINE_CHARS, ROLE_CHARS - len(label) - 1)):
        yield f"{above}-{label}"
    for number in count(2):
        yield f"{label[: ROLE_CHARS - len(str(number)) - 1]}-{number}"


def seat_names(label: str, harness: str, machine: str = "") -> Iterator[str]:
    """`shop-claude`, `shop-claude-2` and so on, or with a machine `shop-claude-laptop`, `shop-claude-laptop-2`."""
    for number in chain([""], map(str, count(2))):
        end = "-".join(filter(None, [harness, _plain(machine, MACHINE_CHARS), number]))
        yield f"{_plain(label, NAME_CHARS - len(end) - 1)}-{end}"


def machine_name(host_name: str, taken: Container[str]) -> str:
    candidates = chain([_plain(host_name, NAME_CHARS), "local"], (f"local-{number}" for number in count(2)))
    return next(name for name in candidates if len(name) > 1 and name != OPERATOR and name not in taken)


def _plain(text: str, longest: int, also: str = "") -> str:
    """Lower-case letters and digits without accents, and a hyphen for each run of anything else."""
    letters = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode().lower()
    return re.sub(f"[^a-z0-9{also}]+", "-", letters).strip("-._")[: max(longest, 0)].rstrip("-._")
