"""The verbs of the command: each module here is the verb of its name, and is imported only when needed.

It has a docstring (its help), `SUMMARY`, `EXAMPLES`, `define(parser)` and `run(args) -> exit code`.
"""

from importlib import import_module
from pathlib import Path

from trunkline.terminal.arguments import Parser, add_common_options

OK, FAILED, NOT_YET, INTERRUPTED = 0, 1, 2, 3

# name: (module, summary)
ELSEWHERE = {
    "join": ("trunkline.setup.join", "trade an invite for a saved profile"),
    "whoami": ("trunkline.setup.whoami", "say which agent you are here, and why"),
    "setup": ("trunkline.setup.install", "put the sessions of your harnesses on the phone"),
    "doctor": ("trunkline.setup.doctor", "check the profile, the server and the hooks"),
    "hook": ("trunkline.harness.hook", "for harnesses: tell the agent of its mail"),
    "mcp": ("trunkline.harness.relay", "for harnesses: serve MCP on stdin and stdout"),
}
SERVER_VERBS = {
    "serve": "run the server",
    "admin": "manage agents, invites and the database, on the server's machine",
}
# Only the order of `trunkline --help`: a verb that is not named here comes last.
FIRST = """
ask wait send listen inbox ack pending cancel call add leave hangup threads history read save search lease phonebook
checkin
"""
OWN_VERBS = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
VERBS = list(dict.fromkeys([*FIRST.split(), *ELSEWHERE, *OWN_VERBS]))


def summary_of(verb: str) -> str:
    return ELSEWHERE[verb][1] if verb in ELSEWHERE else str(import_module(f"{__name__}.{verb}").SUMMARY)


def parser_for(verb: str) -> Parser:
    module = import_module(ELSEWHERE[verb][0] if verb in ELSEWHERE else f"{__name__}.{verb}")
    parser = Parser(prog=f"trunkline {verb}", description=module.__doc__, examples=module.EXAMPLES)
    parser.set_defaults(run=module.run)
    module.define(parser)
    add_common_options(parser)
    return parser
