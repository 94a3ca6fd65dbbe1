import os
import subprocess
import sys
from pathlib import Path

import pytest
from rich.console import Console

from scripts import demo


def test_the_demo_plays_the_story_and_leaves_nothing_behind(tmp_path):
    places = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "TMPDIR"), str(tmp_path))
    own_settings = {"TRUNKLINE_TOKEN": "tl_mine", "TRUNKLINE_DB": str(tmp_path / "mine.db")}
    done = subprocess.run(
        [sys.executable, Path(demo.__file__)],
        env={**os.environ, **places, **own_settings},
        cwd=tmp_path,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    story = ["rang fixer", "voicemail for builder", "may not have read your #3", "saved libssl.patch", "held by fixer"]
    story += ["is killed", "that answers", "| All 318 pass.", "no open questions"]
    assert [words for words in story if words not in done.stdout] == []
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("shows", "exits"), [("trunkline", 2), ("something else", 0)])
def test_the_demo_stops_at_a_wrong_exit_code_or_output(shows, exits):
    with demo.staged(Console(quiet=True)) as stage, pytest.raises(demo.Mishap):
        stage.run(demo.FIXER, "--version", shows=shows, exits=exits)
