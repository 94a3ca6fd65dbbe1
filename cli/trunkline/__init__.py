"""The Trunkline client: the `trunkline` command, and `Phone` for Python programs."""

from typing import TYPE_CHECKING

from trunkline.errors import TrunklineError

if TYPE_CHECKING:
    from trunkline.phone import Phone

__all__ = ["Phone", "TrunklineError"]


def __getattr__(name: str) -> "type[Phone]":
    # Importing httpx is most of the command's start-up, and `--help`, `serve` and `admin` do without it.
    if name != "Phone":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from trunkline.phone import Phone

    return Phone
