"""Frames of pandas, polars or Arrow, and lists of dicts, as one flat polars frame."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from cbhf._core import MAX_DEPTH
from cbhf.encoding.cells import trimmed
from cbhf.encoding.column_names import distinct_names
from cbhf.encoding.table import Table, check_size


def as_frame(given: Any, name: str = "the frame") -> pl.DataFrame:
    """The same rows in polars. Nested fields become columns named `outer.inner`."""
    if isinstance(given, pl.LazyFrame):
        given = given.collect()
    elif hasattr(given, "iloc") and hasattr(given, "columns"):
        given = _side_by_side(
            list(zip(map(str, given.columns), _pandas_columns(given), strict=True))
        )
    elif isinstance(given, list | tuple):
        given = frame_of_records(given, name)
    elif isinstance(given, Mapping):
        given = _side_by_side([(str(key), series_of(list(cells))) for key, cells in given.items()])
    elif hasattr(given, "__arrow_c_stream__"):
        given = given if isinstance(given, pl.DataFrame) else pl.DataFrame(given)
    else:
        kind = type(given).__name__
        raise TypeError(f"a table must be a path, a frame or a list of dicts, not {kind}")
    names = given.columns
    is_flat = not {pl.Object, pl.Struct, pl.Array} & set(map(type, given.dtypes))
    if is_flat and names == distinct_names([name.strip() for name in names]):
        return cast(pl.DataFrame, given)
    return _side_by_side([pair for column in given for pair in _flat(column.name.strip(), column)])


def tidied(table: Table) -> Table:
    """Flat, with strings trimmed, every missing cell null, and no empty row."""
    frame = trimmed(as_frame(table.frame))
    return replace(table, frame=frame).without(empty_rows(frame))


def frame_of_records(records: Sequence[Any], name: str, depth: int = 0) -> pl.DataFrame:
    if depth > MAX_DEPTH:
        raise ValueError(f"{name} nests more than {MAX_DEPTH} deep")
    for number, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise TypeError(f"{name}, record {number}: is a {type(record).__name__}, not a dict")
    keys = dict.fromkeys(key for record in records for key in record)
    check_size(name, len(records), len(keys), 8 * sum(map(len, records)))
    columns = ((key, [record.get(key) for record in records]) for key in keys)
    return _side_by_side([(str(key), series_of(cells, depth)) for key, cells in columns])


def series_of(cells: list[Any], depth: int = 0) -> pl.Series:
    """Python values of one type as that type; of mixed types, each as a file would spell it."""
    cells = [_plain(cell) for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {dict}:
        inner = frame_of_records([cell or {} for cell in cells], "a column", depth + 1)
        return inner.to_struct() if inner.width else pl.Series([None] * len(cells))
    if kinds == {list} and not any(isinstance(x, list | dict) for row in cells for x in row or ()):
        items = series_of([item for row in cells for item in row or ()])
        rest = iter(items)
        lists = [row and [next(rest) for _ in row] for row in cells]
        return pl.Series(lists, dtype=pl.List(items.dtype))
    if kinds == {int, float}:
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    if kinds in ({str}, {float}, {bool}) or (
        kinds == {int} and max(abs(cell or 0) for cell in cells) < 2**63
    ):
        return pl.Series(cells)
    return pl.Series([_spelled(cell) for cell in cells], dtype=pl.String)


def _plain(cell: Any) -> Any:
    if cell is None or type(cell) in (str, int, bool):
        return cell
    if isinstance(cell, float):
        return None if math.isnan(cell) else float(cell)
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return cell.tolist() if isinstance(cell, np.ndarray) else list(cell)
    if isinstance(cell, np.integer | np.floating | np.bool_ | np.str_):
        return _plain(float(cell) if isinstance(cell, np.floating) else cell.item())
    return cell.total_seconds() if hasattr(cell, "total_seconds") else cell


def _spelled(cell: Any) -> str | None:
    if isinstance(cell, list | dict | bool):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return None if cell is None else str(cell)


def _pandas_columns(frame: Any) -> list[pl.Series]:
    """Those of one NumPy type are taken together, since pandas is slow to hand out a column."""
    places, columns = defaultdict(list), {}
    for at, dtype in enumerate(frame.dtypes.tolist()):
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            places[dtype].append(at)
        else:
            columns[at] = _from_pandas(frame.iloc[:, at])
    for alike in places.values():
        block = np.asfortranarray(frame.iloc[:, alike].to_numpy())
        columns |= zip(alike, pl.from_numpy(block, orient="row"), strict=True)
    return [columns[at] for at in sorted(columns)]


def _from_pandas(cells: Any) -> pl.Series:
    """polars' own conversion needs pyarrow, and refuses a column of mixed types."""
    if cells.dtype.kind == "M":
        return pl.Series(cells.dt.tz_localize(None).to_numpy("datetime64[us]"))
    if cells.dtype == "str" or cells.dtype == "string":
        return pl.Series(cells.to_numpy(object, na_value=None).tolist(), dtype=pl.String)
    series = series_of(cells.astype(object).where(cells.notna(), None).tolist())
    return series.cast(pl.String).cast(pl.Categorical) if cells.dtype == "category" else series


def _flat(name: str, column: pl.Series, depth: int = 0) -> Iterator[tuple[str, pl.Series]]:
    column = column.alias("")
    if column.dtype == pl.Object:
        column = series_of(column.to_list())
    if column.dtype != pl.Struct:
        yield name, column.arr.to_list() if column.dtype == pl.Array else column
    elif depth == MAX_DEPTH:
        raise ValueError(f"column {name[:40]!r} nests more than {MAX_DEPTH} deep")
    else:
        for field in column.struct.fields:
            yield from _flat(f"{name}.{field}", column.struct.field(field), depth + 1)


def _side_by_side(columns: Sequence[tuple[str, pl.Series]]) -> pl.DataFrame:
    if len({len(column) for _, column in columns}) > 1:
        raise ValueError("the table's columns differ in length")
    names = distinct_names([name for name, _ in columns])
    return pl.DataFrame([cells.alias(n) for (_, cells), n in zip(columns, names, strict=True)])


def empty_rows(frame: pl.DataFrame) -> pl.Series:
    return rows_passing((column.is_null() for column in frame), frame.height)


def rows_passing(tests: Iterable[pl.Series], rows: int) -> pl.Series:
    """Marks the rows that pass every test, if there is any. The first mostly leaves none."""
    passed = None
    for test in tests:
        passed = test if passed is None else passed & test
        if not passed.any():
            break
    return pl.Series(np.zeros(rows, bool)) if passed is None else passed.fill_null(False)
