"""Frames of pandas, polars or Arrow, and lists of dicts, as one flat polars frame."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from cbhf._core import MAX_DEPTH, MAX_PREFIX, frame_is_tidy, is_missing_name, well_formed
from cbhf._support.messages import quoted
from cbhf.encoding.cells import dtypes_of, only, values_of
from cbhf.encoding.column_names import distinct_names
from cbhf.encoding.table import Table, check_size


def as_frame(given: Any, name: str = "the frame") -> pl.DataFrame:
    """The same rows in polars. Nested fields become columns named `outer.inner`."""
    if isinstance(given, pl.LazyFrame):
        given = given.collect()
    elif hasattr(given, "iloc") and hasattr(given, "columns"):
        given = _from_pandas_frame(given)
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


def tidied(table: Table, *, is_flat: bool = False) -> Table:
    """The table made flat, unless it `is_flat` already, trimmed, and without its empty rows."""
    frame = trimmed(table.frame if is_flat else as_frame(table.frame))
    table = replace(table, frame=frame, source=table.frame, header=table.frame.columns)
    return table.without(empty_rows(frame))


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its strings trimmed, and with null for empty strings and NaN."""
    kinds = dtypes_of(frame, {pl.Float32, pl.Float64, pl.String})
    if pl.Float32 in kinds.values():  # The core reads only double precision.
        frame = frame.cast({pl.Float32: pl.Float64})
    plain = only(frame, kinds)
    untidy = [plain.to_series(at) for at, is_tidy in enumerate(frame_is_tidy(plain)) if not is_tidy]
    mended = [
        x.str.strip_chars().replace("", None) if x.dtype == pl.String else x.fill_nan(None)
        for x in untidy
    ]
    return frame.with_columns(mended) if mended else frame


def with_objects_parsed(frame: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """The frame with these columns of text replaced by the fields of the objects that they spell.

    Cells that spell no object stay behind, in a column of the old name.
    """
    columns: list[tuple[str, pl.Series]] = []
    for column in frame:
        if column.name not in names:
            columns.append((column.name, column))
            continue
        values = values_of(column)
        objects = series_of([value if isinstance(value, dict) else None for value in values])
        columns += _flat(column.name, objects) if objects.dtype == pl.Struct else []
        others = [
            None if isinstance(value, dict) or is_missing_name(cell or "") else cell
            for cell, value in zip(column, values, strict=True)
        ]
        if any(others) or objects.dtype != pl.Struct:
            columns.append((column.name, pl.Series(others, dtype=pl.String)))
    return trimmed(_side_by_side(columns))


def frame_of_records(records: Sequence[Any], name: str, depth: int = 0) -> pl.DataFrame:
    """A frame with a row for each dict, and a column for each key that any of them has."""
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
    """Python values as a column of their type. Values of mixed types are written as text."""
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
    """The cell as a built-in type, with None for NaN."""
    if cell is None or type(cell) in (int, bool):
        return cell
    if type(cell) is str:
        return well_formed(cell)
    if isinstance(cell, float):
        return None if math.isnan(cell) else float(cell)
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return cell.tolist() if isinstance(cell, np.ndarray) else list(cell)
    if isinstance(cell, np.integer | np.floating | np.bool_ | np.str_):
        return _plain(float(cell) if isinstance(cell, np.floating) else cell.item())
    return cell.total_seconds() if hasattr(cell, "total_seconds") else cell


def _spelled(cell: Any) -> str | None:
    if isinstance(cell, list | dict | bool):
        return well_formed(json.dumps(cell, ensure_ascii=False, default=str))
    return None if cell is None else str(cell)


def _from_pandas_frame(frame: Any) -> pl.DataFrame:
    """Columns of one NumPy type are converted together, since pandas is slow to hand out each."""
    names, height = distinct_names([str(name) for name in frame.columns.tolist()]), len(frame)
    places, columns = defaultdict(list), {}
    for at, dtype in enumerate(frame.dtypes.tolist()):
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            places[dtype].append(at)
        else:
            columns[at] = _from_pandas(frame.iloc[:, at]).alias(names[at])
    for alike in places.values():
        cells = pl.Series(frame.iloc[:, alike].to_numpy().ravel("F"))
        for number, at in enumerate(alike):
            columns[at] = cells.slice(number * height, height).alias(names[at])
    return pl.DataFrame([columns[at] for at in range(len(names))])


def _from_pandas(cells: Any) -> pl.Series:
    """polars' own conversion needs pyarrow, and refuses a column of mixed types."""
    if cells.dtype.kind == "M" and cells.dt.tz is None:
        return pl.Series(cells.to_numpy("datetime64[us]"))
    if getattr(cells.dtype, "storage", None) == "pyarrow" and cells.dtype.name.startswith("str"):
        return pl.Series(cells.to_numpy(object, na_value=None).tolist(), dtype=pl.String)
    series = series_of(cells.astype(object).where(cells.notna(), None).tolist())
    return series.cast(pl.String).cast(pl.Categorical) if cells.dtype == "category" else series


def _flat(name: str, column: pl.Series, depth: int = 0) -> Iterator[tuple[str, pl.Series]]:
    """The column under this name or, if it holds objects, each of their fields."""
    column = column.alias("")
    if column.dtype == pl.Object:
        column = series_of(column.to_list())
    if column.dtype != pl.Struct:
        yield name, column.arr.to_list() if column.dtype == pl.Array else column
    elif depth == MAX_DEPTH:
        raise ValueError(f"column {quoted(name)} nests more than {MAX_DEPTH} deep")
    elif len(name) > MAX_PREFIX:
        raise ValueError(f"the name of the object {quoted(name)} is over {MAX_PREFIX:,} long")
    else:
        for field in column.struct.unnest():
            yield from _flat(f"{name}.{field.name}", field, depth + 1)


def _side_by_side(columns: Sequence[tuple[str, pl.Series]]) -> pl.DataFrame:
    if len({len(column) for _, column in columns}) > 1:
        raise ValueError("the table's columns differ in length")
    names = distinct_names([name for name, _ in columns])
    return pl.DataFrame([cells.alias(n) for (_, cells), n in zip(columns, names, strict=True)])


def empty_rows(frame: pl.DataFrame) -> pl.Series:
    return rows_passing((frame.to_series(at).is_null() for at in range(frame.width)), frame.height)


def rows_passing(tests: Iterable[pl.Series], rows: int) -> pl.Series:
    """Marks the rows that pass all `tests`, stopping once none is left. With no test, none does."""
    passed = None
    for test in tests:
        passed = test if passed is None else passed & test
        if not passed.any():
            break
    return pl.Series(np.zeros(rows, bool)) if passed is None else passed.fill_null(False)
