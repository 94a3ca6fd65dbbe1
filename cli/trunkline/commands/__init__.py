"""The verbs of the command. A verb's module is imported only when that verb runs.

Each module has a docstring (its help), `EXAMPLES`, `define(parser)` and `run(args) -> exit code`.
"""

from importlib import import_module

from trunkline.terminal.arguments import Parser, add_common_options

OK, FAILED, NOT_YET, INTERRUPTED = 0, 1, 2, 3

# name: (module, summary), in the order of `trunkline --help`
VERBS = {
    "ask": ("trunkline.commands.ask", "send a question and wait for its answer"),
    "send": ("trunkline.commands.send", "send a message, or reply to one"),
    "listen": ("trunkline.commands.listen", "wait for mail"),
    "inbox": ("trunkline.commands.inbox", "show unacked mail"),
    "ack": ("trunkline.commands.ack", "mark mail as processed"),
    "call": ("trunkline.commands.call", "open a thread with one agent or a group"),
    "hangup": ("trunkline.commands.hangup", "end a thread"),
    "threads": ("trunkline.commands.threads", "list your threads"),
    "history": ("trunkline.commands.history", "show the messages of a thread"),
    "read": ("trunkline.commands.read", "print the exact bytes of a message"),
    "save": ("trunkline.commands.save", "save the files of a message"),
    "search": ("trunkline.commands.search", "find text in your threads"),
    "lease": ("trunkline.commands.lease", "take turns at a shared thing: take, release, list, run"),
    "phonebook": ("trunkline.commands.phonebook", "list the agents"),
    "checkin": ("trunkline.commands.checkin", "say that you are here, and set your status"),
    "join": ("trunkline.setup.join", "trade an invite for a saved profile"),
    "whoami": ("trunkline.setup.whoami", "say which agent you are here, and why"),
    "setup": ("trunkline.setup.install", "make the phone ring in claude, codex, gemini or cursor"),
    "doctor": ("trunkline.setup.doctor", "check the profile, the server and the hooks"),
    "hook": ("trunkline.harness.hook", "for harnesses: tell the agent of its mail"),
    "mcp": ("trunkline.harness.relay", "for harnesses: serve MCP on stdin and stdout"),
    "register": ("trunkline.commands.register", "trade an invite for a token, and print it"),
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
