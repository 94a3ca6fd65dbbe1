"""Planning and making the edits of `setup`. All files are planned before the first is written."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from trunkline.atomic_write import replace_file
from trunkline.errors import TrunklineError
from trunkline.identity.profiles import current_folder
from trunkline.setup.documents import Document, Unusable
from trunkline.setup.layout import Layout
from trunkline.setup.parts import Part

LOCK_SECONDS = 10


class Change(NamedTuple):
    layout: Layout
    name: str
    remove: bool
    before: bytes | None
    after: bytes | None
    needs_original: bool  # the file had nothing of ours, and taking ours out again would not give its exact bytes

    @property
    def parts(self) -> list[Part]:
        return self.layout.files[self.name]

    @property
    def action(self) -> str:
        if self.before == self.after:
            return "keep"
        return "create" if self.before is None else "delete" if self.after is None else "edit"


def plan(layout: Layout, name: str, *, remove: bool) -> Change:
    parts, path = layout.files[name], Path(name) if layout.for_user else current_folder() / name
    try:
        # A project's links come from whoever wrote it. The user's are their own, and often lead to their dotfiles.
        if not layout.for_user and not Path(os.path.realpath(path)).is_relative_to(current_folder()):
            raise Unusable("it is a link to a place outside this folder; replace the link with a copy")
        before = Document.load(path).before
        after = _without_parts(path, before, parts)
        needs_original = False
        if not remove:
            had_nothing, after = after == before, with_parts(path, before, parts)
            needs_original = had_nothing and _without_parts(path, after, parts) != before
        elif before is not None and (original := _original(path, before)).is_file():
            after = original.read_bytes()
        if after != before and before is not None and not os.access(path, os.W_OK):
            raise Unusable("it is read-only; make it writable")
    except Unusable as reason:
        others = ". `trunkline setup --user HARNESS` does one harness alone" if layout.for_user else ""
        raise TrunklineError(f"cannot edit {name}: {reason}. No file was changed{others}") from reason
    return Change(layout, name, remove, before, after, needs_original)


def _without_parts(path: Path, before: bytes | None, parts: list[Part]) -> bytes | None:
    document = Document(path, before)
    for part in parts:
        part.remove(document)
    return document.after()


def with_parts(path: Path, before: bytes | None, parts: list[Part]) -> bytes | None:
    document = Document(path, before)
    for part in parts:
        part.add(document)
    after = document.after()
    if path.suffix == ".toml" and Document(path, after).data != document.data:
        raise Unusable("its layout would not survive the edit; write its tables as [sections]")
    return after


def make(change: Change) -> None:
    """The file is planned once more, since an open session of the harness may have written it meanwhile."""
    with _holding(change.layout.locks.get(change.name)):
        if (fresh := plan(change.layout, change.name, remove=change.remove)).action != "keep":
            _write(fresh)


@contextmanager
def _holding(lock: Path | None) -> Iterator[None]:
    """Takes a lock that is a folder. One that outlasts the wait was left by a crash, and is the harness's to clear."""
    deadline = time.monotonic() + LOCK_SECONDS
    with ExitStack() as held:
        while lock and time.monotonic() < deadline:
            try:
                lock.mkdir()
                held.callback(shutil.rmtree, lock, ignore_errors=True)
            except FileExistsError:
                time.sleep(0.02)
                continue
            except OSError:
                pass  # the harness has never run, or the write will fail and say why
            break
        yield


def _write(change: Change) -> None:
    path = Path(change.name).absolute()
    try:
        if change.after is None:
            _delete(change)
        else:
            if change.needs_original and change.before is not None:
                original = _original(path, change.after)
                original.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                replace_file(original, change.before, mode=0o600)
            path.parent.mkdir(parents=True, exist_ok=True)
            is_private = change.layout.for_user and change.before is None  # the harness may add its keys to it
            replace_file(path, change.after, mode=0o600 if is_private else None)
        if change.before is not None:
            _original(path, change.before).unlink(missing_ok=True)
    except OSError as error:
        place = error.filename or change.name
        raise TrunklineError(f"cannot write {place}: {error.strerror}; fix that and run setup again") from error


def _delete(change: Change) -> None:
    """Takes with it the folders that it leaves empty, below the project's or the harness's own."""
    path = Path(change.name).absolute()
    top = change.layout.harness.home() if change.layout.for_user else current_folder()
    path.resolve().unlink()
    with suppress(OSError):  # a folder that holds something else
        for folder in path.parents:
            if top in folder.parents:
                folder.rmdir()


def _original(path: Path, edited: bytes) -> Path:
    """Where a file's earlier bytes are kept, so that `--remove` restores even its spacing if nobody has edited it."""
    digest = hashlib.sha256(os.fsencode(path) + b"\0" + edited).hexdigest()
    return user_state_path("trunkline", appauthor=False) / "originals" / digest
