"""Vowpal Wabbit's text: `action:cost:probability | features`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from cbhf import _core
from cbhf._support.messages import counted, some
from cbhf.data.formats.part import parse
from cbhf.data.source import Source
from cbhf.encoding.contexts import Contexts
from cbhf.encoding.matrix import as_csr
from cbhf.logs.actions import declared
from cbhf.logs.contexts import Csr, Features, Logged, Rounds, Values
from cbhf.logs.log import Log

_START = re.compile(
    r"(\s*#.*\n)*+\s*(\d+:[^\s,;|]*:[^,;|\n]*(\||\n|$)|(\d[\d:.e \t-]*|shared )?\|\w* )"
)
_PIECE = 10_000


@dataclass(frozen=True, eq=False)
class Named(Logged):
    """Rows with a column for each name. A line stands for the dict of its names and values."""

    rows: Csr
    keys: Sequence[str]
    texts: Sequence[str]
    """For a column such as city:rome, its text; else empty."""

    def __len__(self) -> int:
        return self.rows.shape[0]

    def take(self, rounds: Rounds) -> Self:
        return replace(self, rows=self.rows[rounds])

    def raw(self) -> list[dict[str, Any]]:
        columns, numbers = self.rows.indices.tolist(), self.rows.data.tolist()
        keys = [self.keys[column] for column in columns]
        cells = [
            self.texts[column] or number for column, number in zip(columns, numbers, strict=True)
        ]
        spans = pairwise(self.rows.indptr.tolist())
        return [dict(zip(keys[start:end], cells[start:end], strict=True)) for start, end in spans]

    def features(self) -> Csr:
        return self.rows

    def encode(self, encoder: Contexts, notes: list[str]) -> Csr:
        parts = (
            replace(self, rows=self.rows[at : at + _PIECE]) for at in range(0, len(self), _PIECE)
        )
        return sparse.vstack([encoder.encode(part.raw()) for part in parts], format="csr")


def is_vw(source: Source) -> bool:
    if source.suffix == ".vw":
        return True
    with source.text() as text:
        return bool(_START.match(text.read(1 << 14)))


def read_vw(source: Source, actions: Any = None, **options: Any) -> Log:
    """Action 1 is the first of `actions`, and the reward is minus the cost."""
    rounds = parse(source, _core.read_vw)
    lines, played = rounds["lines"], rounds["actions"].astype(np.int64)
    if not len(lines):
        raise ValueError(f"{source}: no line starts with action:cost:probability")
    owners, listed = rounds["allowed"]
    highest = int(max(played.max(), listed.max(initial=0)))
    names = declared(highest if actions is None else actions)
    numbers = [str(number) for number in range(1, len(names) + 1)]
    allowed = None
    if len(listed):
        ends, flat = np.searchsorted(owners, np.arange(len(lines) + 1)).tolist(), listed.tolist()
        allowed = pl.Series([flat[a:b] for a, b in pairwise(ends)], dtype=pl.List(pl.Int64))
    skipped = rounds["unlabelled"]
    contexts, form = _contexts(rounds)
    notes = [f"The contexts are read as {form}."]
    log = Log(
        contexts,
        pl.Series(played),
        0.0 - rounds["costs"],
        rounds["probabilities"],
        actions=numbers,
        allowed=allowed,
        place=lambda at: f"{source}, line {lines[at]}",
        notes=notes + [f"Left out {counted(skipped, 'line')} with no label."] * bool(skipped),
        **options,
    )
    log.number_actions(names, first=1)
    return log


def _contexts(rounds: dict[str, Any]) -> tuple[Logged, str]:
    """The contexts, and their form in words. As in Vowpal Wabbit, a name of digits is an index."""
    names, columns, size = rounds["names"], rounds["indices"].view(np.int32), len(rounds["lines"])
    if not names:
        return Logged(size), "empty"
    numbered = all(re.fullmatch("[0-9]{1,10}", n) and int(n) < _core.MAX_FEATURES for n in names)
    if not (numbered or rounds["structured"]):
        words = np.array(names, object)[columns].tolist()
        lines = [" ".join(words[start:end]) for start, end in pairwise(rounds["starts"].tolist())]
        return Values(lines), "text"
    if numbered:
        columns = np.array(list(map(int, names)), np.int32)[columns]
    width = max(map(int, names)) + 1 if numbered else len(names)
    rows = sparse.csr_array(
        (rounds["values"], columns, rounds["starts"].astype(np.int32)), (size, width)
    )
    rows.sum_duplicates()
    rows = as_csr(rows, "the log's features")
    if numbered:
        return Features(rows, open_ended=True), "vectors, with the indices as written"
    keys, _, texts = zip(*(name.partition(":") for name in names), strict=True)
    return Named(rows, keys, texts), f"dicts with the keys {some(list(dict.fromkeys(keys)), 3)}"
