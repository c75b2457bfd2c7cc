"""A data set written as XC, LIBSVM or Parquet, so that it reads back the same."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cbhf import _core
from cbhf._support.atomic import replacing
from cbhf.data.dataset import Dataset
from cbhf.data.formats.detection import SUFFIXES
from cbhf.data.formats.numbered import NAMES_VERSION, names_file
from cbhf.data.source import PACKINGS, Source
from cbhf.encoding.matrix import lend

OutputFormat = Literal["xc", "libsvm", "parquet"]

_TARGETS = {".txt": "xc", ".parquet": "parquet"} | {
    suffix: form.lower() for suffix, form in SUFFIXES.items() if form != "ARFF"
}
_VALUES_AT_ONCE = 1 << 20


def write(
    data: Dataset,
    path: str | os.PathLike[str],
    test: str | os.PathLike[str] | None = None,
    *,
    to: OutputFormat | None = None,
) -> list[Path]:
    """Write `data`, and give the paths of the files. If one fails, none changes.

    The suffix gives the format, unless `to` does, and .gz, .bz2 or .xz after it packs the file.
    Test rows go to `test`: by default the same name with `-test`, unless that file exists.
    """
    if data.rewards is not None:
        raise ValueError(f"{data.name}: has rewards, and these formats hold only labels")
    path = Path(path).expanduser()
    form = to or _TARGETS.get(Source(path).suffix, "")
    if form not in _TARGETS.values():
        raise ValueError(f"{path}: end its name in {', '.join(_TARGETS)}, or pass --to")
    parts = {path: data}
    if data.test is not None:
        parts[_test_path(path, test)] = data.test
    elif test is not None:
        raise ValueError(f"{test}: cannot be written, since {data.name} has no test rows")

    numbers = _own_numbers(data, form)
    is_named = numbers is None and form != "parquet"
    if numbers is None:
        numbers = np.arange(len(data.actions))
    with ExitStack() as drafts:
        for target, part in parts.items():
            draft = drafts.enter_context(replacing(target))
            packing = PACKINGS.get(target.suffix.lower())
            with (packing[1] if packing else open)(draft, "wb") as file:
                if form == "parquet":
                    from cbhf.data.formats.parquet import write_parquet

                    write_parquet(part, file)
                else:
                    file.writelines((_xc if form == "xc" else _libsvm)(part, numbers))
            if is_named:
                names = {"version": NAMES_VERSION, "actions": list(map(str, data.actions))}
                drafts.enter_context(replacing(names_file(target))).write_text(json.dumps(names))
    if is_named:
        return [*parts, *map(names_file, parts)]
    for target in parts:
        # It would lend the names of the file that was replaced to this one.
        names_file(target).unlink(missing_ok=True)
    return list(parts)


def _test_path(path: Path, given: str | os.PathLike[str] | None) -> Path:
    if given is not None:
        if (chosen := Path(given).expanduser()).resolve() == path.resolve():
            raise ValueError(f"{given}: cannot hold both the training and the test rows")
        return chosen
    stem = Source(path).stem
    twin = path.with_name(re.sub(r"[-_.]train$", "", stem) + "-test" + path.name[len(stem) :])
    if twin.exists():
        raise FileExistsError(f"{twin} exists. Name the file for the test rows with --test-out")
    return twin


def _own_numbers(data: Dataset, form: str) -> NDArray[np.int64] | None:
    """The actions' names as numbers, if the text alone would give back just these actions."""
    actions = list(map(str, data.actions))
    if not all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", action) for action in actions):
        return None
    numbers = np.array([int(action) for action in actions], np.int64)
    if form == "xc":
        return numbers if np.array_equal(numbers, np.arange(len(actions))) else None
    is_each_used = np.bincount(data.labels.indices, minlength=len(actions)).all()
    return numbers if is_each_used and (np.diff(numbers) > 0).all() else None


def _xc(data: Dataset, numbers: NDArray[np.int64]) -> Iterator[bytes]:
    yield f"{len(data)} {data.features.shape[1]} {len(numbers)}\n".encode()
    yield from _lines(data, numbers, one_based=False)


def _libsvm(data: Dataset, numbers: NDArray[np.int64]) -> Iterator[bytes]:
    """Zeros are written out where the format would lose a row, or the last columns."""
    width = data.features.shape[1]
    needs_width = width > data.features.indices.max(initial=-1) + 1
    for lines in _lines(data, numbers, one_based=True):
        if needs_width:
            lines, needs_width = lines.replace(b"\n", b" %d:0\n" % width, 1), False
        is_any_blank = lines.startswith(b"\n") or b"\n\n" in lines
        yield re.sub(rb"(?m)^\n", b" 1:0\n", lines) if is_any_blank else lines


def _lines(data: Dataset, numbers: NDArray[np.int64], *, one_based: bool) -> Iterator[bytes]:
    step = max(1, _VALUES_AT_ONCE * len(data) // (data.features.nnz + len(data) + 1))
    for start in range(0, len(data), step):
        rows = slice(start, start + step)
        features, labels = lend(data.features[rows]), lend(data.labels[rows])
        yield _core.write_rows(features, labels, numbers, one_based)
