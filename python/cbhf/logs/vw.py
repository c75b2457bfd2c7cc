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
from cbhf.contexts import Contexts
from cbhf.data.matrix import MAX_FEATURES, as_csr
from cbhf.data.part import parse
from cbhf.data.source import Source
from cbhf.data.wording import counted
from cbhf.logs.actions import declared
from cbhf.logs.contexts import Csr, Features, Logged, Rounds
from cbhf.logs.log import Log

_START = re.compile(
    r"(\s*#.*\n)*+\s*(\d+:[^\s,;|]*:[^,;|\n]*(\||\n|$)|(\d[\d:.e \t-]*|shared )?\|\w* )"
)


@dataclass(frozen=True, eq=False)
class Named(Logged):
    """Rows with a column for each name. A line stands for the dict of its names and values."""

    rows: Csr
    names: Sequence[str]

    def __len__(self) -> int:
        return self.rows.shape[0]

    def take(self, rounds: Rounds) -> Self:
        return replace(self, rows=self.rows[rounds])

    def raw(self) -> list[dict[str, Any]]:
        entries = zip(self.rows.indices.tolist(), self.rows.data.tolist(), strict=True)
        cells = [_cell(self.names[column], value) for column, value in entries]
        return [dict(cells[start:end]) for start, end in pairwise(self.rows.indptr.tolist())]

    def encode(self, encoder: Contexts, notes: list[str]) -> Csr:
        if encoder != Contexts():
            return encoder.encode(self.raw())
        # The open encoder is linear in each value, so each name needs encoding only once.
        units = encoder.encode([dict([_cell(name, 1.0)]) for name in self.names])
        return as_csr(self.rows @ units, "the log's features")


def _cell(name: str, value: float) -> tuple[str, Any]:
    key, _, text = name.partition(":")
    return key, text or value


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
    names = None if actions is None else declared(actions)
    numbers = [str(number) for number in range(1, (len(names) if names else highest) + 1)]
    allowed = None
    if len(listed):
        lists = np.split(listed.astype(str), np.searchsorted(owners, np.arange(1, len(lines))))
        allowed = pl.Series([one.tolist() for one in lists], dtype=pl.List(pl.String))
    skipped = rounds["unlabelled"]
    log = Log(
        _contexts(rounds),
        pl.Series(played),
        0.0 - rounds["costs"],
        rounds["probabilities"],
        actions=numbers,
        allowed=allowed,
        place=lambda at: f"{source}, line {lines[at]}",
        notes=[f"Left out {counted(skipped, 'line')} with no label."] * bool(skipped),
        **options,
    )
    if names and not isinstance(actions, int):
        log.actions = names
    else:
        log.numbered_from = 1
    return log


def _contexts(rounds: dict[str, Any]) -> Logged:
    """Features whose names are all numbers are the indices of a vector, as in Vowpal Wabbit."""
    names, columns, size = rounds["names"], rounds["indices"].view(np.int32), len(rounds["lines"])
    if not names:
        return Logged(size)
    numbered = all(re.fullmatch("[0-9]{1,10}", n) and int(n) < MAX_FEATURES for n in names)
    if numbered:
        columns = np.array(list(map(int, names)), np.int32)[columns]
    width = max(map(int, names)) + 1 if numbered else len(names)
    rows = sparse.csr_array((rounds["values"], columns, rounds["starts"]), (size, width))
    rows.sum_duplicates()
    rows = as_csr(rows, "the log's features")
    return Features(rows, open_ended=True) if numbered else Named(rows, names)
