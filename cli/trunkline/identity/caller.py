"""Who is asking `resolve`, and whether a saved profile or a seat is theirs."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from trunkline.errors import TrunklineError
from trunkline.identity import machine, sessions
from trunkline.identity.profiles import ANY_HARNESS, Profile, Profiles, current_folder
from trunkline.identity.sessions import SEAT, Session

Chosen = tuple[Profile, str]  # with what chose it


class Caller(NamedTuple):
    # The harnesses that it runs in, each with its session if that is on record. A plain terminal has none.
    inside: dict[str, Session | None]
    may_be_seated: bool
    is_relay: bool = False
    session_id: str | None = None

    @classmethod
    def find(cls, harness: str | None, session_id: str | None, session: Session | None) -> Caller:
        if session:
            return cls({session.harness: session}, machine.seats_are_on())
        if harness:
            return cls({harness: sessions.of_relay(harness, session_id)}, machine.seats_are_on(), True, session_id)
        return cls(sessions.of_shell(), machine.seats_are_on())

    def on_record(self) -> list[Session]:
        return [session for session in self.inside.values() if session]

    def profile(self, saved: Profiles) -> Chosen | None:
        """None means a seat."""
        answers = [
            self._kept_by(session, saved) if session else saved.bound(current_folder(), harness, refuse_if_moved=True)
            for harness, session in self.inside.items()
            if session or not self._has_seat()
        ]
        found = dict(filter(None, answers))
        if len(found) > 1 or (found and self._has_seat()):
            raise TrunklineError(f"this shell is inside {' and '.join(self.inside)}: add {saved.choices(list(found))}")
        if found:
            return found.popitem()
        return None if self.on_record() else self._of_folder(saved, ANY_HARNESS, current_folder())

    def to_seat(self) -> Session | None:
        """The session whose seat it is; None for a terminal, also an editor's that only has a harness's mark."""
        found = []
        for harness, session in self.inside.items():
            if session:
                found.append(session)
            elif self.is_relay:
                found.append(self._of_first_call(harness))
            elif session_id := sessions.id_in_variables(harness):
                found.append(Session.new(harness, session_id, process=""))
        if len(found) > 1:
            harnesses = " and ".join(session.harness for session in found)
            raise TrunklineError(f"this shell is inside {harnesses}, and may be either's: use the MCP tools")
        return found[0] if found else None

    def _has_seat(self) -> bool:
        return any(session.profile == SEAT for session in self.on_record())

    def _of_folder(self, saved: Profiles, harness: str, folder: Path) -> Chosen | None:
        if self.may_be_seated:
            return saved.bound(folder, harness, refuse_if_moved=True)
        return saved.chosen(harness, folder)

    def _kept_by(self, session: Session, saved: Profiles) -> Chosen | None:
        """A session keeps the first agent that the folder where it began gives it."""
        key, source = session.profile, session.source
        if key is None:
            chosen = self._of_folder(saved, session.harness, Path(session.folder))
            key, source = (chosen[0].key, chosen[1]) if chosen else (SEAT, "")
            session.change(profile=key, source=source)
        if key == SEAT and self.may_be_seated:
            return None
        if key == SEAT:
            raise TrunklineError("this session's seat went with `setup --remove`: run `trunkline setup`, or start anew")
        if kept := saved.profiles.get(key):
            return kept, f"{source} when this session began"
        raise TrunklineError(f"this session's agent, {key}, is no longer saved: join again, or start anew")

    def _of_first_call(self, harness: str) -> Session:
        from trunkline.identity import lifecycle

        if session := lifecycle.note_relay(harness, self.session_id):
            return session
        raise TrunklineError(f"this call does not say which {harness} session makes it: upgrade {harness}")
