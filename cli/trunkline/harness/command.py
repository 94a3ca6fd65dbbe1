"""This command's absolute path, which a harness can start whatever its PATH is."""

import shlex
import shutil
import sys
from pathlib import Path


def own_command() -> list[str]:
    script = Path(sys.argv[0]).absolute()
    if script.stem == "trunkline":
        return [str(script.with_suffix(".exe") if sys.platform == "win32" else script)]
    return [sys.executable, "-P", "-m", "trunkline"]  # -P: no folder of the project may pose as this package


def shell_line(words: list[str]) -> str:
    if sys.platform == "win32":  # forward slashes work in cmd, PowerShell and Git Bash alike
        return " ".join(f'"{word}"' if " " in word else word for word in words).replace("\\", "/")
    return shlex.join(words)


def as_typed() -> str:
    """What starts this command in a shell here."""
    return "trunkline" if shutil.which("trunkline") else shell_line(own_command())
