import os
import subprocess
import sys
from pathlib import Path

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
VERBS = {"call", "send", "ask", "hangup", "listen", "ack", "history", "read", "search", "upload", "lease-take"}


def test_schemathesis_finds_no_500_and_no_reply_off_the_schema(town, tmp_path):
    alice, _ = town
    earlier = len(alice.server.events())
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{alice.server.url}/api/schema", "--checks", CHECKS]
    command += ["--header", f"Authorization: Bearer {alice.token}", "--seed", "4747", "--generation-database", "none"]
    command += ["--phases", "coverage,fuzzing", "--max-examples", "15", "--suppress-health-check", "all"]
    hooks = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("steering.py")), "NO_PROXY": "*", "PYTHONUTF8": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | hooks, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    succeeded = {event["op"] for event in alice.server.events()[earlier:] if event["outcome"] == "ok"}
    assert succeeded >= VERBS, "the requests must get past validation"
