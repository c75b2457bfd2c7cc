"""LIBSVM text for learning to rank, in which a query is a round and its rows are the candidates."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbhf._support.messages import quoted
from cbhf.data.formats.numbered import parse_libsvm, query_file
from cbhf.data.formats.part import SparseFile, widened
from cbhf.data.source import Source
from cbhf.environments.candidates import CandidateData


def read_queries(sources: Sequence[Source], zero_based: bool | None) -> CandidateData:
    """The queries of a training file and perhaps a test file. A row's label is its reward."""
    parts, notes = parse_libsvm(sources, zero_based)
    width = max(part.features.shape[1] for part in parts)

    def rounds(source: Source, part: SparseFile, **more: Any) -> CandidateData:
        if (odd := np.diff(part.labels.indptr) != 1).any():
            raise ValueError(f"{_place(source, odd)}: expected one label, the row's relevance")
        rewards = np.array(part.actions, np.float64)[part.labels.indices]
        features, queries = widened(part.features, width), _queries(source, part.queries)
        if (np.diff(queries) < 0).any():
            order = np.argsort(queries, kind="stable")
            features, rewards = features[order], rewards[order]
        return CandidateData(features, np.bincount(queries), rewards, name=sources[0].stem, **more)

    test = rounds(sources[1], parts[1]) if parts[1:] else None
    notes.append("each query is a round, and each row's label is its reward")
    return rounds(sources[0], parts[0], test=test, notes=notes)


def _queries(source: Source, numbers: NDArray[np.uint32]) -> NDArray[np.intp]:
    """The query of each row, from 0, by its `qid:` or else by the file of counts."""
    if numbers.all():
        return numbers.astype(np.intp) - 1
    if numbers.any():
        raise ValueError(f"{_place(source, numbers == 0)}: has no qid:, but other rows have")
    if (counts := query_file(source)) is None:
        raise ValueError(
            f"{source}: has no qid:, and there is no file {source.name}.query beside it with the "
            "number of rows in each query"
        )
    sizes = []
    with counts.text() as text:
        for number, line in enumerate(map(str.strip, text), 1):
            if line and not re.fullmatch(r"[1-9][0-9]{0,9}", line):
                raise ValueError(f"{counts}, line {number}: {quoted(line)} is no number of rows")
            sizes += [int(line)] if line else []
    if sum(sizes) != len(numbers):
        raise ValueError(
            f"{counts}: counts {sum(sizes):,} rows, but {source.name} has {len(numbers):,}"
        )
    return np.repeat(np.arange(len(sizes)), sizes)


def _place(source: Source, marked: NDArray[np.bool_]) -> str:
    """The line of the first row that is marked."""
    with source.text() as text:
        lines = (at for at, line in enumerate(text, 1) if line.strip(" \t\n")[:1] not in "#")
        return f"{source}, line {next(islice(lines, int(marked.argmax()), None))}"
