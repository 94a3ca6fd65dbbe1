"""Saved tokens, and which folder uses which. All of it is one private file in the user's config folder."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from platformdirs import user_config_path

from trunkline.errors import TrunklineError

ANY_HARNESS = "*"
# What each harness sets in the shell that it gives its agent.
SHELL_MARKS = {"claude": "CLAUDECODE", "codex": "CODEX_THREAD_ID", "gemini": "GEMINI_CLI", "cursor": "CURSOR_AGENT"}


class Profile(NamedTuple):
    name: str
    url: str
    token: str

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
    def __init__(self, profiles: list[Profile], folders: dict[str, dict[str, str]]) -> None:
        self.profiles = {profile.key: profile for profile in profiles}
        self.folders = folders  # folder -> harness or ANY_HARNESS -> profile key

    @classmethod
    def load(cls) -> Self:
        path = profiles_path()
        try:
            stored = json.loads(path.read_bytes())
            profiles = [Profile(*(row[field].strip() for field in Profile._fields)) for row in stored["profiles"]]
            return cls(profiles, {folder: dict(bound) for folder, bound in stored["folders"].items()})
        except (FileNotFoundError, NotADirectoryError):
            return cls([], {})
        except OSError as error:
            raise TrunklineError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise TrunklineError(f"{path} is damaged: repair it, or move it away and join again") from None

    @classmethod
    @contextmanager
    def editing(cls) -> Iterator[Self]:
        """Holds the lock, and proves that the file can be written before the caller does anything it cannot undo."""
        from filelock import FileLock

        path = profiles_path()
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock"), mode=0o600):
                saved = cls.load()
                saved._save(path)
                yield saved
                saved._save(path)
        except OSError as error:
            raise TrunklineError(f"cannot save in {path.parent}: {error.strerror}; make that folder writable") from None

    def _save(self, path: Path) -> None:
        from trunkline.atomic_write import replace_file

        stored = {"profiles": [profile._asdict() for profile in self.profiles.values()], "folders": self.folders}
        replace_file(path, json.dumps(stored, indent=2).encode() + b"\n", mode=0o600)

    def label(self, profile: Profile) -> str:
        namesakes = sum(other.name == profile.name for other in self.profiles.values())
        return profile.name if namesakes == 1 else profile.key

    def named(self, name: str) -> Profile:
        wanted = name.strip().lower()
        matches = [profile for key, profile in self.profiles.items() if wanted in (profile.name, key.lower())]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise TrunklineError(f"{wanted} is on several servers: add {self._choices(matches)}")
        cure = f"use {self._choices()}" if self.profiles else "run the `trunkline join` line of an invite"
        raise TrunklineError(f"no profile is named {name!r}: {cure}")

    def chosen(self, harness: str | None) -> tuple[Profile, str]:
        """The profile for the current folder, and why. A harness started from another's shell carries both marks."""
        marked = [name for name, variable in SHELL_MARKS.items() if os.environ.get(variable)]
        harnesses = [harness] if harness else marked or [ANY_HARNESS]
        found = dict(filter(None, (self.bound(current_folder(), each) for each in harnesses)))
        if len(found) == 1:
            return found.popitem()
        if len(self.profiles) == 1:
            return next(iter(self.profiles.values())), "the only profile"
        if self.profiles:
            raise TrunklineError(f"several agents are saved and none is chosen here: add {self._choices()}")
        raise TrunklineError(
            "not on the phone yet: run the `trunkline join` line that `trunkline admin invite` prints,"
            " or set TRUNKLINE_URL and TRUNKLINE_TOKEN"
        )

    def bound(self, folder: Path, harness: str = ANY_HARNESS) -> tuple[Profile, str] | None:
        """The nearest binding at or above `folder`, and where it is."""
        for place in (folder, *folder.parents):
            for scope in (harness, ANY_HARNESS):
                if profile := self.bound_exactly(place, scope):
                    return profile, f"the folder {place}" if scope == ANY_HARNESS else f"{scope} in {place}"
        return None

    def bound_exactly(self, folder: Path, harness: str = ANY_HARNESS) -> Profile | None:
        return self.profiles.get(self.folders.get(os.path.normcase(folder), {}).get(harness, ""))

    def bind(self, folder: Path, profile: Profile, harness: str = ANY_HARNESS) -> None:
        self.folders.setdefault(os.path.normcase(folder), {})[harness] = profile.key

    def unbind(self, folder: Path, harness: str) -> None:
        self.folders.get(os.path.normcase(folder), {}).pop(harness, None)
        self.folders = {place: bound for place, bound in self.folders.items() if bound}

    def _choices(self, profiles: list[Profile] | None = None) -> str:
        return " or ".join(f"--as {self.label(profile)}" for profile in profiles or self.profiles.values())
