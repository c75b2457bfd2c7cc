"""The labels that one cell holds: one name, names between separators, a list or an object."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cbhf import _core
from cbhf._support.messages import quoted
from cbhf.encoding.action_names import action_key

REWARDS_HINT = "For rewards, pass a column for each action as rewards= (or --reward-columns)"

_NAME_KEYS = (
    *("choices", "labels", "label", "accept", "name", "title", "intent", "category", "class"),
    *("taxonomy", "annotations", "result", "value"),
)
"""Where labelling tools and trackers keep the labels within an object, by preference."""
_DASHES = ("-", "--", "–", "—")
_HTML_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|nbsp|#\d+);")
_SPACED_BITS = re.compile(r"[01]( [01])+")
_OTHER_MARK = re.compile(r"\s*(?:[/\\+&:~^*#,]+| and )\s*|\s+")


def labels_in(value: Any) -> list[Any]:
    """The labels in a Python value. Missing ones are skipped.

    >>> labels_in([{"id": 7, "name": "bug"}, None]), labels_in({"cards": 1, "fees": 0})
    (['bug'], ['cards'])
    """
    if isinstance(value, list) and list(map(type, value)) == [int, int, str]:
        return value[2:]  # A labelled span of the text: its start, its end and its label.
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return [label for item in value for label in labels_in(item)]
    if isinstance(value, Mapping):
        return _labels_in_object({key: item for key, item in value.items() if item is not None})
    if isinstance(value, str):
        return [_core.well_formed(value)] if value.strip() else []
    return [] if value is None or str(value) in ("nan", "<NA>", "NaT") else [value]


def _labels_in_object(fields: Mapping[Any, Any]) -> list[Any]:
    by_key = {_core.column_key(str(key)): item for key, item in fields.items()}
    named = [by_key[key] for key in _NAME_KEYS if key in by_key]
    are_flags = all(np.isscalar(item) and item in (0, 1) for item in fields.values())
    if are_flags and not (named and len(fields) == 1):
        return [key for key, is_right in fields.items() if is_right]
    if named or len(fields) == 1:
        return labels_in([*named, *fields.values()][0])
    raise ValueError(
        f"labels: cannot tell which field of {quoted(fields, 60)} holds the labels. {REWARDS_HINT}"
    )


def parsed_cells(cells: Sequence[Any]) -> list[Any] | None:
    """The cells with each list or object that text spells parsed; None if they spell none.

    A word in brackets, such as "[deleted]", is a name unless other cells are clearly lists.
    """
    parsed = [_core.literal(cell) if isinstance(cell, str) else None for cell in cells]
    pairs = list(zip(cells, parsed, strict=True))
    if any(value and (len(value) > 1 or re.search("['\":]", cell)) for cell, value in pairs):
        return [cell if value is None else value for cell, value in pairs]
    return None


def label_sets(cells: Sequence[Any], separator: str | None) -> tuple[list[list[Any]], str | None]:
    """The labels in each of a column's distinct cells, and the separator that split them, if any.

    Args:
        cells: Text from a file, or Python values.
        separator: The mark between labels, "none", or None to find it from the cells.
    """
    if separator is None and (parsed := parsed_cells(cells)):
        cells, separator = parsed, "none"
    texts = [cell for cell in cells if isinstance(cell, str)]
    mark = _separator_of(texts) if separator is None else separator
    mark = None if mark in ("", "none") else mark
    # A dash is how people type "no label", unless the classes are signs.
    blanks = () if "+" in texts else _DASHES

    def split(text: str) -> list[str]:
        names = [] if text in blanks else text.split(mark) if mark else [text]
        return [name for name in names if not _core.is_missing_name(name.strip())]

    return [split(cell) if isinstance(cell, str) else labels_in(cell) for cell in cells], mark


def _separator_of(texts: Sequence[str]) -> str | None:
    together = _HTML_ENTITY.sub("", "\0".join(texts))  # The semicolon of "R&amp;D" splits nothing.
    for mark in "|;\n,#":
        if mark in together and (mark in "|;\n" or _stands_between_labels(mark, texts)):
            return mark
    return " " if texts and all(map(_SPACED_BITS.fullmatch, texts)) else None


def _stands_between_labels(mark: str, texts: Sequence[str]) -> bool:
    """Whether a mark that may also be part of a name, as in "Cards, lost" or "C#", splits labels.

    It does if some label that it splits off also stands alone, or stands both first and later.
    """
    lists = [[action_key(name) for name in text.split(mark)] for text in texts]
    alone = {names[0] for names in lists if len(names) == 1}
    several = [names for names in lists if len(names) > 1 and all(names[:-1])]
    several = [kept for names in several if len(kept := list(filter(None, names))) > 1]
    first = {names[0] for names in several}
    later = {name for names in several for name in names[1:]}
    return bool(alone & (first | later) or first & later)


def joined_actions(actions: Sequence[Any]) -> list[str]:
    """The actions that consist of other actions, such as "cards/fees" beside "cards" and "fees"."""
    known = set(map(action_key, actions))
    parts = {name: _OTHER_MARK.split(name) for name in actions if isinstance(name, str)}
    return [
        n for n, own in parts.items() if len(own) > 1 and known.issuperset(map(action_key, own))
    ]
