"""Many questions in one call, against the same questions one by one. The workers answer at once, over HTTP."""

import asyncio
import contextlib
import itertools

from benchmarks.agent import LONGEST_WAIT_MS, Agent, new_body
from benchmarks.bench import Bench, Stopwatch
from benchmarks.dataset import PAIRS, Dataset
from benchmarks.report import Row, Target, both
from benchmarks.server import Server
from benchmarks.wire import Json, expect

QUESTIONS = 50
WORKERS = [receiver for _, receiver in PAIRS[:10]]


async def questions(bench: Bench) -> list[Row]:
    async def turn(server: Server) -> dict[str, float]:
        watch = Stopwatch()
        async with contextlib.AsyncExitStack() as stack:
            lead, *workers = [await stack.enter_async_context(server.agent(name)) for name in ("alice", *WORKERS)]
            # The first asking opens the threads, which neither of the timed ones should pay for.
            for way, asking in (("first", _at_once), ("at once", _at_once), ("one by one", _one_by_one)):
                async with asyncio.TaskGroup() as tasks:
                    for worker in workers:
                        tasks.create_task(_work(worker))
                    while not set(WORKERS) <= await lead.listeners():
                        await asyncio.sleep(0.01)
                    jobs = [{"to": to, "body": new_body()} for to, _ in zip(itertools.cycle(WORKERS), range(QUESTIONS))]
                    answers = await watch.time(way, asking(lead, jobs))
                expect("the answers", answers, [(job["to"], f"re: {job['body']}") for job in jobs])
                await lead.expect_inbox([])
        return watch.medians()

    with bench.servers(Dataset(), bench.ours) as servers:
        figures = await bench.in_turns(servers, turn)
    work = f"From asking {len(WORKERS)} workers {QUESTIONS} questions in one call to all answers, against one by one"
    return [Row(work, "ms", figures["at once"], Target("at most", both(0.25), "baseline"), figures["one by one"])]


async def _work(worker: Agent) -> None:
    left = QUESTIONS // len(WORKERS)
    while left > 0:
        for question in await worker.listen():
            answer = {"replyTo": question["id"], "body": f"re: {question['body']}"}
            await worker.request("POST", "/api/messages", answer, 201)
            left -= 1


async def _at_once(lead: Agent, jobs: list[Json]) -> list[tuple[str, str]]:
    asked = await lead.request("POST", "/api/ask", {"questions": jobs, "waitMs": LONGEST_WAIT_MS}, 201)
    answers = {answer["questionId"]: answer for answer in asked["answers"]}
    return [_essence(answers.get(question["id"])) for question in asked["questions"]]


async def _one_by_one(lead: Agent, jobs: list[Json]) -> list[tuple[str, str]]:
    replies = [await lead.request("POST", "/api/ask", {**job, "waitMs": LONGEST_WAIT_MS}, 201) for job in jobs]
    return [_essence(asked["answer"]) for asked in replies]


def _essence(answer: Json | None) -> tuple[str, str]:
    return (answer["sender"], answer["body"]) if answer else ("nobody", "no answer")
