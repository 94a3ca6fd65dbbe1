"""Save the files of a message, after checking their checksums.
It never overwrites: a name that is taken gets a number."""

import itertools
import re
from argparse import Namespace
from pathlib import Path

from trunkline.commands import OK
from trunkline.commands.support.context import Context
from trunkline.errors import TrunklineError
from trunkline.terminal import output, plain
from trunkline.terminal.arguments import Parser, identifier, local_path

SUMMARY = "save the files of a message"
EXAMPLES = """
trunkline save 7
trunkline save 7 --dir incoming
"""

MAX_NAME_BYTES = 240  # file systems take 255, and a number may be added
MAX_SUFFIX_CHARS = 16
WINDOWS_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def define(parser: Parser) -> None:
    parser.add_argument("message", type=identifier, metavar="ID", help="the message")
    parser.add_argument(
        "--dir", default=".", type=local_path, metavar="FOLDER", help="where to save (default: here); made if need be"
    )


def run(args: Namespace) -> int:
    context = Context(args)
    read = context.phone.read(args.message)
    attachments, saved = read["message"]["attachments"], []
    if not attachments:
        raise TrunklineError(
            f"#{args.message} has no files; for its body, run: {context.command('read', args.message)}"
        )
    for attachment in attachments:
        data = context.phone.download(attachment)
        try:
            saved.append(str(write_new(Path(args.dir), safe_name(attachment["name"]), data)))
        except (OSError, UnicodeError) as error:
            raise TrunklineError(f"cannot save in {args.dir}: {error}; choose another --dir") from error
        if not context.json:
            output.say(f"saved {plain.escape(saved[-1])} ({plain.size(len(data))})")
    if context.json:
        output.say_json({**read, "saved": saved})
    return OK


def safe_name(name: str) -> str:
    """A name that is one ordinary file on Linux, macOS and Windows."""
    last = re.split(r"[/\\]", name)[-1]
    stem, suffix = _split(re.sub(r'[<>:"|?*\t]', "_", plain.UNSAFE.sub("_", last)).strip())
    stem = stem.encode()[: MAX_NAME_BYTES - len(suffix.encode())].decode(errors="ignore")
    clean = (stem + suffix).rstrip(". ") or "file"
    return f"_{clean}" if clean.startswith("-") or WINDOWS_DEVICE.match(clean) else clean


def write_new(folder: Path, name: str, data: bytes) -> Path:
    """Create a file that did not exist, not even as a link, and leave no part of it behind on a failure."""
    folder.mkdir(parents=True, exist_ok=True)
    stem, suffix = _split(name)
    candidates = (folder / (f"{stem}-{number}{suffix}" if number else name) for number in itertools.count())
    path = next(path for path in candidates if not (path.exists() or path.is_symlink()))
    file = path.open("xb")
    try:
        with file:
            file.write(data)
    except BaseException:
        path.unlink()
        raise
    return path


def _split(name: str) -> tuple[str, str]:
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix) if stem and len(suffix) <= MAX_SUFFIX_CHARS else (name, "")
