"""`admin console`."""

from argparse import Namespace

from trunkline_admin.console.server import run


def console(args: Namespace) -> None:
    run(args.bind.strip().strip("[]"), args.port)
