"""Who a command speaks as: `--as NAME`, then the two variables, then the folder's profile, then the only profile."""

import os
from typing import NamedTuple

from trunkline.errors import TrunklineError


class Identity(NamedTuple):
    url: str
    token: str
    source: str = "TRUNKLINE_URL and TRUNKLINE_TOKEN"
    name: str | None = None  # with variables, only the server knows it
    profile: str | None = None  # what `--as` takes to choose it again

    def __repr__(self) -> str:
        return f"Identity(url={self.url!r}, source={self.source!r})"


def resolve(name: str | None = None, *, harness: str | None = None) -> Identity:
    """`harness` is given by hooks and the relay; an agent's own shell is recognised by its variables."""
    url, token = (os.environ.get(variable, "").strip() for variable in ("TRUNKLINE_URL", "TRUNKLINE_TOKEN"))
    if name is None and token:
        if not url:
            raise TrunklineError(
                "TRUNKLINE_TOKEN is set but TRUNKLINE_URL is not: set both, or neither to use a profile"
            )
        return Identity(url, token)

    from trunkline.identity.profiles import Profiles, canonical_url

    saved = Profiles.load()
    if name is None and url and not saved.profiles:
        raise TrunklineError(
            "TRUNKLINE_URL is set but TRUNKLINE_TOKEN is not: set it, or run the `trunkline join` line"
        )
    profile, source = (saved.named(name), "--as") if name is not None else saved.chosen(harness)
    if name is None and url and canonical_url(url) != profile.url:
        raise TrunklineError(
            f"TRUNKLINE_URL is set but TRUNKLINE_TOKEN is not, and {profile.name}'s saved token is for {profile.url}:"
            " set TRUNKLINE_TOKEN too, or unset TRUNKLINE_URL"
        )
    return Identity(profile.url, profile.token, source, profile.name, saved.label(profile))
