"""Labels as users hold them, as a 0/1 matrix and the names of its columns."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf._support.messages import quoted
from cbhf.encoding.matrix import as_csr

Labels: TypeAlias = "sparse.csr_array[np.float32]"

_WHOLE = re.compile(r"([-+]?\d+)\.0+")
_TYPESET = str.maketrans("‘’“”‐–—", "''\"\"---", "\u00ad\u200b\u200e\u200f\u2060\ufeff")


def spelled(label: object) -> str:
    """A label as the name of an action: trimmed, and 3.0 as 3."""
    name = unicodedata.normalize("NFC", str(label)).strip()
    return whole[1] if (whole := _WHOLE.fullmatch(name)) else name


def folded(label: object) -> str:
    """What the spellings of one label share: all but case, spacing, a closing full stop, and the
    forms that word processors give to apostrophes and dashes."""
    if not (name := spelled(label)).isascii():
        name = unicodedata.normalize("NFKC", name).translate(_TYPESET)
    name = " ".join(name.casefold().split())
    return name.removesuffix(".") or name


def named_labels(
    sets: Sequence[Sequence[object]], codes: Sequence[NDArray[np.integer]]
) -> tuple[list[Labels], list[str], list[str]]:
    """For each array of `codes`, the matrix whose row i has the labels `sets[codes[i]]`.

    Also the actions, sorted, each in its commonest spelling, and the other spellings.
    """
    uses = np.bincount(np.concatenate(codes), minlength=len(sets)).tolist()
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    key_sets = [list(map(folded, names)) for names in sets]
    for names, keys, count in zip(sets, key_sets, uses, strict=True):
        for name, key in zip(names, keys, strict=True):
            spellings[key][spelled(name)] += count
    keys = sorted(spellings, key=_natural)
    ranked = [[name for name, _ in spellings[key].most_common()] for key in keys]
    position = {key: at for at, key in enumerate(keys)}
    table = _indicators([[position[key] for key in keys] for keys in key_sets], len(keys))
    merged = [name for names in ranked for name in names[1:]]
    return [table[rows] for rows in codes], [names[0] for names in ranked], merged


def as_labels(labels: Any, actions: Sequence[str]) -> tuple[Labels, list[str]]:
    """A 0/1 matrix, one label a row, or a collection of labels a row.

    Where `actions` are given, a label is one of them, or the position of one.
    """
    if not len(actions) and hasattr(labels, "columns") and labels.shape[1] > 1:
        actions = [str(name) for name in labels.columns]
    if (matrix := _as_matrix(labels, len(actions))) is not None:
        names = list(actions) or [str(action) for action in range(matrix.shape[1])]
        if len(names) != matrix.shape[1]:
            raise ValueError(
                f"actions has {len(names)} names, but labels {matrix.shape[1]} columns"
            )
        return matrix, names

    if isinstance(labels, str) or not hasattr(labels, "__len__"):
        raise TypeError(f"labels must be a matrix or a sequence, not {type(labels).__name__}")
    sets, codes = _distinct_sets(labels)
    if not len(actions):
        (matrix,), names, _ = named_labels(sets, [codes])
        return matrix, names
    known: dict[Any, int] = {folded(name): at for at, name in enumerate(actions)}
    known |= {name: at for at, name in enumerate(actions)}

    def position(label: Any) -> int:
        if (at := known.get(label, known.get(folded(label)))) is not None:
            return at
        if not isinstance(label, str) and label in range(len(actions)):
            return int(label)
        raise ValueError(f"labels: {quoted(label)} is not among the {len(actions)} actions")

    positions = [[position(label) for label in names] for names in sets]
    return _indicators(positions, len(actions))[codes], list(actions)


def _as_matrix(labels: Any, actions: int) -> "Labels | None":
    """`labels` as CSR if it is a matrix of 0 and 1; None if it may list labels instead."""
    if isinstance(labels, list | tuple):
        widths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in labels}
        if len(widths) != 1 or min(widths) < 2 or not all(set(row) <= {0, 1} for row in labels):
            return None
    elif not sparse.issparse(labels):
        shape = np.shape(labels)
        if len(shape) < 2 or (shape[1:] == (1,) and actions != 1):  # A column lists labels.
            return None
    matrix = as_csr(labels, "labels")
    if len(odd := np.flatnonzero(matrix.data != 1)):
        row = np.searchsorted(matrix.indptr, odd[0], side="right") - 1
        raise ValueError(f"labels, row {row}: holds {matrix.data[odd[0]]:g}; expected 0 or 1")
    return matrix


def _distinct_sets(labels: Any) -> tuple[list[tuple[Any, ...]], NDArray[np.intp]]:
    """The sets of labels that occur, and which of them each row has."""
    if hasattr(labels, "shape"):
        if (flat := np.asarray(labels).ravel()).dtype.kind in "biuf":
            numbers, codes = np.unique(flat, return_inverse=True)
            return list(map(_as_set, numbers.tolist())), codes
        labels = flat.tolist()
    sets: dict[tuple[Any, ...], int] = {}
    codes = np.array([sets.setdefault(_as_set(row), len(sets)) for row in labels], np.intp)
    return list(sets), codes


def _as_set(row: Any) -> tuple[Any, ...]:
    labels = row if isinstance(row, list | tuple | set | frozenset | np.ndarray) else [row]
    return tuple(label for label in labels if not _is_missing(label))


def _is_missing(label: Any) -> bool:
    if isinstance(label, str):
        return not label.strip()
    return label is None or str(label) in ("nan", "<NA>", "NaT")


def _indicators(sets: Sequence[Sequence[int]], width: int) -> Labels:
    rows = [sorted(set(positions)) for positions in sets]
    indices = np.array([position for row in rows for position in row], np.int32)
    starts = np.cumsum([0, *map(len, rows)]).astype(np.int32)
    entries = (np.ones(len(indices), np.float32), indices, starts)
    return sparse.csr_array(entries, shape=(len(rows), width))


def _natural(name: str) -> list[Any]:
    """Sorts 2 before 10."""
    parts = re.split(r"([0-9]+)", name)
    return [(len(part), part) if at % 2 else part for at, part in enumerate(parts)]
