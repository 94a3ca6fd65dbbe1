"""Who may come in. There are no accounts: a signed link opens one session, which lives in this process alone."""

import secrets
from typing import Generic, TypeVar

from django.core.signing import BadSignature, TimestampSigner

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


def new_link_key(link_secret: str) -> str:
    """A key that opens one session on the console with this secret. Another process can make it too."""
    return _signer(link_secret).sign(secrets.token_urlsafe(6))


def _signer(link_secret: str) -> TimestampSigner:
    return TimestampSigner(key=link_secret, sep=".")


class Sessions:
    def __init__(self) -> None:
        self.link_secret = secrets.token_urlsafe(32)
        self._opened_by_link: dict[str, str] = {}
        self._sessions: set[str] = set()

    def enter(self, link_key: str) -> str | None:
        """Spends the link, and gives the id of its session."""
        try:
            link = _signer(self.link_secret).unsign(link_key, max_age=LINK_MINUTES * 60)
        except BadSignature:
            return None
        session = secrets.token_urlsafe(16)
        if self._opened_by_link.setdefault(link, session) != session:
            return None
        self._sessions.add(session)
        return session

    def admits(self, session: str | None) -> bool:
        return session in self._sessions

    def leave(self, session: str) -> None:
        """Also for any copy of the cookie."""
        self._sessions.discard(session)


sessions = Sessions()
