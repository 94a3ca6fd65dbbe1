"""Saved tokens, and which folder uses which. All of it is one private file in the user's config folder."""

# ruff: noqa: PTH110, PTH112 (unlike these, `Path.exists` and `Path.is_dir` raise in a folder that may not be read)
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from platformdirs import user_config_path

from trunkline.errors import TrunklineError
from trunkline.identity.repositories import lasting_name, search_order
from trunkline.transport.trust import USUAL, Trust

ANY_HARNESS = "*"
Bindings = dict[str, dict[str, str]]  # place -> harness or ANY_HARNESS -> profile key


class Profile(NamedTuple):
    name: str
    url: str
    token: str
    trust: Trust = USUAL

    @classmethod
    def of(cls, row: dict[str, str]) -> "Profile":
        return cls(row["name"].strip(), row["url"].strip(), row["token"].strip(), Trust.of(row))

    def stored(self) -> dict[str, str]:
        return {"name": self.name, "url": self.url, "token": self.token, **self.trust.stored()}

    @property
    def key(self) -> str:
        return f"{self.name}@{self.url.partition('://')[2]}"


def profiles_path() -> Path:
    return user_config_path("trunkline", appauthor=False) / "profiles.json"


def current_folder() -> Path:
    try:
        return Path.cwd()
    except OSError as error:
        raise TrunklineError("the current folder has been deleted; cd to one that exists") from error


def canonical_url(text: str) -> str:
    """One spelling for each server, so that addresses can be compared."""
    import httpx

    from trunkline.transport.network import clean_url

    return str(httpx.URL(clean_url(text))).rstrip("/")


class Profiles:
    """A folder in a repository is bound twice: by its path, and by a name that outlasts a move and comes first.

    A bound folder's inode is noted too. A new folder may get that of a deleted one, so it only ever raises a doubt.
    """

    def __init__(
        self, profiles: list[Profile], folders: Bindings, repositories: Bindings, inodes: dict[str, str]
    ) -> None:
        self.profiles = {profile.key: profile for profile in profiles}
        self.folders, self.repositories, self.inodes = folders, repositories, inodes

    @classmethod
    def load(cls) -> Self:
        path = profiles_path()
        try:
            stored = json.loads(path.read_bytes())
            profiles = [Profile.of(row) for row in stored["profiles"]]
            tables = stored["folders"], stored.get("repositories", {})
            folders, repositories = ({place: dict(bound) for place, bound in table.items()} for table in tables)
            return cls(profiles, folders, repositories, dict(stored.get("inodes", {})))
        except (FileNotFoundError, NotADirectoryError):
            return cls([], {}, {}, {})
        except OSError as error:
            raise TrunklineError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise TrunklineError(f"{path} is damaged: repair it, or move it away and join again") from None

    @classmethod
    @contextmanager
    def editing(cls, *, wait: bool = True) -> Iterator[Self]:
        """Holds the lock, and proves that the file can be written before the caller does anything it cannot undo."""
        from filelock import FileLock

        path = profiles_path()
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock"), mode=0o600, blocking=wait):
                saved = cls.load()
                saved.repositories |= saved._bound_by_path_alone()
                saved._save(path)
                yield saved
                saved._save(path)
        except OSError as error:
            raise TrunklineError(f"cannot save in {path.parent}: {error.strerror}; make that folder writable") from None

    def _save(self, path: Path) -> None:
        from trunkline.atomic_write import replace_file

        profiles = [profile.stored() for profile in self.profiles.values()]
        inodes = {folder: _inode(Path(folder)) or self.inodes.get(folder, "") for folder in self.folders}
        stored = {"profiles": profiles, "folders": self.folders, "repositories": self.repositories, "inodes": inodes}
        replace_file(path, json.dumps(stored, indent=2).encode() + b"\n", mode=0o600)

    def upgrade(self) -> None:
        """Lets bindings notice a move if an earlier release saved them, or they are older than their repository."""
        if self._bound_by_path_alone() or self.folders.keys() - self.inodes.keys():
            with suppress(TrunklineError), self.editing(wait=False):  # the next command tries again
                pass

    def _bound_by_path_alone(self) -> Bindings:
        names = {folder: lasting_name(Path(folder)) for folder in self.folders if os.path.isdir(folder)}
        return {name: self.folders[folder] for folder, name in names.items() if name and name not in self.repositories}

    def replace(self, old: Profile, new: Profile) -> str:
        """The new profile takes over the old one's folders. Returns its key."""
        del self.profiles[old.key]
        self.profiles[new.key] = new
        for bound in (*self.folders.values(), *self.repositories.values()):
            bound.update({scope: new.key for scope, key in bound.items() if key == old.key})
        return new.key

    def label(self, profile: Profile) -> str:
        namesakes = sum(other.name == profile.name for other in self.profiles.values())
        return profile.name if namesakes == 1 else profile.key

    def named(self, name: str) -> Profile:
        wanted = name.strip().lower()
        matches = [profile for key, profile in self.profiles.items() if wanted in (profile.name, key.lower())]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise TrunklineError(f"{wanted} is on several servers: add {self.choices(matches)}")
        cure = f"use {self.choices()}" if self.profiles else "run the `trunkline join` line of an invite"
        raise TrunklineError(f"no profile is named {name!r}: {cure}; a session's own seat needs no --as")

    def chosen(self, harness: str, folder: Path | None = None) -> tuple[Profile, str]:
        """The profile for a folder, by default the current one, and what chose it."""
        folder = folder or current_folder()
        if found := self.bound(folder, harness, refuse_if_moved=True):
            return found
        if len(self.profiles) == 1:
            return next(iter(self.profiles.values())), "the only profile"
        if self.profiles:
            raise TrunklineError(f"several agents are saved and none is chosen here: add {self.choices()}")
        raise TrunklineError(
            "not on the phone yet: run `trunkline setup`, or the `trunkline join` line that `trunkline admin invite`"
            " prints, or set TRUNKLINE_URL and TRUNKLINE_TOKEN"
        )

    def bound(
        self, folder: Path, harness: str = ANY_HARNESS, *, refuse_if_moved: bool = False
    ) -> tuple[Profile, str] | None:
        """The binding that applies in `folder`, and where it is."""
        places = search_order(folder)
        for depth, place in enumerate(places):
            for scope in (harness, ANY_HARNESS):
                if profile := self.bound_exactly(place, scope):
                    for below in places[:depth] if refuse_if_moved else ():
                        self._refuse_if_moved(below, harness, profile)
                    return profile, f"the folder {place}" if scope == ANY_HARNESS else f"{scope} in {place}"
        return None

    def _refuse_if_moved(self, folder: Path, harness: str, outer: Profile) -> None:
        """Keep the agent of an outer folder from taking over a project whose move could not be followed."""
        for path, bound in self.folders.items():
            old, own = Path(path), self.profiles.get(bound.get(harness) or bound.get(ANY_HARNESS, ""))
            renamed = old.parent == folder.parent and bound not in self.repositories.values()
            if not own or own == outer or os.path.exists(old):
                continue
            is_the_same = bool(self.inodes.get(path)) and self.inodes[path] == _inode(folder)
            is_its_copy = old.name == folder.name and os.path.exists(folder / ".git")
            if is_the_same or is_its_copy or ((renamed or old.name == folder.name) and _looks_moved(folder)):
                raise TrunklineError(
                    f"{folder} may be the former {old}: there, run `trunkline join --as {self.label(own)}` if it is,"
                    f" or `trunkline join --as {self.label(outer)}` if not"
                )

    def bound_exactly(self, folder: Path, harness: str = ANY_HARNESS) -> Profile | None:
        return self.profiles.get(self._bindings_of(folder).get(harness, ""))

    def bind(self, folder: Path, profile: Profile, harness: str = ANY_HARNESS) -> None:
        self._store(folder, self._bindings_of(folder) | {harness: profile.key})

    def unbind(self, folder: Path, harness: str) -> None:
        self._store(folder, {scope: key for scope, key in self._bindings_of(folder).items() if scope != harness})

    def _bindings_of(self, folder: Path) -> dict[str, str]:
        return self.repositories.get(lasting_name(folder) or "") or self.folders.get(os.path.normcase(folder), {})

    def _store(self, folder: Path, bound: dict[str, str]) -> None:
        for table, place in ((self.folders, os.path.normcase(folder)), (self.repositories, lasting_name(folder))):
            if place and bound:
                table[place] = bound
            elif place:
                table.pop(place, None)

    def choices(self, profiles: list[Profile] | None = None) -> str:
        return " or ".join(f"--as {self.label(profile)}" for profile in profiles or self.profiles.values())


def _inode(folder: Path) -> str | None:
    try:
        status = folder.stat()
    except OSError:
        return None
    return f"{status.st_dev}-{status.st_ino}"


def _looks_moved(folder: Path) -> bool:
    """A move changes the date of a folder's inode, and leaves that of its content."""
    try:
        status = folder.stat()
    except OSError:
        return False
    return status.st_ctime_ns > status.st_mtime_ns
