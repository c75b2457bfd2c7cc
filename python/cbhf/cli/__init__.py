"""The `cbhf` command. Each module here parses and prints, and decides nothing."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError

from cbhf import __version__
from cbhf._support.extras import MissingExtraError
from cbhf._support.messages import shown
from cbhf.cli.printing import print_notes

# Each is the function or App of that name, in the module of that name, imported when it is used.
COMMANDS = {
    "run": "Simulate a bandit and its expert on labelled data.",
    "fit": "Learn from every label, or from a log, and save a bandit.",
    "data": "List, fetch, describe and convert data sets.",
    "sweep": "Run a study: a grid of simulations.",
    "report": "Make a study's figures and tables.",
    "serve": "Serve a bandit over HTTP, with a page for its experts.",
    "review": "Route a file in the terminal, answering only the uncertain rows.",
    "label": "Label a table with few calls of a language model.",
    "demo": "Open the review page and the dashboard on generated traffic.",
    "token": "Add, list and revoke a store's tokens.",
    "export": "Write a store's log, its bandit or a backup.",
    "evaluate": "Estimate from a log what a policy would earn.",
    "move": "Copy a SQLite store to PostgreSQL.",
}
_BAD_INPUT = (CycloptsError, ValueError, TypeError, OSError, MemoryError, MissingExtraError)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Bad input or a fault in the user's code gives one line and status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app = App(
        name="cbhf",
        help="A contextual bandit that asks a human expert only when it is unsure.",
        version=__version__,
        result_action="return_value",
    )
    for name, summary in COMMANDS.items():
        app.command(f"cbhf.cli.{name}:{name}", name=name, help=summary)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda warning, *_, **__: print_notes([str(warning)])
            return app(arguments, exit_on_error=False, print_error=False) or 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has left, as `head` does. Python's last flush must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        from cbhf._support.faults import own_line, reason
        from cbhf.journal.locations import without_passwords

        if own_line(error):
            message = reason(error)
        elif isinstance(error, _BAD_INPUT):
            message = " ".join(str(error).split())
        else:
            raise
        print("error:", shown(without_passwords(message)), file=sys.stderr)
        return 2
