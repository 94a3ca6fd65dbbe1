"""Keeps libraries from loading what they can use and we do not: 60 MB, and half a second of every start."""

import sys
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from trunkline.common import defer


class NoWebSockets:
    def __init__(self, *_: object, **__: object) -> None:
        pass

    setProtocolOptions = __init__


# What stands in for each module; None is as if it were not installed. pyproject.toml caps the libraries for this.
STAND_INS: dict[str, dict[str, Any]] = {
    "rest_framework.compat": {"requests": None, "django.contrib.postgres": None},
    # Our TLS is the standard library's (server/encryption.py), and not Twisted's.
    "daphne.server": {"OpenSSL": None, "daphne.ws_protocol": SimpleNamespace(WebSocketFactory=NoWebSockets)},
}
# The MCP SDK's two packages would load its client and its high-level server. YAML is for the OpenAPI document.
DEFERRED = ("mcp", "mcp.server", "yaml")


def before_django() -> None:
    for name in DEFERRED:
        defer(name)
    import_alone("rest_framework.compat")


def import_alone(name: str) -> None:
    """The others can still be imported afterwards."""
    stand_ins = {other: stand_in for other, stand_in in STAND_INS[name].items() if other not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        import_module(name)
    finally:
        for other in stand_ins:
            del sys.modules[other]
