"""Settings of the in-process tests: a temporary SQLite file, or the PostgreSQL that TRUNKLINE_TEST_POSTGRES names."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

# Many containers set PYTHONDONTWRITEBYTECODE, and every run would then compile the project and its tests anew.
sys.dont_write_bytecode = False

_folder = Path(tempfile.mkdtemp(prefix="trunkline-tests-"))
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
_postgres = os.environ.get("TRUNKLINE_TEST_POSTGRES")
_variables = {
    # A developer's own settings must not reach the tests.
    **{name: "" for name in os.environ if name.startswith("TRUNKLINE_")},
    "TRUNKLINE_DB": _postgres or str(_folder / "trunkline.db"),
    "TRUNKLINE_REDIS": os.environ.get("TRUNKLINE_TEST_REDIS", "") if _postgres else "",
    "TRUNKLINE_EVENTS": str(_folder / "events.jsonl"),
    "TRUNKLINE_RATE_LIMIT": "0",
}

with patch.dict(os.environ, _variables):
    from trunkline_site.settings import *  # noqa: F403
    from trunkline_site.settings import DATABASES

# A file, not memory, so that threads have connections of their own, as in a server.
DATABASES["default"]["TEST"] = {"NAME": f"test_{os.getpid()}" if _postgres else str(_folder / "test.db")}
