"""Messages for the names that a study mistypes."""

import difflib
from collections.abc import Collection

from cbhf._support.messages import quoted


def nearest(name: object, known: Collection[str]) -> str | None:
    """A hint that offers the most similar known name, or None if none is close.

    >>> nearest("Agents", ["agent", "gate"])
    'did you mean "agent"?'
    """
    near = difflib.get_close_matches(str(name).lower(), known, 1)
    return f"did you mean {quoted(near[0])}?" if near else None


def refuse_unknown(keys: Collection[str], known: Collection[str], where: str) -> None:
    """Refuse the first key that is not known."""
    for key in keys:
        if key not in known:
            hint = nearest(key, known) or f"the keys are {', '.join(known)}"
            raise ValueError(f"{where}: there is no key {quoted(key)}; {hint}")
