"""`serve` and `admin` belong to the server. This is the only module of the client that imports it."""

from importlib.util import find_spec

from trunkline.errors import TrunklineError


def hand_over(argv: list[str]) -> int:
    if find_spec("trunkline_site") is None or find_spec("django") is None:
        raise TrunklineError(
            f"`{argv[0]}` needs the server, but only the client is installed; run `pip install .` in Trunkline's folder"
        )
    from trunkline_site.entry import main

    return main(argv)
