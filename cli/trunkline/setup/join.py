"""Put an agent on the phone: save its token in your config folder, and use it in this folder and those below.

In a repository, that includes its worktrees.
A folder that already has an agent keeps it. `trunkline join --as NAME` moves it to another saved agent.
With a machine's invite it saves the machine's key instead, and `trunkline setup` then seats every session there.
With a URL, --pin or --ca, `--as NAME` instead follows a change of the server, and keeps the token and the folders.
"""

import argparse
import getpass
import re
import sys
from pathlib import Path

from trunkline.commands import OK
from trunkline.errors import TrunklineError
from trunkline.harness.command import shell_line
from trunkline.harness.kinds import HARNESSES
from trunkline.identity import seats, sessions
from trunkline.identity.profiles import Profile, Profiles, canonical_url, current_folder, profiles_path
from trunkline.setup.join_machine import is_for_a_machine, join_machine
from trunkline.setup.rejoin import rejoin, trust_to_save
from trunkline.setup.whoami import overriding_variables
from trunkline.terminal import bodies, output, plain
from trunkline.transport.trust import USUAL, Trust

EXAMPLES = """
trunkline join https://phone.lan:4747 --pin sha256:PIN --invite tl-invite-CODE --name bob
trunkline join https://phone.example --ca office-ca.pem --token - < token.txt
trunkline admin add bob | trunkline join http://127.0.0.1:4747 --token -
trunkline join --as bob
trunkline join --as bob --pin sha256:PIN
"""
# How `admin add`, `admin rotate` and `register` print a token, in words and with --json.
PRINTED_TOKEN = re.compile(r'(?:shown only now\)?: |"token": ?")(tl_[\w-]+)')


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", nargs="?", metavar="URL", help="the server")
    secret = parser.add_mutually_exclusive_group()
    secret.add_argument("--invite", metavar="CODE", help="from `trunkline admin invite`")
    secret.add_argument("--token", metavar="-", help="read the token of an existing agent from stdin")
    parser.add_argument("--name", help="the new agent's name; an invite that is pinned to a name needs none")
    parser.add_argument("--setup", action="store_true", help="after a machine's invite, run `trunkline setup` too")
    trust = parser.add_mutually_exclusive_group()
    trust.add_argument(
        "--pin", metavar="sha256:PIN", help="the server's key, as an invite has it; `none` drops a saved one"
    )
    trust.add_argument("--ca", metavar="FILE", help="the certificate of the server's private CA; a copy is kept")


def run(args: argparse.Namespace) -> int:
    _check_usage(args)
    trust = trust_to_save(args.pin, args.ca)
    if args.as_name and (args.url or trust):
        rejoin(args.as_name, args.url, trust, as_json=args.json)
        return OK
    if is_for_a_machine(args.invite):
        return join_machine(args, trust or USUAL)
    folder = current_folder()
    token = _read_token() if args.token else None
    profile = None
    try:
        with Profiles.editing() as saved:
            profile = _obtain(args, token, trust, saved) if args.url else saved.named(args.as_name)
            saved.profiles[profile.key] = profile
            before = saved.bound(folder)
            kept = saved.bound_exactly(folder) if args.url else None
            saved.bind(folder, kept or profile)
    except TrunklineError as error:
        if not (profile and args.invite):
            raise
        cure = f"the invite is spent, so get a token with `trunkline admin rotate {profile.name}` and use --token -"
        raise TrunklineError(f"{error.message}; {cure}") from error
    staying = _move_own_session(saved, profile)
    if args.json:
        bound = (kept or profile).key == profile.key
        output.say_json({"name": profile.name, "url": profile.url, "folder": str(folder), "bound": bound})
    else:
        joined = [f"joined {profile.url} as {profile.name} (token in {profiles_path()})"] if args.url else []
        output.say(*map(plain.escape, [*joined, *_binding_lines(saved, profile, before[0] if before else None)]))
    for note in filter(None, (staying, overriding_variables())):
        output.warn(f"note: {note}")
    return OK


def _check_usage(args: argparse.Namespace) -> None:
    if args.token not in (None, "-"):
        raise TrunklineError("other users can see a command line: pipe the token into `trunkline join URL --token -`")
    if args.setup and not is_for_a_machine(args.invite):
        raise TrunklineError("--setup goes with a machine's invite: leave it out, then run `trunkline setup HARNESS`")
    has_secret = bool(args.invite or args.token)
    if args.url and args.as_name and has_secret:
        raise TrunklineError("--as picks a saved agent; name a new one with --name")
    if not (not has_secret if args.as_name else args.url and has_secret):
        raise TrunklineError("give URL with --invite CODE or --token -, or only --as NAME (see: trunkline join --help)")


def _read_token() -> str:
    if sys.stdin and sys.stdin.isatty():
        return getpass.getpass("token: ").strip()
    text = bodies.read_stdin().decode("utf-8-sig", "replace").strip()
    if not text:
        raise TrunklineError("no token came on stdin; pipe in one, or the output of `trunkline admin add NAME`")
    printed = PRINTED_TOKEN.findall(text)
    if len(printed) > 1:
        raise TrunklineError(f"stdin holds {len(printed)} tokens; join with one at a time")
    return printed[0] if printed else text


def _obtain(args: argparse.Namespace, token: str | None, trust: Trust | None, saved: Profiles) -> Profile:
    from trunkline.phone import Phone

    url = canonical_url(args.url)
    if token is None:
        trust = trust or USUAL
        registered = Phone.register(url, args.name, args.invite, pin=trust.pin, ca=trust.ca)
        return Profile(registered["name"], url, registered["token"], trust)
    # A token comes with no line that has the pin.
    trust = trust or next((each.trust for each in reversed(saved.profiles.values()) if each.url == url), USUAL)
    with Phone(url, token, pin=trust.pin, ca=trust.ca) as phone:
        name = phone.checkin()["name"]
    if args.name and args.name.strip().lower() != name.lower():
        raise TrunklineError(f"that token is {name}'s, not {args.name}'s; leave out --name, or give the right token")
    return Profile(name, url, token, trust)


def _move_own_session(saved: Profiles, profile: Profile) -> str | None:
    """An agent that joins in its own project means to be the new agent. Returns a note if its session stays."""
    match list(sessions.of_shell().values()):
        case [sessions.Session() as session] if session.profile not in (None, profile.key):
            bound = saved.bound(Path(session.folder), session.harness)
            if not bound or bound[0] != profile:
                return f"this session keeps its agent; to act as {profile.name}, add --as {saved.label(profile)}"
            session.change(profile=profile.key, source=bound[1])
            if session.profile == sessions.SEAT and (seat := seats.of(session)):
                seats.leave(seat)
    return None


def _binding_lines(saved: Profiles, profile: Profile, before: Profile | None) -> list[str]:
    folder, now = current_folder(), saved.bound_exactly(current_folder())
    choice = shell_line(["--as", saved.label(profile)])
    if now and now.key != profile.key:
        return [
            f"{folder} stays with {saved.label(now)}",
            f"to give {profile.name} one harness here: trunkline setup HARNESS {choice}",
            f"to give {profile.name} the whole folder: trunkline join {choice}",
        ]
    was = f" (it was {saved.label(before)})" if before and before.key != profile.key else ""
    lines = [f"{folder} and the folders below are {saved.label(profile)}{was}"]
    if was:
        lines.append("other sessions that are running here keep their agent until they are started anew")
    if Path.home().resolve().is_relative_to(folder):
        lines.append(
            f"that is your whole home folder: every project in it that has no agent of its own acts as {profile.name},"
            " and can read and ack its mail; to give a project its own, join there"
        )
    return [
        *lines,
        *(
            f"{harness} here stays with {saved.label(own)}; to change that: trunkline setup {harness} {choice}"
            for harness in HARNESSES
            if (own := saved.bound_exactly(folder, harness)) and own.key != profile.key
        ),
        f"next: trunkline setup {'|'.join(HARNESSES)}",
    ]
