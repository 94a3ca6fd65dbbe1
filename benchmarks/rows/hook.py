"""The hook that runs after every tool call, as a whole process, against a Python that does nothing."""

import contextlib
import json
import subprocess
import sys
import time

from benchmarks.bench import Bench, Stopwatch
from benchmarks.dataset import TO_BOB, Dataset
from benchmarks.report import Row, Target, both
from benchmarks.server import Server
from benchmarks.wire import WrongReply, expect

EVENT = json.dumps({"hook_event_name": "PostToolUse", "session_id": "bench", "tool_response": "x" * 2000})


async def hook(bench: Bench) -> list[Row]:
    async def turn(server: Server) -> dict[str, float]:
        watch, command = Stopwatch(), [*server.side.command, "hook", "claude"]
        expect("what the hook said with no mail", _run(server, command), "")
        for _ in range(bench.sizes.processes * 2):
            for step, words in (("python", [sys.executable, "-c", "pass"]), ("hook", command)):
                started = time.perf_counter()
                said = _run(server, words)
                watch.stop(step, started)
                expect(f"what {step} said with no mail", said, "")
        async with server.agent("alice") as alice, server.agent("bob") as bob:
            message = await alice.send(TO_BOB)
            if "1 unacked message from alice" not in (said := _run(server, command)):
                raise WrongReply(f"the hook did not tell of mail that was stored before it began: {said!r}")
            await server.run("bob", "inbox")
            await bob.ack(message)
        return watch.medians()

    with bench.servers(Dataset(), bench.ours) as servers:
        plain = await bench.in_turns(servers, turn)
    with contextlib.ExitStack() as stack:
        servers = []
        for side in bench.ours:
            bench.copy_dataset(side, Dataset(), folder := stack.enter_context(bench.scratch()))
            servers.append(stack.enter_context(Server(side, folder, {"TRUNKLINE_TLS": "auto"})))
        pinned = await bench.in_turns(servers, turn)
    work = "A hook after a tool call with no news, whole process, against `python -c pass`"
    return [
        Row(name, "ms", figures["hook"], Target("at most", both(3), "baseline"), figures["python"])
        for name, figures in ((work, plain), ("The same hook with TLS and a pin", pinned))
    ]


def _run(server: Server, command: list[str]) -> str:
    done = subprocess.run(command, input=EVENT, env=server.variables_of("bob"), capture_output=True, text=True)
    if done.returncode or done.stderr:
        raise WrongReply(f"{command[-1]} exited with {done.returncode}: {done.stderr}")
    return done.stdout
