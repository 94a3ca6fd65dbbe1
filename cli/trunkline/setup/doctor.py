"""Check the profile, proxy variables, the server, the token, /mcp, and this folder's hooks and harness settings.

Each failure comes with its cure, and makes the exit code 1. What is left to you is a note.
"""

import argparse
import asyncio
import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import chdir, suppress
from typing import Any

import httpx
from platformdirs import user_state_path

from trunkline.commands import FAILED, OK
from trunkline.errors import TrunklineError
from trunkline.harness.hook_state import HookState, wakes_per_hour
from trunkline.harness.kinds import HARNESSES
from trunkline.harness.mcp_client import Endpoint, Request
from trunkline.identity import Identity, resolve
from trunkline.identity.profiles import current_folder, profiles_path
from trunkline.setup.findings import BAD, GOOD, NOTE, Finding
from trunkline.setup.harness_checks import check_harness
from trunkline.setup.layout import Layout
from trunkline.terminal import output, plain
from trunkline.transport.connection import Connection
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
        findings.append(finding)
        if not args.json:
            output.say(plain.escape(f"{finding.status:<5}{finding.check}: {finding.message}"))
    healthy = all(finding.status != BAD for finding in findings)
    if args.json:
        checks = [finding._asdict() | {"status": finding.status.lower()} for finding in findings]
        output.say_json({"ok": healthy, "checks": checks})
    return OK if healthy else FAILED


def _examine(name: str | None) -> Iterator[Finding]:
    places = [current_folder(), *current_folder().parents]
    layouts = {name: Layout(harness) for name, harness in HARNESSES.items()}
    projects = {each: folder for each in layouts for folder in reversed(places) if layouts[each].is_installed(folder)}
    chosen = {"profile": _identity(name)}
    for harness, folder in projects.items():
        with chdir(folder):
            chosen[harness] = _identity(None, harness)
    identities = {(each.url, each.token): each for each in chosen.values() if isinstance(each, Identity)}
    for user, identity in chosen.items():
        if isinstance(identity, Identity):
            yield Finding(GOOD, user, f"{identity.name or 'a token'} at {identity.url}, chosen by {identity.source}")
        else:  # if each harness has its own agent, a plain shell needs none
            yield Finding(NOTE if user == "profile" and identities and not name else BAD, user, identity.message)
    yield from _check_privacy()
    for identity in identities.values():
        yield from _check_line(identity)
        has_hooks = any(
            isinstance(each, Identity) and each.token == identity.token for each in map(chosen.get, projects)
        )
        yield from _check_wakes(identity, has_hooks=has_hooks)
    for harness, folder in projects.items():
        yield from check_harness(layouts[harness], folder)
    if not projects:
        yield Finding(NOTE, "hooks", f"no harness is set up here; run: trunkline setup {'|'.join(HARNESSES)}")


def _identity(name: str | None, harness: str | None = None) -> Identity | TrunklineError:
    try:
        return resolve(name, harness=harness)
    except TrunklineError as error:
        return error


def _check_privacy() -> Iterator[Finding]:
    path = profiles_path()
    if sys.platform != "win32" and os.access(path, os.R_OK) and path.stat().st_mode & 0o077:
        yield Finding(BAD, "profile", f"others can read your tokens; run: chmod 600 {shlex.quote(str(path))}")


def _check_line(identity: Identity) -> Iterator[Finding]:
    """Stops at the first failure, which would only be repeated."""
    check = "profile"
    try:
        url = clean_url(identity.url)
        check = "proxy"
        yield (route := _check_proxy(url))
        if route.status == BAD:
            return
        line = Connection(url, identity.token, retry_seconds=0, trust=identity.trust)
        with line.http:
            check = "server"
            line.request("GET", "/health")
            yield Finding(GOOD, check, f"{url} answers{', with the pinned key' if identity.trust.pin else ''}")
            check = "token"
            yield Finding(GOOD, check, f"accepted as {line.request('PATCH', '/agents/me')['name']}")
            with suppress(TrunklineError):  # a 0.2 server has no such route
                yield from _check_pause(line.request("GET", "/agents/me"))
        check = "mcp"
        yield Finding(GOOD, check, f"{url}/mcp lists {asyncio.run(_count_tools(identity))} tools")
    except TrunklineError as error:
        cure = (
            f"; after `trunkline admin rotate NAME` on the server, pipe the token into: trunkline join {url} --token -"
            if error.code == "UNAUTHORIZED"
            else ""
        )
        yield Finding(BAD, check, error.message + cure)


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
