"""Reading arguments and printing text: the only part of the client that the server may import, for its admin verbs."""

from trunkline.errors import TrunklineError
from trunkline.version import __version__

__all__ = ["CANCELLED", "TrunklineError", "__version__"]

CANCELLED = 130  # what a shell reports for Ctrl-C
