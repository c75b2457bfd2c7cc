"""The rows of one sparse file, and how training and test rows come to share one space."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TextIO, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf.data.dataset import Dataset
from cbhf.data.source import Source, UnpackingError

Csr: TypeAlias = "sparse.csr_array[np.float32]"
T = TypeVar("T")


@dataclass
class SparseFile:
    """One file's rows. Where a list of names is empty, those columns go by their numbers.

    In a LIBSVM file, `queries` numbers each row's query from 1, and is 0 where it has no `qid:`.
    """

    features: Csr
    labels: Csr
    actions: list[str]
    feature_names: list[str] = field(default_factory=list)
    queries: NDArray[np.uint32] = field(default_factory=lambda: np.zeros(0, np.uint32))


def parse(source: Source, reader: Callable[[TextIO], T]) -> T:
    """Run a reader of the core on a file, and add the file's name to what it finds wrong."""
    # The core takes any line ending. Translating them here would add a fifth to the time.
    with source.text(newline="\n") as text:
        try:
            return reader(text)
        except UnpackingError:
            raise
        except ValueError as error:
            joint = "," if str(error).startswith("line ") else ":"
            raise ValueError(f"{source}{joint} {error}") from None


def part_of(parsed: tuple[Any, Any, list[str]]) -> SparseFile:
    """Wrap what a reader of the core returned, without copying its indices or values."""
    features, labels = (
        sparse.csr_array(
            (values, indices.view(np.int32), starts.astype(np.int32)), (len(starts) - 1, width)
        )
        for starts, indices, values, width in parsed[:2]
    )
    return SparseFile(features, labels, parsed[2])


def joined(
    parts: Sequence[SparseFile], name: str, notes: Sequence[str], actions: Sequence[str] = ()
) -> Dataset:
    """The data set of a training file and perhaps a test file, with the features of both.

    Its actions are `actions`, in that order, or else those of the training file.
    """
    features, _ = _aligned([(part.features, part.feature_names) for part in parts])
    named = [(part.labels, part.actions or _numbers(part.labels)) for part in parts]
    if actions:
        labels, actions = _aligned(named, actions)
        named = [(matrix, actions) for matrix in labels]
    if not named[0][1]:
        raise ValueError(f"{name}: has no labels, so there is no action to choose")
    test = Dataset(features[1], *named[1], name=name) if parts[1:] else None
    return Dataset(features[0], *named[0], test=test, name=name, notes=tuple(notes))


def _numbers(matrix: Csr) -> list[str]:
    return list(map(str, range(matrix.shape[1])))


def _aligned(
    matrices: list[tuple[Csr, list[str]]], first: Sequence[str] = ()
) -> tuple[list[Csr], list[str]]:
    """Give matrices the same columns, in place: by name if they have names, else by number."""
    if not first and not any(names for _, names in matrices):
        width = max(matrix.shape[1] for matrix, _ in matrices)
        return [widened(matrix, width) for matrix, _ in matrices], []
    named = [names or _numbers(matrix) for matrix, names in matrices]
    if all(names == (first or named[0]) for names in named):
        return [matrix for matrix, _ in matrices], named[0]
    every = list(dict.fromkeys(chain(first, *named)))
    column = {name: place for place, name in enumerate(every)}
    aligned = []
    for (matrix, _), names in zip(matrices, named, strict=True):
        if names != every[: len(names)]:
            matrix.indices = np.array([column[name] for name in names], np.int32)[matrix.indices]
        aligned.append(widened(matrix, len(every)))
        aligned[-1].sort_indices()
    return aligned, every


def widened(matrix: Csr, width: int) -> Csr:
    """The same arrays as a matrix of another width."""
    return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], width))
