"""XC and LIBSVM text, whose features and labels are numbers."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cbhf import _core
from cbhf._support.messages import some
from cbhf.data.dataset import Dataset
from cbhf.data.formats.part import SparseFile, joined, parse, part_of, widened
from cbhf.data.source import Source

NAMES_VERSION = 1


def read_xc(sources: Sequence[Source]) -> Dataset:
    parts = [part_of(parse(source, _core.read_xc)) for source in sources]
    notes = ["XC text"]
    for source, part in zip(sources, parts, strict=True):
        if names := _action_names(source, notes):
            if len(names) != part.labels.shape[1]:
                raise _misfit(source)
            part.actions = names
    if parts[0].actions and not parts[-1].actions:
        parts[-1].actions = parts[0].actions[: parts[-1].labels.shape[1]]
        if len(parts[-1].actions) != parts[-1].labels.shape[1]:
            raise _misfit(sources[0])
    return joined(parts, sources[0].stem, notes)


def parse_libsvm(
    sources: Sequence[Source], zero_based: bool | None
) -> tuple[list[SparseFile], list[str]]:
    """The rows of each file, and a note on them.

    Indices count from 1, unless `zero_based` says otherwise or some file holds index 0.
    """
    parts: list[SparseFile] = []
    for source in sources:
        parsed, has_zero, queries = parse(source, _core.read_libsvm)
        if has_zero and zero_based is False:
            raise ValueError(f"{source}: holds index 0, so its features do not count from 1")
        parts.append(replace(part_of(parsed), queries=queries))
        zero_based = True if has_zero else zero_based
    if not zero_based:
        for part in parts:
            part.features.indices -= 1
            part.features = widened(part.features, max(part.features.shape[1] - 1, 0))
    return parts, [f"LIBSVM text, with features counted from {0 if zero_based else 1}"]


def query_file(source: Source) -> Source | None:
    """The file beside this one that counts the rows of each query, as LightGBM's does."""
    names = [f"{source.name}.query", f"{source.name}.group"]
    if source.member is None:
        return next((Source(x) for x in map(source.path.with_name, names) if x.is_file()), None)
    return next((other for other in source.siblings() if other.name in names), None)


def read_libsvm(sources: Sequence[Source], zero_based: bool | None) -> Dataset:
    """Each row is a round, and its labels are the right actions."""
    parts, notes = parse_libsvm(sources, zero_based)
    if parts[0].queries.any() or query_file(sources[0]):
        notes.append(
            "its rows belong to queries, but each is read alone, with its label as the right "
            "action. To choose among the rows of each query, pass --round-column qid"
        )
    names = _action_names(sources[0], notes)
    numbers: set[str] = set()
    for source, part in zip(sources, parts, strict=True):
        if not (own := _action_names(source, []) or names):
            numbers.update(part.actions)
        elif all(0 <= int(label) < len(own) for label in part.actions):
            part.actions = [own[int(label)] for label in part.actions]
        else:
            raise _misfit(source)
    test_only = [] if names else sorted(numbers - set(parts[0].actions), key=int)
    if test_only:
        notes.append(f"only the held-out rows have the labels {some(test_only)}")
    data = joined(parts, sources[0].stem, notes, actions=names or sorted(numbers, key=int))
    return replace(data, test_only=test_only) if test_only else data


def names_file(path: Path) -> Path:
    """Where the names of a file's actions are kept, since neither format has room for them."""
    return path.with_name(f"{Source(path).name}.actions.json")


def _action_names(source: Source, notes: list[str]) -> list[str]:
    path = names_file(source.path)
    if source.member is not None or not path.is_file():
        return []
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        stored = None
    match stored:
        case {"version": version, "actions": [*names]} if version == NAMES_VERSION:
            if all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
                notes.append(f"action names from {path.name}")
                return names
    raise ValueError(
        f'{path}: expected {{"version": {NAMES_VERSION}, "actions": [distinct names]}}'
    )


def _misfit(source: Source) -> ValueError:
    return ValueError(
        f"{source}: its labels do not fit the names in {names_file(source.path).name}"
    )


def divided(data: Dataset, test: Source, train: Source | None, split: int) -> Dataset:
    """`data` divided as a column of the XC repository's split files says.

    Without `train`, the training rows are all those that `test` leaves.
    """
    held = _listed_rows(test, split, len(data))
    if train is None:
        kept = np.setdiff1d(np.arange(len(data)), held)
    else:
        kept = _listed_rows(train, split, len(data))
        if (both := np.intersect1d(kept, held)).size:
            raise ValueError(f"{test}: row {both[0] + 1} is also in {train.name}")
    if not kept.size:
        raise ValueError(f"{test}: lists every row, which leaves none to train on")
    notes = (*data.notes, f"test rows from column {split} of {test.name}")
    return replace(data.take(kept), test=data.take(held), notes=notes)


def _listed_rows(source: Source, split: int, height: int) -> NDArray[np.intp]:
    rows: dict[int, None] = {}
    with source.text() as text:
        for number, line in enumerate(text, 1):
            if not (cells := line.split()):
                continue
            place = f"{source}, line {number}"
            if not 0 <= split < len(cells):
                raise ValueError(f"{place}: split must be from 0 to {len(cells) - 1}, not {split}")
            cell = cells[split]
            if not re.fullmatch(r"[0-9]{1,18}", cell) or not 1 <= int(cell) <= height:
                raise ValueError(f"{place}: {cell[:40]!r} is not a row number from 1 to {height}")
            if int(cell) - 1 in rows:
                raise ValueError(f"{place}: row {cell} is listed twice")
            rows[int(cell) - 1] = None
    return np.fromiter(rows, np.intp)
