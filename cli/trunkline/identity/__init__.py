"""Which agent a command, a hook, the relay or `Phone.from_profile` acts as. `resolve` answers that for all of them."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

from trunkline import local
from trunkline.errors import NO_SEAT, TrunklineError
from trunkline.transport.trust import USUAL, Trust

if TYPE_CHECKING:
    from trunkline.identity.profiles import Profile, Profiles
    from trunkline.identity.seats import Seat
    from trunkline.identity.sessions import Session
    from trunkline.phone import Phone

HALF_SET = "TRUNKLINE_URL is set but TRUNKLINE_TOKEN is not"


class Identity(NamedTuple):
    url: str
    token: str
    source: str = "TRUNKLINE_URL and TRUNKLINE_TOKEN"
    name: str | None = None  # with variables, only the server knows it
    profile: str | None = None  # what `--as` takes to choose it again
    trust: Trust = USUAL
    seat: Seat | None = None

    def __repr__(self) -> str:
        return f"Identity(url={self.url!r}, source={self.source!r})"

    @classmethod
    def of_seat(cls, seat: Seat) -> Identity:
        source = f"this session's seat in {seat.folder}" if seat.holder else f"the terminals' seat in {seat.folder}"
        return cls(seat.server.url, seat.token, source, seat.name, None, seat.server.trust, seat)

    def phone(self, **options: float) -> Phone:
        """A connection as this agent."""
        from trunkline.phone import Phone

        return Phone(self.url, self.token, pin=self.trust.pin, ca=self.trust.ca, **options)


def is_off() -> bool:
    """Whether TRUNKLINE_OFF keeps this session off the phone."""
    return os.environ.get("TRUNKLINE_OFF", "").strip().lower() not in ("", "0", "false", "no")


def resolve(
    name: str | None = None,
    *,
    harness: str | None = None,
    session_id: str | None = None,
    session: Session | None = None,
    take_seat: bool = True,
    in_background: bool = False,
    refused: Identity | None = None,
) -> Identity:
    """The first of: `--as NAME`, the two variables, the session's agent, the folder's, and a seat or the only profile.

    A hook gives its `session`. The relay gives its `harness`, and the `session_id` of a call that names one. A command
    gives neither, and is recognised by its shell.

    Only a seat needs the server. Without `take_seat`, having none yet is the error NO_SEAT; `in_background` leaves a
    stopped local server stopped; and a seat that the server has `refused` is taken anew.
    """

    def saved_or_given(identity: Identity) -> Identity:
        if take_seat and not in_background:
            local.start_if_at(identity.url)
        return identity

    url, token = (os.environ.get(variable, "").strip() for variable in ("TRUNKLINE_URL", "TRUNKLINE_TOKEN"))
    if name is None and token:
        if not url:
            raise TrunklineError(
                "TRUNKLINE_TOKEN is set but TRUNKLINE_URL is not: set both, or neither to use a profile"
            )
        return saved_or_given(Identity(url, token, trust=Trust.of_variables()))
    if name is None and is_off():
        raise TrunklineError("TRUNKLINE_OFF keeps this session off the phone: start one without it")

    from trunkline.identity.caller import Caller
    from trunkline.identity.profiles import Profiles

    saved = Profiles.load()
    saved.upgrade()
    if name is not None:
        return saved_or_given(_of_profile(saved, saved.named(name), "--as"))
    caller = Caller.find(harness, session_id, session)
    if url and not (saved.profiles or caller.may_be_seated):
        raise TrunklineError(f"{HALF_SET}: set it, or run the `trunkline join` line")
    if chosen := caller.profile(saved):
        _require_same(url, chosen[0].url, f"{chosen[0].name}'s saved token is for")
        return saved_or_given(_of_profile(saved, *chosen))

    from trunkline.identity import seats

    _require_same(url, seats.current_server().url, "this machine's seats are on")
    if take_seat:
        seat = seats.take(caller.to_seat(), in_background=in_background, refused=refused.token if refused else None)
        return Identity.of_seat(seat)
    if had := next(filter(None, map(seats.of, caller.on_record())), None):
        return Identity.of_seat(had)
    raise TrunklineError("no seat is taken yet: a session takes one as it starts, a terminal with a command", NO_SEAT)


def _of_profile(saved: Profiles, profile: Profile, source: str) -> Identity:
    return Identity(profile.url, profile.token, source, profile.name, saved.label(profile), profile.trust)


def _require_same(wanted_url: str, url: str, whose: str) -> None:
    from trunkline.identity.profiles import canonical_url

    if wanted_url not in ("", url) and canonical_url(wanted_url) != url:
        server = "the local server" if url == local.URL else url
        raise TrunklineError(f"{HALF_SET}, and {whose} {server}: set TRUNKLINE_TOKEN too, or unset TRUNKLINE_URL")
