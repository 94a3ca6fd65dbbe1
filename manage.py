#!/usr/bin/env python
"""Runs Trunkline from a checkout: `python manage.py serve`, `python manage.py admin --help`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(1, str(Path(__file__).resolve().parent / "cli"))
    try:
        from trunkline_site.entry import main
    except ModuleNotFoundError as missing:
        sys.exit(
            f"error: {missing.name} is not installed: run `make serve`, or `pip install -r requirements.txt` first"
        )
    sys.exit(main(sys.argv[1:], "manage.py"))
