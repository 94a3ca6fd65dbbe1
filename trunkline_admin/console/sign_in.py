"""Who may come in. There are no accounts: a link opens one session, and both live in this process alone."""

import secrets
from typing import Generic, TypeVar

from trunkline_core import clock

LINK_MINUTES = 10

Kept = TypeVar("Kept")


class OneTime(Generic[Kept]):
    """Keeps each thing under a random key, for one taker and a few minutes."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[int, Kept]] = {}

    def put(self, thing: Kept) -> str:
        key = secrets.token_urlsafe(24)
        self._kept[key] = (clock.now() + LINK_MINUTES * clock.MINUTE, thing)
        return key

    def take(self, key: str) -> Kept | None:
        expires_at, thing = self._kept.pop(key, (0, None))
        return thing if clock.now() < expires_at else None


class Sessions:
    def __init__(self) -> None:
        self._links: OneTime[str] = OneTime()
        self._sessions: set[str] = set()

    def new_link_key(self) -> str:
        return self._links.put(secrets.token_urlsafe(16))

    def enter(self, link_key: str) -> str | None:
        """Spends the link, and gives the id of its session."""
        if session := self._links.take(link_key):
            self._sessions.add(session)
        return session

    def admits(self, session: str | None) -> bool:
        return session in self._sessions

    def leave(self, session: str) -> None:
        """Also for any copy of the cookie."""
        self._sessions.discard(session)


sessions = Sessions()
