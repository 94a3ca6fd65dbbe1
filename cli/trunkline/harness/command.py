"""This command's absolute path, which a harness can start whatever its PATH is, and what it needs there."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

# Some harnesses start an MCP server without these, unless its entry names them.
PASSED_VARIABLES = [
    *("TRUNKLINE_URL", "TRUNKLINE_TOKEN", "TRUNKLINE_PIN", "TRUNKLINE_CA"),
    *("TRUNKLINE_NAME", "TRUNKLINE_ROLE", "TRUNKLINE_OFF"),
    *("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
]
BARE_ON_WINDOWS = re.compile(r"[\w/:.~-][\w/:.~@=+-]*")  # means the same in cmd, PowerShell and Git Bash


def own_command() -> list[str]:
    script = Path(sys.argv[0]).absolute()
    if script.stem == "trunkline":
        return [str(script.with_suffix(".exe") if sys.platform == "win32" else script)]
    return [sys.executable, "-P", "-m", "trunkline"]  # -P: no folder of the project may pose as this package


def cache_holding(program: str) -> Path | None:
    """The cache that this program lives in, as under `uvx` or `pipx run`. Not each has a CACHEDIR.TAG."""
    named = {Path(folder) for folder in map(os.environ.get, ("XDG_CACHE_HOME", "UV_CACHE_DIR")) if folder}
    for folder in Path(program).parents:
        is_marked = (folder / "CACHEDIR.TAG").is_file() and not (folder / "pyvenv.cfg").exists()  # a venv has one too
        if is_marked or folder in named or folder.name in (".cache", "Caches"):
            return folder
    return None


def shell_line(words: list[str], *, powershell: bool = False) -> str:
    """The words as a command line. `powershell` says that on Windows it is PowerShell that reads it."""
    if sys.platform != "win32":
        return shlex.join(words)
    words = [word.replace("\\", "/") for word in words]
    quote = _quoted_for_powershell if powershell else '"{}"'.format
    line = " ".join(word if BARE_ON_WINDOWS.fullmatch(word) else quote(word) for word in words)
    return f"& {line}" if line.startswith("'") else line  # without the &, PowerShell takes it for a string


def _quoted_for_powershell(word: str) -> str:
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"  # it takes curly quotes for straight ones


def as_typed() -> str:
    """What starts this command in a shell here."""
    return "trunkline" if shutil.which("trunkline") else shell_line(own_command())
