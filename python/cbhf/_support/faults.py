"""An exception in one line, with the place in the user's own code that it came from."""

import os
import site
import sysconfig
import traceback
from pathlib import Path

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_BESIDE_CBHF = f"{Path(__file__).parents[1]}{os.sep}"


def is_installed(path: str) -> bool:
    """Whether a file is part of Python or of an installed package."""
    return path.startswith(_INSTALLED) or "site-packages" in Path(path).parts


def own_line(error: BaseException) -> str | None:
    """The innermost line of the user's code that `error` passed through."""
    found = None
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        if file == "<dynamic-code>":  # cloudpickle sent this code to a worker.
            file = frame.f_globals.get("__file__") or file
        if file.endswith(".py") and not (is_installed(file) or file.startswith(_BESIDE_CBHF)):
            found = f"{Path(file).name}, line {line}"
        elif file == "<dynamic-code>":  # It was written in a notebook, and has no file.
            found = f"{frame.f_code.co_name}, line {line}"
    return found


def reason(error: BaseException) -> str:
    """An error's type and message on one line, with the user's own line that raised it, if any.

    >>> reason(KeyError("oops"))
    "KeyError: 'oops'"
    """
    text = " ".join(f"{type(error).__name__}: {error}".split())
    return f"{text} ({line})" if (line := own_line(error)) else text
