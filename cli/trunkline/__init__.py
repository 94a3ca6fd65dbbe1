"""The Trunkline client: the `trunkline` command, and `Phone` for Python programs."""

TYPE_CHECKING = False  # a hook has no time to import `typing`
if TYPE_CHECKING:
    from trunkline.errors import TrunklineError
    from trunkline.phone import Phone

__all__ = ["Phone", "TrunklineError"]


def __getattr__(name: str) -> "type[Phone | TrunklineError]":
    # Importing httpx is most of the command's start-up, and `--help`, `serve` and `admin` do without it.
    if name == "Phone":
        from trunkline.phone import Phone

        return Phone
    if name == "TrunklineError":
        from trunkline.errors import TrunklineError

        return TrunklineError
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
