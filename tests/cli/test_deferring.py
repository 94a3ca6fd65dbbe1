import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import SimpleNamespace

import pytest

from trunkline.deferring import defer


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """How often the package `late` has run. It waits, half run, while `go_on` is clear."""
    (tmp_path / "late").mkdir()
    (tmp_path / "late/__init__.py").write_text("import probe\nprobe.count += 1\nprobe.go_on.wait(30)\nanswer = 42\n")
    (tmp_path / "late/part.py").write_text("name = 'part'\n")
    probe = SimpleNamespace(count=0, go_on=threading.Event(), __spec__=None)
    probe.go_on.set()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "probe", probe)
    yield probe
    for name in ("late", "late.part"):
        sys.modules.pop(name, None)


def test_a_deferred_module_runs_once_when_it_is_first_used(runs):
    defer("late")
    import late

    assert runs.count == 0
    from late import answer

    assert (answer, late.answer, hasattr(late, "missing"), runs.count) == (42, 42, False, 1)


def test_a_submodule_is_imported_without_its_package(runs):
    defer("late")
    defer("late.part")
    import late.part

    assert (late.part.name, runs.count) == ("part", 0)


def test_a_module_that_is_loaded_or_missing_is_left_alone(runs):
    loaded = import_module("late")
    defer("late")
    defer("no_such_module")
    assert sys.modules["late"] is loaded and "no_such_module" not in sys.modules


def test_threads_that_use_it_at_once_all_wait_for_its_end(runs):
    defer("late")
    runs.go_on.clear()
    with ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(getattr, sys.modules["late"], "answer") for _ in range(4)]
        threading.Timer(0.05, runs.go_on.set).start()
    assert ([answer.result() for answer in answers], runs.count) == ([42] * 4, 1)


def test_a_run_that_failed_is_made_again(runs):
    defer("late")
    runs.count = None
    with pytest.raises(TypeError):
        getattr(sys.modules["late"], "answer", None)
    runs.count = 0
    assert sys.modules["late"].answer == 42
