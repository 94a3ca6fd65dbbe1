"""What bindings and seats need to know of git: which repository a folder is in, and whose worktree that is.

It only looks at `.git`, which a clone does not bring along. Starting git itself would slow every command and hook.
"""

# ruff: noqa: PTH110, PTH112 (unlike these, `Path.exists` and `Path.is_dir` raise in a folder that may not be read)
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ORIGIN = re.compile(r'^\[remote "origin"\][^\[]*?^\s*url\s*=\s*(\S+)', re.MULTILINE)
# The host and the path, which are the same however a clone signs in.
ADDRESS = re.compile(r"(?:\w+://)?(?:[^/]*@)?([^/:]*)(?::\d+(?=/))?[:/]*(.*?)(?:\.git)?/*")


class Checkout(NamedTuple):
    """Outside git, a folder stands for itself."""

    top: Path
    repository: Path  # the same for all its worktrees, and ends with its name
    id: str | None = None  # the same after a move
    origin: str | None = None


def checkout_of(folder: Path) -> Checkout:
    for top in (folder, *folder.parents):
        if git := _git_folder(top):
            shared = git if git == top / ".git" else git.parent.parent
            # A bare repository is called `shop.git` or `shop/.bare`.
            name = shared.name.removesuffix(".git")
            repository = shared.with_name(name) if name and not name.startswith(".") else shared.parent
            url = ORIGIN.search(_text(shared / "config"))
            address = ADDRESS.fullmatch(url[1].lower()) if url else None
            return Checkout(top, repository, _lasting_id(shared), "/".join(address.groups()) if address else None)
    return Checkout(folder, folder)


def worktrees(top: Path) -> list[Path]:
    """The linked worktrees of this checkout's repository that still exist."""
    git, found = _git_folder(top), []
    if git:
        shared = git if git == top / ".git" else git.parent.parent
        with suppress(OSError):
            found = [_pointer(file) for file in shared.glob("worktrees/*/gitdir")]
    return [entry.parent for entry in found if entry and os.path.exists(entry)]


def branch(top: Path) -> str:
    """Empty outside git, and for a detached head."""
    git = _git_folder(top)
    name = _text(git / "HEAD").partition("ref: refs/heads/")[2].strip() if git else ""
    return "" if name == ".invalid" else name  # what HEAD holds where git keeps the references in a table


def search_order(folder: Path) -> list[Path]:
    """The folders whose binding can apply in `folder`, the strongest first.

    These are the folder and those above it. In a worktree, the main checkout comes before any folder above either.
    """
    upward = [folder, *folder.parents]
    for depth, top in enumerate(upward, 1):
        if main := _main_checkout(top):
            twins = [main / place.relative_to(top) for place in upward[:depth]]
            above_only_this = [place for place in upward[depth:] if place not in main.parents]
            return list(dict.fromkeys([*upward[:depth], *twins, *above_only_this, *main.parents]))
    return upward


def lasting_name(folder: Path) -> str | None:
    """A name for a folder in a repository that stays the same when the repository moves within its disk."""
    for top in (folder, *folder.parents):
        if git := _git_folder(top):
            lasting = _lasting_id(git)
            return lasting and f"{lasting}/{folder.relative_to(top).as_posix()}"
    return None


def _lasting_id(git: Path) -> str | None:
    """An inode is used again after a deletion, so this adds the date of a file that git writes only once."""
    for written_once in ("description", "commondir"):
        with suppress(OSError):
            return f"{git.stat().st_ino}-{(git / written_once).stat().st_mtime_ns}"
    return None


def _git_folder(top: Path) -> Path | None:
    """`.git` or, in a worktree, the folder that the file of that name points to."""
    entry = top / ".git"
    if os.path.isdir(entry):
        return entry
    git = _pointer(entry, "gitdir: ")
    if git is None or git.parent.name != "worktrees":
        return None
    # Any archive can hold such a file, so the repository must not know that worktree to be somewhere else.
    if back := _pointer(git / "gitdir"):
        return git if back == Path(os.path.realpath(entry)) or not os.path.exists(back) else None
    return None if os.path.exists(git.parent.parent) else git  # the repository has moved, and left this behind


def _main_checkout(top: Path) -> Path | None:
    git = _git_folder(top)
    if git is None or git == top / ".git":
        return None
    shared = git.parent.parent
    return shared.parent if shared.name == ".git" else shared  # the latter is a bare repository


def _pointer(file: Path, prefix: str = "") -> Path | None:
    with suppress(OSError, ValueError):
        if text := _text(file).strip():
            return Path(os.path.realpath(file.parent / text.removeprefix(prefix)))
    return None


def _text(file: Path) -> str:
    with suppress(OSError, ValueError):
        if file.is_file():
            return os.fsdecode(file.read_bytes())
    return ""
