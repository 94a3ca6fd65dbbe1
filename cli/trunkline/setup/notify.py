"""`trunkline setup --notify URL`: saves where the local server sends its notifications. The URLs are never printed."""

import argparse
from importlib.util import find_spec

from trunkline import local
from trunkline.errors import TrunklineError
from trunkline.identity import machine

OFF = "off"
Variables = dict[str, str | None]


def define(parser: argparse.ArgumentParser) -> None:
    meaning = f"tell you of mail for the operator at this Apprise URL; repeatable, and `{OFF}` ends it"
    parser.add_argument("--notify", action="append", default=[], type=str.strip, metavar="URL", help=meaning)
    parser.add_argument("--notify-excerpt", action="store_true", help="with --notify: quote the start of the message")


def wanted(args: argparse.Namespace) -> Variables:
    """The server's settings that the arguments ask for. Raises, so that a mistake is found before any change."""
    if args.notify_excerpt and not args.notify:
        raise TrunklineError("--notify-excerpt goes with --notify URL: give both")
    if not args.notify:
        return {}
    if args.remove:
        raise TrunklineError(f"--remove does not go with --notify: to end notifications, use --notify {OFF} alone")
    if [url.lower() for url in args.notify] == [OFF]:
        return {"TRUNKLINE_NOTIFY": None, "TRUNKLINE_NOTIFY_EXCERPT": None}
    if joined := machine.joined():
        raise TrunklineError(f"this machine's sessions use {joined.url}: set TRUNKLINE_NOTIFY for that server")
    if not (local.installed() and find_spec("apprise")):
        raise TrunklineError('--notify needs the extra "notify": in the checkout, run pip install ".[notify]"')
    from apprise import Apprise

    for number, url in enumerate(args.notify, 1):
        if not Apprise().add(url):
            cure = "write it like ntfy://TOPIC, see `apprise --details`"
            raise TrunklineError(f"Apprise cannot use URL {number} of --notify: {cure}")
    return {"TRUNKLINE_NOTIFY": " ".join(args.notify), "TRUNKLINE_NOTIFY_EXCERPT": "1" if args.notify_excerpt else None}


def save(variables: Variables, *, dry_run: bool) -> str:
    """Gives the line that says so."""
    is_on = bool(variables["TRUNKLINE_NOTIFY"])
    if dry_run:
        return f"would switch the local server's notifications {'on' if is_on else OFF}"
    local.configure(**variables)
    return f"the local server's notifications are {'on; try: trunkline admin notify-test' if is_on else OFF}"
