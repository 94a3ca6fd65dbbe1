"""The methods of `Phone` for leases."""

from __future__ import annotations

import time

from trunkline import shapes
from trunkline.errors import TrunklineError
from trunkline.phone.base import PhoneBase
from trunkline.shapes import checked
from trunkline.transport.connection import pause_before


class LeaseMethods(PhoneBase):
    def take_lease(
        self,
        name: str,
        *,
        ttl: int = 900,
        wait: float = 0,
        note: str | None = None,
        claim: str | None = None,
        fence: int | None = None,
    ) -> shapes.Taken:
        """Take or renew a lease. Raises LEASE_HELD if it is still another's after `wait`."""
        fields = {"name": name, "ttlSeconds": ttl, "note": note, "claim": claim, "fence": fence}
        deadline = time.monotonic() + wait

        def take(wait_ms: int, _again: bool) -> shapes.Taken:
            return checked(shapes.Taken, self._connection.exchange("POST", "/leases", {**fields, "waitMs": wait_ms}))

        while True:
            try:
                return self._connection.poll_once(take, deadline)
            except TrunklineError as error:
                if error.code != "LEASE_HELD" or not pause_before(deadline):
                    raise

    def release_lease(self, name: str, *, claim: str | None = None) -> shapes.Released:
        """Give up your lease."""
        return self._request(shapes.Released, "POST", "/leases/release", {"name": name, "claim": claim})

    def leases(self) -> shapes.Leases:
        """The leases that are held now."""
        return self._request(shapes.Leases, "GET", "/leases")
