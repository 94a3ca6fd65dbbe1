"""Planning and making the edits of `setup`. All files are planned before the first is written."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from trunkline.atomic_write import replace_file
from trunkline.errors import TrunklineError
from trunkline.identity.profiles import current_folder
from trunkline.setup.documents import Document, Unusable
from trunkline.setup.parts import Part


class Change(NamedTuple):
    name: str  # from the project folder
    what: str
    before: bytes | None
    after: bytes | None
    is_first: bool  # the file had nothing of ours

    @property
    def action(self) -> str:
        if self.before == self.after:
            return "keep"
        return "create" if self.before is None else "delete" if self.after is None else "edit"


def plan(name: str, parts: list[Part], *, remove: bool) -> Change:
    path = current_folder() / name
    try:
        if not Path(os.path.realpath(path)).is_relative_to(current_folder()):
            raise Unusable("it is a link to a place outside this folder; replace the link with a copy")
        without = Document.load(path)
        for part in parts:
            part.remove(without)
        before, after = without.before, without.after()
        is_first = after == before
        if not remove:
            after = with_parts(path, before, parts)
        elif before is not None and (original := _original(path, before)).is_file():
            after = original.read_bytes()
        if after != before and before is not None and not os.access(path, os.W_OK):
            raise Unusable("it is read-only; make it writable")
    except Unusable as reason:
        raise TrunklineError(f"cannot edit {name}: {reason}. No file was changed") from reason
    return Change(name, ", ".join(part.what for part in parts), before, after, is_first)


def with_parts(path: Path, before: bytes | None, parts: list[Part]) -> bytes | None:
    document = Document(path, before)
    for part in parts:
        part.add(document)
    after = document.after()
    if path.suffix == ".toml" and Document(path, after).data != document.data:
        raise Unusable("its layout would not survive the edit; write its tables as [sections]")
    return after


def make(change: Change) -> None:
    path = Path(change.name).absolute()
    try:
        if change.after is None:
            _delete(change.name)
        else:
            if change.is_first and change.before is not None:
                original = _original(path, change.after)
                original.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                replace_file(original, change.before, mode=0o600)
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, change.after)
        if change.before is not None and not change.is_first:
            _original(path, change.before).unlink(missing_ok=True)
    except OSError as error:
        place = error.filename or change.name
        raise TrunklineError(f"cannot write {place}: {error.strerror}; fix that and run setup again") from error


def _delete(name: str) -> None:
    Path(name).resolve().unlink()
    with suppress(OSError):  # a folder that holds something else
        for folder in Path(name).parents[:-1]:
            folder.rmdir()


def _original(path: Path, edited: bytes) -> Path:
    """Where a file's earlier bytes are kept, so that `--remove` restores even its spacing if nobody has edited it."""
    digest = hashlib.sha256(os.fsencode(path) + b"\0" + edited).hexdigest()
    return user_state_path("trunkline", appauthor=False) / "originals" / digest
