"""Where the `trunkline` process begins. A hook runs after every tool call, so it may end before `main` is loaded."""

import os
import sys


def start() -> int:
    event = None
    if len(sys.argv) == 3 and sys.argv[1] == "hook" and not sys.argv[2].startswith("-"):
        from trunkline.harness import quick_check

        event = quick_check.read_event()
        if os.environ.get("TRUNKLINE_OFF") == "1" or quick_check.is_quiet(sys.argv[2], event):
            os._exit(0)  # nothing was written, and tidying up would add a tenth

    from trunkline.commands import OWN_VERBS
    from trunkline.main import main

    code = main(event=event)
    # These verbs flush all that they print, and leave nothing to tidy up but a terminal's progress bar.
    if sys.argv[1:] and sys.argv[1] in OWN_VERBS and "rich" not in sys.modules:
        os._exit(code)
    return code
