"""The one rule for which action a label in a file, a log or a command stands for.

A running bandit is stricter: `advise` and `reward` take only an action's exact name.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from numbers import Integral

from cbhf import _core
from cbhf._support.arguments import count
from cbhf._support.messages import quoted, some
from cbhf.decision import Name

_WHOLE_NUMBER = re.compile(r"([-+]?\d+)\.0+")
_PLAIN_PUNCTUATION = str.maketrans("‘’“”‐–—", "''\"\"---", "\u00ad\u200b\u200e\u200f\u2060\ufeff")
"""Replaces a word processor's quotation marks and dashes, and drops invisible characters."""


def action_name(label: object) -> str:
    """The name that a new action gets from a label.

    >>> action_name(" Cards "), action_name(3.0)
    ('Cards', '3')
    """
    name = unicodedata.normalize("NFC", str(label)).strip()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(name)) else name


def action_key(label: object) -> str:
    """What all spellings of a label share.

    Case, spacing, a closing full stop, and the style of apostrophes and dashes do not count.

    >>> action_key("Lost  Card.") == action_key("lost card")
    True
    """
    if not (name := action_name(label)).isascii():
        name = unicodedata.normalize("NFKC", name).translate(_PLAIN_PUNCTUATION)
    name = " ".join(name.casefold().split())
    return name.removesuffix(".") or name


def find_actions(labels: Iterable[object], actions: Sequence[Name]) -> list[int | None]:
    """For each label, the position in `actions` of the action that it stands for, or None.

    That is the action that is written exactly like the label or, failing that, has its key.

    Raises:
        ValueError: A label is none of the actions exactly, and has the key of several.

    >>> find_actions(["Cards.", "7", "loans"], [7, "cards"])
    [1, 0, None]
    """
    exact: dict[object, int] = {str(action): place for place, action in enumerate(actions)}
    exact |= {action: place for place, action in enumerate(actions)}
    by_key: dict[str, list[int]] = defaultdict(list)
    for place, action in enumerate(actions):
        by_key[action_key(action)].append(place)

    def find(label: object) -> int | None:
        # True equals 1, but it is a name of its own.
        written = label if type(label) is int else str(label)
        if written in exact:
            return exact[written]
        places = by_key.get(action_key(label), [])
        if len(places) > 1:
            candidates = some([actions[place] for place in places])
            raise ValueError(f"the label {quoted(label)} could be any of the actions {candidates}")
        return places[0] if places else None

    return [find(label) for label in labels]


def declared_actions(actions: int | Iterable[Name], argument: str = "actions") -> list[Name]:
    """The names that a list of actions, or a number of them, stands for.

    >>> declared_actions(3)
    [0, 1, 2]
    """
    if isinstance(actions, Integral):
        return list(range(count(argument, actions, 1, _core.MAX_ACTIONS)))
    # A set is refused because its order, and so the order of every array, would be arbitrary.
    if isinstance(actions, str | bytes | set | frozenset) or not isinstance(actions, Iterable):
        raise TypeError(f"{argument} must be a list of names or a count, not {actions!r}")
    return _core.Bandit.names(actions, argument)
