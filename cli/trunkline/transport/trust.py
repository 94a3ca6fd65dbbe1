"""How a server proves itself over https://: by a pinned key, by a private CA, or else by the usual public CAs."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from trunkline.errors import TrunklineError

if TYPE_CHECKING:
    import ssl

VARIABLES = ("TRUNKLINE_PIN", "TRUNKLINE_CA")


class Trust(NamedTuple):
    pin: str | None = None
    ca: str | None = None  # the path of a PEM file

    @classmethod
    def given(cls, pin: str | None, ca: str | os.PathLike[str] | None) -> Trust:
        """From what a user gave. An empty pin is refused, since it would otherwise pass for none."""
        if pin is not None and ca is not None:
            raise TrunklineError("a pin and a CA are two ways to know the server; give only one")
        return cls(None if pin is None else clean_pin(pin), None if ca is None else os.fspath(ca))

    @classmethod
    def of_variables(cls) -> Trust:
        return cls.given(*(os.environ.get(name, "").strip() or None for name in VARIABLES))

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Trust:
        """The reverse of `stored`."""
        return cls(*(row[field].strip() if field in row else None for field in cls._fields))

    def stored(self) -> dict[str, str]:
        return {field: value for field, value in self._asdict().items() if value is not None}

    def as_variables(self) -> dict[str, str]:
        return {name: value or "" for name, value in zip(VARIABLES, self, strict=True)}

    def context(self, url: str) -> ssl.SSLContext | None:
        """What checks the server in each handshake, or None where the usual checks apply."""
        if self == USUAL:
            return None
        if not url.lower().startswith("https:"):
            cure = f"write https:{url.partition(':')[2]}"
            raise TrunklineError(f"a {'pin' if self.pin else 'CA'} needs TLS, and {url} has none: {cure}")
        from trunkline.transport import handshake

        return handshake.checking(url, self.pin, self.ca)


USUAL = Trust()


def clean_pin(text: str) -> str:
    """A pin as people paste it: in either case, and with or without its prefix or colons between the bytes."""
    digits = text.strip().lower().removeprefix("sha256:").replace(":", "")
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise TrunklineError("a pin is sha256: and 64 hex digits; copy it again, whole, from the `trunkline join` line")
    return f"sha256:{digits}"
