"""From labels as users hold them to a 0/1 matrix of rows × actions, and the actions' names."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf._support.messages import quoted
from cbhf.data.label_cells import REWARDS_HINT, labels_in, parsed_cells
from cbhf.data.label_checks import check_classes
from cbhf.decision import Name
from cbhf.encoding.action_names import action_key, action_name, find_actions
from cbhf.encoding.matrix import as_csr

Labels: TypeAlias = "sparse.csr_array[np.float32]"
LabelSets: TypeAlias = Sequence[Sequence[Any]]
"""The distinct sets of labels of a column. Rows refer to them by position, as *codes*."""


def named_labels(
    sets: LabelSets, codes: Sequence[NDArray[np.integer]]
) -> tuple[list[Labels], list[Name], list[str]]:
    """Turn sets of labels into matrices whose columns are the distinct labels.

    Returns:
        For each array of `codes`, the matrix whose row i has the labels `sets[codes[i]]`. Then the
        actions, sorted: integers if every label is a whole number and not text, and otherwise each
        in its commonest spelling. Then the other spellings.
    """
    uses = np.bincount(np.concatenate(codes), minlength=len(sets)).tolist()
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    key_sets = [list(map(action_key, names)) for names in sets]
    for names, keys, count in zip(sets, key_sets, uses, strict=True):
        for name, key in zip(names, keys, strict=True):
            spellings[key][action_name(name)] += count
    are_integers = all(_is_integer(label) for names in sets for label in names)
    keys = sorted(spellings, key=int) if are_integers else sorted(spellings, key=_natural)
    ranked = [[name for name, _ in spellings[key].most_common()] for key in keys]
    position = {key: at for at, key in enumerate(keys)}
    table = _matrix([[position[key] for key in keys] for keys in key_sets], len(keys))
    actions: list[Name] = [int(names[0]) if are_integers else names[0] for names in ranked]
    return [table[rows] for rows in codes], actions, [x for names in ranked for x in names[1:]]


def indicator_rows(sets: LabelSets) -> "Labels | None":
    """The sets as rows of a matrix, if they are vectors of 0 and 1, such as one-hot labels.

    Raises:
        ValueError: They are vectors of other numbers, or of different lengths.
    """
    try:
        vectors = [[float(label) for label in labels] for labels in sets]
    except (TypeError, ValueError, OverflowError):
        return None
    values = {value for vector in vectors for value in vector}
    lengths = {len(vector) for vector in vectors} - {0}
    are_flags = values <= {0, 1} or values == {-1, 1}
    if are_flags and len(lengths) == 1 and max(lengths) > 1:
        return _matrix([np.flatnonzero(np.equal(x, 1)).tolist() for x in vectors], max(lengths))
    # A set of labels has no cause to repeat one, but a vector of scores or of 0 and 1 mostly does.
    repeating = [labels for labels, x in zip(sets, vectors, strict=True) if len(set(x)) < len(x)]
    if repeating and are_flags and max(lengths) > 2:
        raise ValueError(
            f"labels: the vectors of 0 and 1 have {min(lengths)} to {max(lengths)} items"
        )
    has_fractions = any(isinstance(label, float) and label % 1 for x in sets for label in x)
    if len(lengths) == 1 and max(lengths) > 1 and (has_fractions or 4 * len(repeating) > len(sets)):
        example = ", ".join(str(label) for label in next(filter(None, sets)))
        raise ValueError(f"labels: {quoted(example)} are scores, not labels. {REWARDS_HINT}")
    return None


def as_labels(labels: Any, actions: Sequence[Name]) -> tuple[Labels, list[Name]]:
    """The matrix and the actions of a 0/1 matrix, or of a label or several for each row.

    Where `actions` are given, a label is one of them, or the position of one.
    """
    if not len(actions) and hasattr(labels, "columns") and labels.shape[1] > 1:
        actions = [name if _is_integer(name) else str(name) for name in labels.columns]
    if _is_matrix(labels, len(actions)):
        return _with_names(_checked(as_csr(labels, "labels")), actions)
    if isinstance(labels, str) or not hasattr(labels, "__len__"):
        raise TypeError(f"labels must be a matrix or a sequence, not {type(labels).__name__}")
    sets, codes = _distinct_sets(labels)
    if (indicators := indicator_rows(sets)) is not None:
        return _with_names(indicators[codes], actions)
    if not len(actions):
        every = [label for names in sets for label in names]
        if all(isinstance(label, Real) for label in every):
            uses = np.repeat(np.bincount(codes, minlength=len(sets)), list(map(len, sets)))
            check_classes(np.array(every, float), uses, "labels", "list them in actions=")
        (matrix,), names, _ = named_labels(sets, [codes])
        return matrix, names
    distinct = list(dict.fromkeys(label for names in sets for label in names))
    found = dict(zip(distinct, find_actions(distinct, actions), strict=True))

    def position(label: Any) -> int:
        if (at := found[label]) is not None:
            return at
        if not isinstance(label, str) and label in range(len(actions)):
            return int(label)
        raise ValueError(f"labels: {quoted(label)} is not among the {len(actions)} actions")

    positions = [[position(label) for label in names] for names in sets]
    return _matrix(positions, len(actions))[codes], list(actions)


def _is_integer(label: Any) -> bool:
    is_number = isinstance(label, Real) and not isinstance(label, bool)
    return bool(is_number and abs(label) < 2**53 and label == int(label))


def _is_matrix(labels: Any, actions: int) -> bool:
    """Whether `labels` is an array or a frame of rows × actions. One column lists labels."""
    shape = getattr(labels, "shape", ())
    return sparse.issparse(labels) or (len(shape) > 1 and (shape[1:] != (1,) or actions == 1))


def _checked(matrix: Labels) -> Labels:
    if len(odd := np.flatnonzero(matrix.data != 1)):
        row = np.searchsorted(matrix.indptr, odd[0], side="right") - 1
        raise ValueError(
            f"labels, row {row}: holds {matrix.data[odd[0]]:g}; expected 0 or 1. {REWARDS_HINT}"
        )
    return matrix


def _with_names(matrix: Labels, actions: Sequence[Name]) -> tuple[Labels, list[Name]]:
    names = list(actions or range(matrix.shape[1]))
    if len(names) != matrix.shape[1]:
        raise ValueError(f"actions has {len(names)} names, but labels {matrix.shape[1]} columns")
    return matrix, names


def _distinct_sets(labels: Any) -> tuple[LabelSets, NDArray[np.intp]]:
    """The sets of labels that occur, and the code of each row."""
    if hasattr(labels, "shape"):
        if (flat := np.asarray(labels).ravel()).dtype.kind in "biuf":
            numbers, codes = np.unique(flat, return_inverse=True)
            return list(map(labels_in, numbers.tolist())), codes
        labels = flat.tolist()
    cells: dict[Any, int] = {}
    keys = (row if isinstance(row, str) else tuple(labels_in(row)) for row in labels)
    codes = np.array([cells.setdefault(key, len(cells)) for key in keys], np.intp)
    return list(map(labels_in, parsed_cells(list(cells)) or cells)), codes


def _matrix(sets: Sequence[Sequence[int]], width: int) -> Labels:
    """The matrix with a 1 at each of the positions in each set."""
    rows = [sorted(set(positions)) for positions in sets]
    indices = np.array([position for row in rows for position in row], np.int32)
    starts = np.cumsum([0, *map(len, rows)]).astype(np.int32)
    entries = (np.ones(len(indices), np.float32), indices, starts)
    return sparse.csr_array(entries, shape=(len(rows), width))


def _natural(name: str) -> list[Any]:
    """A key that sorts 2 before 10."""
    parts = re.split(r"([0-9]+)", name)
    return [(len(part), part) if at % 2 else part for at, part in enumerate(parts)]
