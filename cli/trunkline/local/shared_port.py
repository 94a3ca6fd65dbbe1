"""The local server's port for other machines, and the addresses that lead to it. The server imports this too."""

from __future__ import annotations

import socket
from collections.abc import Mapping
from ipaddress import ip_address
from typing import NamedTuple

ALL = "0.0.0.0"
# `serve` and the console have the two below it.
FIRST_PORT = 4749
# The usual names of what leads only to this machine's containers and virtual machines.
BRIDGES = ("docker", "br-", "virbr", "vboxnet", "vmnet", "bridge", "podman", "cni", "lxc", "lxd", "vEthernet")


class SharedPort(NamedTuple):
    bind: str
    port: int

    @classmethod
    def of(cls, variables: Mapping[str, str]) -> SharedPort | None:
        """From the local server's saved settings."""
        bind = variables.get("TRUNKLINE_SHARE")
        return cls(bind, int(variables.get("TRUNKLINE_SHARE_PORT", FIRST_PORT))) if bind else None

    def __str__(self) -> str:
        where = f"all addresses ({self.bind})" if ip_address(self.bind).is_unspecified else self.bind
        return f"{where}, port {self.port}"

    def listen(self) -> socket.socket:
        return socket.create_server((self.bind, self.port), family=self._family, dualstack_ipv6=self.bind == "::")

    def problem(self) -> OSError | None:
        """What would keep a server from listening here."""
        try:
            self.listen().close()
        except OSError as error:
            return error
        return None

    def hosts(self) -> list[str]:
        """The addresses to give another machine, the likeliest first."""
        if not ip_address(self.bind).is_unspecified:
            return [self.bind]
        return own_addresses(socket.AF_INET, self._family) or ["127.0.0.1"]

    def urls(self) -> list[str]:
        return [f"https://{f'[{host}]' if ':' in host else host}:{self.port}" for host in self.hosts()]

    @property
    def _family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.bind else socket.AF_INET


def own_addresses(*families: socket.AddressFamily) -> list[str]:
    """Those of this machine that another may be able to reach."""
    import psutil

    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    found = [
        (name, ip_address(entry.address))
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        # An address with a zone means nothing on another machine.
        if entry.family in families and name.partition(":")[0] in up and "%" not in entry.address
    ]
    found.sort(key=lambda pair: (pair[0].startswith(BRIDGES) or pair[1].is_link_local, pair[1].version))
    return list(dict.fromkeys(str(address) for _, address in found if not address.is_loopback))
