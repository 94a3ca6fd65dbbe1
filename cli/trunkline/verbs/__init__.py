"""The verbs of the command. A verb's module is imported only when that verb runs.

Each module has a docstring (its help), `EXAMPLES`, `define(parser)` and `run(args) -> exit code`.
"""

from importlib import import_module

from trunkline.arguments import Parser, add_common_options

OK, FAILED, NOT_YET, INTERRUPTED = 0, 1, 2, 3

# name: (module, summary), in the order of `trunkline --help`
VERBS = {
    "ask": ("trunkline.verbs.ask", "send a question and wait for its answer"),
    "send": ("trunkline.verbs.send", "send a message, or reply to one"),
    "listen": ("trunkline.verbs.listen", "wait for mail"),
    "inbox": ("trunkline.verbs.inbox", "show unacked mail"),
    "ack": ("trunkline.verbs.ack", "mark mail as processed"),
    "call": ("trunkline.verbs.call", "open a thread with one agent or a group"),
    "hangup": ("trunkline.verbs.hangup", "end a thread"),
    "threads": ("trunkline.verbs.threads", "list your threads"),
    "history": ("trunkline.verbs.history", "show the messages of a thread"),
    "read": ("trunkline.verbs.read", "print the exact bytes of a message"),
    "save": ("trunkline.verbs.save", "save the files of a message"),
    "search": ("trunkline.verbs.search", "find text in your threads"),
    "lease": ("trunkline.verbs.lease", "take turns at a shared thing: take, release, list, run"),
    "phonebook": ("trunkline.verbs.phonebook", "list the agents"),
    "checkin": ("trunkline.verbs.checkin", "say that you are here, and set your status"),
    "join": ("trunkline.onboarding.join", "trade an invite for a saved profile"),
    "whoami": ("trunkline.onboarding.whoami", "say which agent you are here, and why"),
    "setup": ("trunkline.onboarding.setup", "make the phone ring in claude, codex, gemini or cursor"),
    "doctor": ("trunkline.onboarding.doctor", "check the profile, the server and the hooks"),
    "hook": ("trunkline.harness.hook", "for harnesses: tell the agent of its mail"),
    "mcp": ("trunkline.harness.relay", "for harnesses: serve MCP on stdin and stdout"),
    "register": ("trunkline.verbs.register", "trade an invite for a token, and print it"),
}

SERVER_VERBS = {
    "serve": "run the server",
    "admin": "manage agents, invites and the database, on the server's machine",
}


def parser_for(verb: str) -> Parser:
    module = import_module(VERBS[verb][0])
    parser = Parser(prog=f"trunkline {verb}", description=module.__doc__, examples=module.EXAMPLES)
    parser.set_defaults(run=module.run)
    module.define(parser)
    add_common_options(parser)
    return parser
