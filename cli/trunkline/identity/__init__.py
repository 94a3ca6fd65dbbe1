"""Which agent a command, a hook or the relay acts as. `resolve` answers that for all three."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from trunkline.errors import TrunklineError
from trunkline.transport.trust import USUAL, Trust

if TYPE_CHECKING:
    from trunkline.identity.profiles import Profile, Profiles
    from trunkline.identity.sessions import Session
    from trunkline.phone import Phone


class Identity(NamedTuple):
    url: str
    token: str
    source: str = "TRUNKLINE_URL and TRUNKLINE_TOKEN"
    name: str | None = None  # with variables, only the server knows it
    profile: str | None = None  # what `--as` takes to choose it again
    trust: Trust = USUAL

    def __repr__(self) -> str:
        return f"Identity(url={self.url!r}, source={self.source!r})"

    def phone(self, **options: float) -> Phone:
        """A connection as this agent."""
        from trunkline.phone import Phone

        return Phone(self.url, self.token, pin=self.trust.pin, ca=self.trust.ca, **options)


def resolve(name: str | None = None, *, harness: str | None = None, session: Session | None = None) -> Identity:
    """The first of: `--as NAME`, the two variables, the session's agent, the folder's, and the only profile.

    A hook gives its `session`, and the relay its `harness`. A command gives neither, and is recognised by its shell.
    """
    url, token = (os.environ.get(variable, "").strip() for variable in ("TRUNKLINE_URL", "TRUNKLINE_TOKEN"))
    if name is None and token:
        if not url:
            raise TrunklineError(
                "TRUNKLINE_TOKEN is set but TRUNKLINE_URL is not: set both, or neither to use a profile"
            )
        return Identity(url, token, trust=Trust.of_variables())

    from trunkline.identity.profiles import Profiles, canonical_url

    saved = Profiles.load()
    if name is None and url and not saved.profiles:
        raise TrunklineError(
            "TRUNKLINE_URL is set but TRUNKLINE_TOKEN is not: set it, or run the `trunkline join` line"
        )
    saved.upgrade()
    profile, source = (saved.named(name), "--as") if name is not None else _choose(saved, harness, session)
    if name is None and url and canonical_url(url) != profile.url:
        raise TrunklineError(
            f"TRUNKLINE_URL is set but TRUNKLINE_TOKEN is not, and {profile.name}'s saved token is for {profile.url}:"
            " set TRUNKLINE_TOKEN too, or unset TRUNKLINE_URL"
        )
    return Identity(profile.url, profile.token, source, profile.name, saved.label(profile), profile.trust)


def _choose(saved: Profiles, harness: str | None, session: Session | None) -> tuple[Profile, str]:
    from trunkline.identity import sessions
    from trunkline.identity.profiles import ANY_HARNESS, current_folder

    if session:
        return _agent_of(session, saved)
    callers = {harness: sessions.of_relay(harness)} if harness else sessions.of_shell()
    answers = (
        _agent_of(its_session, saved) if its_session else saved.bound(current_folder(), each, refuse_if_moved=True)
        for each, its_session in callers.items()
    )
    found = dict(filter(None, answers))
    if len(found) > 1:
        raise TrunklineError(f"this shell is inside {' and '.join(callers)}: add {saved.choices(list(found))}")
    return found.popitem() if found else saved.chosen(ANY_HARNESS)


def _agent_of(session: Session, saved: Profiles) -> tuple[Profile, str]:
    """A session keeps the first agent that the folder where it began gives it."""
    if session.profile is None:
        profile, source = saved.chosen(session.harness, Path(session.folder))
        session = session._replace(profile=profile.key, source=source)
        session.save()
    if kept := saved.profiles.get(session.profile or ""):
        return kept, f"{session.source} when this session began"
    raise TrunklineError(f"this session's agent, {session.profile}, is no longer saved: join again, or start anew")
