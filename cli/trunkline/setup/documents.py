"""A harness's config file as data, written back in the style that it was saved in."""

import json
import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

MAX_MIB = 64  # Claude Code keeps its history among its settings
MAX_BYTES = MAX_MIB * 2**20


class Unusable(Exception):
    """Why a file cannot be edited, and the cure."""


class HasComments(Unusable):
    """Some harnesses read such JSON, but writing it back would lose the comments."""


class Document:
    """`data` is the parsed settings, or the text of a Markdown file. `before` is None if there is no file."""

    def __init__(self, path: Path, before: bytes | None) -> None:
        self.path, self.before = path, before
        try:
            self._text = (before or b"").decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise Unusable(f"it is not UTF-8 (at byte {error.start}); save it as UTF-8") from error
        self._newline = "\r\n" if self._text.count("\r\n") * 2 > self._text.count("\n") else "\n"
        self.data = self._parse()

    @classmethod
    def load(cls, path: Path) -> "Document":
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except FileNotFoundError:
            return cls(path, None)
        except OSError as error:
            raise Unusable(f"it cannot be read: {error.strerror}") from error
        if len(content) > MAX_BYTES:
            raise Unusable(f"it is over {MAX_MIB} MiB; make it smaller")
        return cls(path, content)

    def after(self) -> bytes | None:
        """What the file should hold now; None if it should not exist."""
        if self.data == self._parse():
            return self.before
        if not self.data and not (self.path.suffix == ".toml" and tomlkit.dumps(self.data).strip()):
            return None
        text = self._render().replace("\r\n", "\n").replace("\n", self._newline)
        mark = BOM_UTF8 if self.before and self.before.startswith(BOM_UTF8) else b""
        return mark + text.encode("utf-8", "backslashreplace")  # for a lone surrogate, that is its JSON escape

    def _parse(self) -> Any:
        text = self._text.replace("\r\n", "\n")
        try:
            if self.path.suffix == ".toml":
                return tomlkit.parse(text)
            if self.path.suffix != ".json":
                return text
            settings = json.loads(text if text.strip() else "{}", object_pairs_hook=_without_repeats)
        except (TOMLKitError, ValueError, RecursionError) as error:
            if isinstance(error, json.JSONDecodeError) and text.startswith(("//", "/*"), error.pos):
                raise HasComments(
                    f"it has comments (line {error.lineno}), which would be lost; take them out"
                ) from error
            raise Unusable(f"it is not valid {self.path.suffix[1:].upper()}: {error}; repair it") from error
        if not isinstance(settings, dict):
            raise Unusable("it does not hold a JSON object; repair it")
        return settings

    def _render(self) -> str:
        if self.path.suffix == ".toml":
            return tomlkit.dumps(self.data)
        if self.path.suffix != ".json":
            return str(self.data)
        indent = re.search(r'^[ \t]+(?=")', self._text, re.MULTILINE)
        end = "" if self._text.endswith("}") and indent else "\n"
        return json.dumps(self.data, indent=indent[0] if indent else 2, ensure_ascii=False) + end


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in pairs:
        if key in settings:
            raise Unusable(f"it has the key {key!r} twice, and one would be lost; keep one")
        settings[key] = value
    return settings
