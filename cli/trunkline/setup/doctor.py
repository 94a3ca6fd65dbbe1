"""Check who you are here, proxy variables, the server, the token, /mcp, and each harness's hooks and settings.

Each failure comes with its cure, and makes the exit code 1. What is left to you is a note.
"""

import argparse
import asyncio
import os
import shlex
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import chdir, suppress
from typing import Any

import httpx
from platformdirs import user_state_path

from trunkline import local
from trunkline.commands import FAILED, OK
from trunkline.errors import NO_SEAT, UNREACHABLE, WRONG_PIN, TrunklineError
from trunkline.harness.hook_state import HookState, wakes_per_hour
from trunkline.harness.kinds import HARNESSES
from trunkline.harness.mcp_client import Endpoint, Request
from trunkline.identity import Identity, is_off, machine, resolve
from trunkline.identity.profiles import profiles_path
from trunkline.setup.findings import BAD, GOOD, NOTE, Finding
from trunkline.setup.harness_checks import check_harness, installations
from trunkline.setup.seat_checks import check_seats
from trunkline.terminal import output, plain
from trunkline.transport.connection import Connection
from trunkline.transport.handshake import end_of
from trunkline.transport.network import clean_url, proxy_for

EXAMPLES = """
trunkline doctor
trunkline doctor --as bob
"""


def define(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace) -> int:
    findings = []
    for finding in _examine(args.as_name):
        if finding in findings:  # two agents are on one server
            continue
        findings.append(finding)
        if not args.json:
            output.say(plain.escape(f"{finding.status:<5}{finding.check}: {finding.message}"))
    healthy = all(finding.status != BAD for finding in findings)
    if args.json:
        checks = [finding._asdict() | {"status": finding.status.lower()} for finding in findings]
        output.say_json({"ok": healthy, "checks": checks})
    return OK if healthy else FAILED


def _examine(name: str | None) -> Iterator[Finding]:
    try:
        with_seats = machine.seats_are_on()
    except TrunklineError as error:
        yield Finding(BAD, "seats", error.message)
        return
    installed = installations(for_user=with_seats)
    chosen: dict[str, Identity | TrunklineError] = {"profile": _identity(name)}
    for layout, folder in installed:
        with chdir(folder):
            chosen[layout.harness.name] = _identity(None, layout.harness.name)
    identities = {(each.url, each.token): each for each in chosen.values() if isinstance(each, Identity)}
    yield from _check_identities(chosen, shell_needs_one=with_seats or bool(name) or not identities)
    yield from check_seats()
    yield from _check_privacy()
    of_hooks = {each.token for user, each in chosen.items() if user != "profile" and isinstance(each, Identity)}
    for identity in identities.values():
        yield from _check_line(identity)
        yield from _check_wakes(identity, has_hooks=identity.token in of_hooks or bool(identity.seat and installed))
    for layout, folder in installed:
        yield from check_harness(layout, folder)
    if not installed and not with_seats:
        cure = f"run: trunkline setup, or for this folder alone: trunkline setup {'|'.join(HARNESSES)}"
        yield Finding(NOTE, "hooks", f"no harness is set up here; {cure}")


def _check_identities(chosen: Mapping[str, Identity | TrunklineError], *, shell_needs_one: bool) -> Iterator[Finding]:
    for user, identity in chosen.items():
        if isinstance(identity, Identity):
            place = "on the local server" if identity.url == local.URL else f"at {identity.url}"
            yield Finding(GOOD, user, f"{identity.name or 'a token'} {place}, chosen by {identity.source}")
        elif identity.code != NO_SEAT and (user == "profile" or not is_off()):
            is_needed = (shell_needs_one or user != "profile") and not is_off()
            check = "server" if identity.code in (UNREACHABLE, WRONG_PIN) else user  # taking a seat asks it
            yield Finding(BAD if is_needed else NOTE, check, identity.message)


def _identity(name: str | None, harness: str | None = None) -> Identity | TrunklineError:
    try:
        return resolve(name, harness=harness, take_seat=harness is None)
    except TrunklineError as error:
        return error


def _check_privacy() -> Iterator[Finding]:
    for path in (profiles_path(), machine.machine_path()):
        if sys.platform != "win32" and os.access(path, os.R_OK) and path.stat().st_mode & 0o077:
            yield Finding(BAD, "profile", f"others can read your tokens; run: chmod 600 {shlex.quote(str(path))}")


def _check_line(identity: Identity) -> Iterator[Finding]:
    """Stops at the first failure, which would only be repeated."""
    check = "profile"
    try:
        url = clean_url(identity.url)
        place = "the local server" if url == local.URL else url
        if url != local.URL:
            check = "proxy"
            yield (route := _check_proxy(url))
            if route.status == BAD:
                return
        line = Connection(url, identity.token, retry_seconds=0, trust=identity.trust)
        with line.http:
            check = "server"
            line.request("GET", "/health")
            yield Finding(GOOD, check, f"{place} answers{', with the pinned key' if identity.trust.pin else ''}")
            if identity.trust.pin:
                yield from _check_dates(line)
            check = "token"
            yield Finding(GOOD, check, f"accepted as {line.request('PATCH', '/agents/me')['name']}")
            with suppress(TrunklineError):  # a 0.2 server has no such route
                yield from _check_pause(line.request("GET", "/agents/me"))
        check = "mcp"
        yield Finding(
            GOOD, check, f"{'' if url == local.URL else url}/mcp lists {asyncio.run(_count_tools(identity))} tools"
        )
    except TrunklineError as error:
        cure = (
            f"; after `trunkline admin rotate NAME` on the server, pipe the token into: trunkline join {url} --token -"
            if error.code == "UNAUTHORIZED" and not identity.seat
            else ""
        )
        yield Finding(BAD, check, error.message + cure)


def _check_dates(line: Connection) -> Iterator[Finding]:
    with suppress(httpx.HTTPError), line.http.stream("GET", "/api/health") as response:
        shown = response.extensions["network_stream"].get_extra_info("ssl_object")
        if shown and end_of(shown.getpeercert(True)) < time.strftime("%Y%m%d%H%M%S", time.gmtime()):
            cure = "a pin does not mind, but for other clients the operator must renew it and restart the server"
            yield Finding(NOTE, "server", f"its certificate has expired; {cure}")


def _check_pause(agent: Mapping[str, Any]) -> Iterator[Finding]:
    if agent.get("paused"):  # an older server does not say
        reason = f" ({agent['pauseReason']})" if agent.get("pauseReason") else ""
        cure = f"on the server run: trunkline admin resume {shlex.quote(agent['name'])}"
        yield Finding(BAD, "paused", f"{agent['name']} is paused{reason}, and cannot send; {cure}")


def _check_wakes(identity: Identity, *, has_hooks: bool) -> Iterator[Finding]:
    try:
        wakes_per_hour()
        if has_hooks:
            with HookState(identity).editing() as memory:  # only a real write shows a full or read-only disk
                notice = memory.out_of_wakes() and memory.pause_notice()
            if notice:
                yield Finding(NOTE, "wakes", notice.removeprefix("trunkline: "))
    except TrunklineError as error:
        yield Finding(BAD, "wakes", error.message)
    except OSError as error:
        folder = user_state_path("trunkline", appauthor=False)
        cure = "make that folder writable, or free some space"
        yield Finding(BAD, "state", f"hooks cannot keep their state in {folder}: {error.strerror or error}; {cure}")


def _check_proxy(url: str) -> Finding:
    host = httpx.URL(url).host
    variables = sorted(name for name in os.environ if name.lower() in ("http_proxy", "https_proxy", "all_proxy"))
    if not proxy_for(url):
        return Finding(GOOD, "proxy", f"traffic to {host} takes none")
    diverted = f"{' or '.join(variables) or 'the system'} sends traffic for {host} through a proxy"
    if url.startswith("https:"):
        return Finding(NOTE, "proxy", f"{diverted}; if it cannot reach the server, add {host} to NO_PROXY")
    return Finding(BAD, "proxy", f"{diverted}, which can read the token; add {host} to NO_PROXY")


async def _count_tools(identity: Identity) -> int:
    endpoint = Endpoint(identity)
    request = Request({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    async with endpoint.http:
        try:
            reply = await endpoint.answer(request)
        except TrunklineError as error:
            reply = request.failure(error)
    match reply:
        case {"result": {"tools": [*tools]}}:
            return len(tools)
        case {"error": {"message": str(reason)}}:
            raise TrunklineError(f"{reason}; a proxy in front of the server must pass on /mcp as well as /api")
    raise TrunklineError("it lists no tools; check that the URL is a Trunkline server's")
