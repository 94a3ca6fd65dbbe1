"""One server on SQLite, killed again and again under load."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.crash.checks import Guarantee
from tests.crash.run import read_back, run_under
from tests.rig import Server

KILLS = 5
MESSAGES_BETWEEN_KILLS = 60


@dataclass
class Backup:
    file: Path
    accepted_before: list = field(default_factory=list)
    outcome: object = None

    def take(self, server, load):
        self.accepted_before = list(load.accepted)
        self.outcome = server.run("admin", "backup", self.file)


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    return Backup(tmp_path_factory.mktemp("restored") / "trunkline.db")


@pytest.fixture(scope="module")
def run(tmp_path_factory, backup):
    file = tmp_path_factory.mktemp("crash") / "trunkline.db"
    server = Server(file.parent, TRUNKLINE_DB=str(file), TRUNKLINE_RATE_LIMIT="0").start()

    def havoc(load, wiretap):
        with ThreadPoolExecutor(1) as operator:
            for kill in range(KILLS):
                load.wait_for_messages(MESSAGES_BETWEEN_KILLS // 2)
                if kill == KILLS // 2:
                    operator.submit(backup.take, server, load)
                load.wait_for_messages(MESSAGES_BETWEEN_KILLS // 2)
                assert server.process.poll() is None, "the server died by itself"
                server.kill()
                server.start()

    try:
        return run_under(havoc, [server])
    finally:
        server.kill()


class TestOneServer(Guarantee):
    def test_a_backup_taken_under_the_load_restores_whole(self, run, backup):
        assert backup.outcome.returncode == 0, backup.outcome.err
        server = Server(backup.file.parent).start()
        try:
            checked = server.run("admin", "check")
            restored = read_back(server.url, run.tokens)
        finally:
            server.kill()
        assert checked.returncode == 0, checked.out + checked.err
        assert {written for written, _ in backup.accepted_before} <= {message.written for message in restored.values()}
        assert restored == {key: message for key, message in run.stored.items() if key <= max(restored)}
        assert len(restored) < len(run.stored), "the load had ended"
