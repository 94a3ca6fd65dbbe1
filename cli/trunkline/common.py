"""What the client and the server have in common, and the only module of the client that the server may import.

The admin verbs read arguments and print as the client's do, and both sides keep the local server's folder.
"""

from trunkline.deferring import defer
from trunkline.errors import TrunklineError
from trunkline.local.files import HOST, Folder, Running, Saved, new_key
from trunkline.local.shared_port import SharedPort, own_addresses
from trunkline.terminal import CANCELLED, output, plain
from trunkline.terminal.arguments import Parser, identifier, seconds
from trunkline.terminal.bodies import add_body_options, as_text, read_body
from trunkline.terminal.plain import escape, iso, quoted
from trunkline.version import __version__

__all__ = [
    "CANCELLED",
    "HOST",
    "Folder",
    "Parser",
    "Running",
    "Saved",
    "SharedPort",
    "TrunklineError",
    "__version__",
    "add_body_options",
    "as_text",
    "defer",
    "escape",
    "identifier",
    "iso",
    "new_key",
    "output",
    "own_addresses",
    "plain",
    "quoted",
    "read_body",
    "seconds",
]
