"""The harnesses that Trunkline knows. Each module here holds all that is particular to the harness of its name.

Every hook imports them all, so they import nothing slow at their top.
"""

from importlib import import_module
from pathlib import Path

from trunkline.harness.base import Harness

_NAMES = sorted(path.stem for path in Path(__file__).parent.iterdir() if path.suffix == ".py" and path.stem.isalnum())
HARNESSES: dict[str, Harness] = {name: import_module(f"{__name__}.{name}").HARNESS for name in _NAMES}


def harness_name(text: str) -> str:
    return text.strip().lower()
