"""Vowpal Wabbit's text for contextual bandits, in both of its layouts.

With `--cb`, a line is a round: `action:cost:probability | features`. With `--cb_adf`, a round is a
block of lines: perhaps a `shared` one, and then one for each action, of which the one that was
played has the label. The core parses the lines, and this module groups them into rounds.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from cbhf import _core
from cbhf._support.messages import counted, some
from cbhf.data.formats.part import parse
from cbhf.data.source import Source
from cbhf.encoding.action_names import declared_actions
from cbhf.encoding.contexts import Contexts
from cbhf.encoding.matrix import as_csr
from cbhf.logs.action_sets import NameLists
from cbhf.logs.candidates import Offer, Offers, identified
from cbhf.logs.contexts import Csr, Features, LoggedContexts, Rounds, Values
from cbhf.logs.log import Log

_FIRST_LINE = re.compile(
    r"""(\s*\#.*\n)*+ \s*                       # comments, and then either
    ( \d+:[^\s,;|]*:[^,;|\n]* (\||\n|$)         # a label,
    | (\d[\d:.e \t-]* | shared[ ])? \|\w*[ ] )  # or a bar with a namespace
    """,
    re.VERBOSE,
)
_ROWS_AT_A_TIME = 10_000


class Lines(NamedTuple):
    """The fields of the core's `vw::Lines`, which documents them."""

    starts: NDArray[np.int64]
    indices: NDArray[np.uint32]
    values: NDArray[np.float32]
    names: list[str]
    structured: bool
    numbers: NDArray[np.uint64]
    blocks: NDArray[np.uint32]
    shared: NDArray[np.bool]
    actions: NDArray[np.uint32]
    costs: NDArray[np.float64]
    probabilities: NDArray[np.float64]
    listed_lines: NDArray[np.uint32]
    listed_actions: NDArray[np.uint32]

    def features(self) -> Csr:
        """A row for each line, with its features in their order, and perhaps repeated."""
        entries = self.values, self.indices.view(np.int32), self.starts
        return sparse.csr_array(entries, (len(self.numbers), len(self.names)))


class Grouped(NamedTuple):
    """The rounds of a file.

    Attributes:
        labelled: The line that has each round's label.
        played: Each round's action, from 1.
        allowed: The actions that each round chose among, or None for all.
        rows: Each round's features.
        names: The name of each column of `rows`.
        structured: Whether the features are more than words.
        notes: What was assumed or left out.
    """

    labelled: Rounds
    played: NDArray[np.integer]
    allowed: NameLists | None
    rows: Csr
    names: list[str]
    structured: bool
    notes: list[str]


def is_vw(source: Source) -> bool:
    if source.suffix == ".vw":
        return True
    with source.text() as text:
        return bool(_FIRST_LINE.match(text.read(1 << 14)))


def read_vw(source: Source, actions: Any = None, **options: Any) -> Log:
    """Action 1 is the first of `actions`, and the reward is minus the cost."""
    lines = Lines(**parse(source, _core.read_vw))
    labelled = np.flatnonzero(~np.isnan(lines.costs))
    if not len(labelled):
        raise ValueError(f"{source}: no line starts with action:cost:probability")
    labels_a_block = np.bincount(lines.blocks[labelled], minlength=int(lines.blocks[-1]) + 1)
    has_unlabelled_neighbours = (np.bincount(lines.blocks)[lines.blocks[labelled]] > 1).any()
    has_blocks = lines.shared.any() or (labels_a_block.max() == 1 and has_unlabelled_neighbours)
    rounds = (_by_block if has_blocks else _by_line)(lines, labelled, source)

    listed = rounds.allowed.names().to_numpy() if rounds.allowed else ()
    highest = int(max(rounds.played.max(), np.max(listed, initial=0)))
    names = declared_actions(highest if actions is None else actions)
    contexts, form = _contexts(rounds.rows, rounds.names, rounds.structured)
    line_numbers = lines.numbers[labelled]
    log = Log(
        contexts,
        pl.Series(rounds.played, dtype=pl.Int64),
        0.0 - lines.costs[labelled],
        lines.probabilities[labelled],
        actions=[str(number) for number in range(1, len(names) + 1)],
        allowed=rounds.allowed,
        place=lambda at: f"{source}, line {line_numbers[at]}",
        notes=[f"The contexts are read as {form}.", *rounds.notes],
        **options,
    )
    log.name_actions(names, first=1)
    if has_blocks:
        log.offers = _offers(lines, labelled)
    return log


def _by_line(lines: Lines, labelled: Rounds, source: Source) -> Grouped:
    """Each labelled line is a round. If it lists several actions, only those were allowed."""
    played = lines.actions[labelled]
    if len(
        faulty := np.append(labelled[played == 0], lines.listed_lines[lines.listed_actions == 0])
    ):
        number = lines.numbers[faulty.min()]
        raise ValueError(f"{source}, line {number}: actions are numbers, and count from 1")
    allowed = None
    if len(lines.listed_lines):
        ends = np.searchsorted(lines.listed_lines, np.arange(len(lines.numbers) + 1)).tolist()
        listed = lines.listed_actions.tolist()
        lists = [listed[ends[line] : ends[line + 1]] for line in labelled.tolist()]
        allowed = NameLists.each(pl.Series(lists, dtype=pl.List(pl.Int64)))
    rows, notes = lines.features(), []
    if unlabelled := len(lines.numbers) - len(labelled):
        rows, notes = rows[labelled], [f"Left out {counted(unlabelled, 'line')} with no label."]
    return Grouped(labelled, played, allowed, rows, lines.names, lines.structured, notes)


def _by_block(lines: Lines, labelled: Rounds, source: Source) -> Grouped:
    """Each labelled block is a round. As in VW, an action is its line's position in the block."""
    blocks, every = lines.blocks.astype(np.intp), np.arange(len(lines.blocks))
    first_line = np.searchsorted(blocks, blocks)
    faults = {
        "a shared line must start a block": every[lines.shared & (every > first_line)],
        "only one line of a block can have a label": labelled[1:][np.diff(blocks[labelled]) == 0],
    }
    for fault, at in faults.items():
        if len(at):
            raise ValueError(f"{source}, line {lines.numbers[at[0]]}: {fault}")
    positions = every - first_line + ~lines.shared[first_line]  # A shared line has position 0.
    sizes = np.bincount(blocks, ~lines.shared).astype(np.intp)[blocks[labelled]]

    round_of_block = np.full(blocks[-1] + 1, -1)
    round_of_block[blocks[labelled]] = np.arange(len(labelled))
    rows, names = _block_features(lines, round_of_block[blocks], positions, sizes)
    notes = [
        "Each block of lines is a round. A bandit with fixed actions knows them by their order in "
        "it, and one that takes candidates (cbhf fit --candidates) by their features."
    ]
    if unlabelled := int((round_of_block < 0).sum()):
        notes.append(f"Left out {counted(unlabelled, 'block')} with no label.")
    allowed = NameLists.counting(sizes, 1)
    structured = lines.structured or any("^" in name for name in names)
    return Grouped(labelled, positions[labelled], allowed, rows, names, structured, notes)


def _block_features(
    lines: Lines, rounds: Rounds, positions: Rounds, sizes: Rounds
) -> tuple[Csr, list[str]]:
    """Each round's features, and their names, given each line's round and position.

    The feature `name` of action 2 becomes `2^name`. If that action has it in every round, with one
    value, it says nothing about the round and is left out.
    """
    line_of_entry = np.repeat(np.arange(len(rounds)), np.diff(lines.starts))
    entries = pl.DataFrame(
        {
            "round": rounds[line_of_entry],
            "position": positions[line_of_entry],
            "name": lines.indices,
            "value": lines.values,
        }
    ).filter(pl.col("round") >= 0)
    rounds_with_position = pl.Series(np.cumsum(np.bincount(sizes)[::-1])[::-1])
    feature, position = ("position", "name"), pl.col("position")
    rounds_with_feature = pl.col("round").n_unique().over(feature)
    is_always_there = rounds_with_feature == pl.lit(rounds_with_position).gather(position)
    is_constant = is_always_there & (pl.col("value").n_unique().over(feature) == 1)
    entries = entries.filter((position == 0) | ~is_constant)

    pairs = entries["position"].to_numpy() * max(len(lines.names), 1) + entries["name"].to_numpy()
    distinct, columns = np.unique(pairs, return_inverse=True)
    names = [
        f"{action}^{lines.names[name]}" if action else lines.names[name]
        for action, name in (divmod(pair, len(lines.names)) for pair in distinct.tolist())
    ]
    starts = np.searchsorted(entries["round"].to_numpy(), np.arange(len(sizes) + 1))
    values = entries["value"].to_numpy(writable=True)
    return sparse.csr_array((values, columns, starts), (len(sizes), len(names))), names


def _offers(lines: Lines, labelled: Rounds) -> Offers:
    """The blocks as rounds of candidates: the shared line is the context, and each other is one."""
    blocks, features = lines.blocks[labelled], lines.features()
    firsts, ends = (np.searchsorted(lines.blocks, blocks, side) for side in ("left", "right"))
    has_shared = lines.shared[firsts]
    shared = features[firsts]
    shared.data *= np.repeat(has_shared, np.diff(shared.indptr))
    shared.eliminate_zeros()

    @cache
    def candidates() -> LoggedContexts:
        return _contexts(*_with_used_columns(features[~lines.shared], lines))[0]

    @lru_cache(1)  # Each policy and the reward model read a batch in turn.
    def offers_in(numbers: tuple[int, ...]) -> list[Offer]:
        rounds = np.array(numbers, np.intp)
        sizes = (ends - firsts - has_shared)[rounds]
        bounds = np.append(0, np.cumsum(sizes))
        rows = np.arange(bounds[-1]) + np.repeat(starts[rounds] - bounds[:-1], sizes)
        each = _one_by_one(candidates().take(rows))
        return [identified(each[start:end]) for start, end in pairwise(bounds.tolist())]

    def offers(rounds: Rounds) -> list[Offer]:
        return list(offers_in(tuple(rounds.tolist())))

    def one_of_each(rounds: Rounds, columns: NDArray[np.integer]) -> list[Offer]:
        each = _one_by_one(candidates().take(starts[rounds] + columns))
        return [identified([one]) for one in each]

    # Where each round's candidates start, among the lines that are not shared.
    starts = firsts + has_shared - np.cumsum(lines.shared)[firsts]
    return Offers(_contexts(*_with_used_columns(shared, lines))[0], offers, one_of_each)


def _with_used_columns(rows: Csr, lines: Lines) -> tuple[Csr, list[str], bool]:
    """The arguments of `_contexts` for some of the lines, which may have a form of their own."""
    used, columns = np.unique(rows.indices, return_inverse=True)
    names = [lines.names[at] for at in used.tolist()]
    structured = (rows.data != 1).any() or any(":" in name or "^" in name for name in names)
    narrow = sparse.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], len(names)))
    return narrow, names, bool(structured)


def _one_by_one(contexts: LoggedContexts) -> list[Any]:
    """Each row as a text or a dict. A vector becomes a dict from index to value."""
    if not isinstance(contexts, Features):
        return list(contexts.raw())
    rows = contexts.rows
    entries = list(zip(rows.indices.tolist(), rows.data.tolist(), strict=True))
    return [dict(entries[start:end]) for start, end in pairwise(rows.indptr.tolist())]


def _contexts(rows: Csr, names: list[str], structured: bool) -> tuple[LoggedContexts, str]:
    """The contexts, and their form in words. As in VW, a name of digits is an index."""
    if not names:
        return LoggedContexts(rows.shape[0]), "empty"
    numbered = all(re.fullmatch("[0-9]{1,10}", n) and int(n) < _core.MAX_FEATURES for n in names)
    if not (numbered or structured):
        words = np.array(names, object)[rows.indices].tolist()
        return Values([" ".join(words[a:b]) for a, b in pairwise(rows.indptr.tolist())]), "text"
    if numbered:
        indices = np.array(list(map(int, names)), np.int32)
        entries = rows.data, indices[rows.indices], rows.indptr
        rows = sparse.csr_array(entries, (rows.shape[0], int(indices.max()) + 1))
    rows.sum_duplicates()
    rows = as_csr(rows, "the log's features")
    if numbered:
        return Features(rows, open_ended=True), "vectors, with the indices as written"
    keys, _, texts = zip(*(name.partition(":") for name in names), strict=True)
    described = f"dicts with the keys {some(list(dict.fromkeys(keys)), 3)}"
    return NamedFeatures(rows, keys, texts), described


@dataclass(frozen=True, eq=False)
class NamedFeatures(LoggedContexts):
    """Rows that stand for dicts, which would take much more memory.

    Attributes:
        rows: A row for each round, with a column for each name in the file.
        keys: Each column's key in the dicts.
        texts: For a column such as city:rome, the text that is its value; else "".
    """

    rows: Csr
    keys: Sequence[str]
    texts: Sequence[str]

    def __len__(self) -> int:
        return self.rows.shape[0]

    def take(self, rounds: Rounds) -> Self:
        return replace(self, rows=self.rows[rounds])

    def raw(self) -> list[dict[str, Any]]:
        columns, numbers = self.rows.indices.tolist(), self.rows.data.tolist()
        keys = [self.keys[column] for column in columns]
        cells = [self.texts[at] or number for at, number in zip(columns, numbers, strict=True)]
        return [_as_dict(keys[a:b], cells[a:b]) for a, b in pairwise(self.rows.indptr.tolist())]

    def features(self) -> Csr:
        return self.rows

    def encode(self, encoder: Contexts, notes: list[str]) -> Csr:
        starts = range(0, len(self), _ROWS_AT_A_TIME)
        parts = (replace(self, rows=self.rows[at : at + _ROWS_AT_A_TIME]) for at in starts)
        return sparse.vstack([encoder.encode(part.raw()) for part in parts], format="csr")


def _as_dict(keys: list[str], cells: list[Any]) -> dict[str, Any]:
    """A key that comes several times, as in `genre:rock genre:pop`, gets the list of its values."""
    if len(context := dict(zip(keys, cells, strict=True))) == len(keys):
        return context
    lists: dict[str, list[Any]] = {}
    for key, cell in zip(keys, cells, strict=True):
        lists.setdefault(key, []).append(cell)
    return {key: values if len(values) > 1 else values[0] for key, values in lists.items()}
