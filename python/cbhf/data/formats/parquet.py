"""Sparse rows in Parquet: the lists `indices`, `values` and `labels`, a row to a row."""

import io
import json
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from cbhf.data.dataset import Dataset
from cbhf.data.formats.part import Csr, SparseFile, joined
from cbhf.data.source import Source

# The file's metadata under this key holds the version, the count of features and the actions.
KEY = "cbhf.sparse"
VERSION = 1


def is_sparse(source: Source) -> bool:
    try:
        return KEY in pl.read_parquet_metadata(_seekable(source))
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{source}: is not readable Parquet ({error})") from None


def read_parquet(sources: Sequence[Source]) -> Dataset:
    return joined([_part(source) for source in sources], sources[0].stem, ["sparse Parquet"])


def write_parquet(data: Dataset, file: BinaryIO) -> None:
    features, labels = data.features, data.labels
    frame = pl.DataFrame(
        {
            "indices": _lists(features.indices.astype(np.int32, copy=False), features),
            "values": _lists(features.data, features),
            "labels": _lists(labels.indices.astype(np.int32, copy=False), labels),
        }
    )
    about = {"version": VERSION, "features": features.shape[1], "actions": list(data.actions)}
    frame.write_parquet(file, metadata={KEY: json.dumps(about)})


def _seekable(source: Source) -> Any:
    with source.open() as stream:
        return source.path if stream.seekable() else io.BytesIO(stream.read())


def _lists(items: NDArray[Any], matrix: Csr) -> pl.Series:
    spans = pl.DataFrame({"start": matrix.indptr[:-1], "length": np.diff(matrix.indptr)})
    rows = pl.lit(pl.Series(items)).implode().list.slice(pl.col("start"), pl.col("length"))
    return spans.select(rows).to_series()


def _part(source: Source) -> SparseFile:
    file = _seekable(source)
    try:
        about = json.loads(pl.read_parquet_metadata(file)[KEY])
        if about["version"] != VERSION:
            raise ValueError(f"its version is {about['version']!r}, and this cbhf reads {VERSION}")
        actions = [str(action) for action in about["actions"]]
        columns = ["indices", "values", "labels"]
        indices, values, labels = pl.read_parquet(file, columns=columns, glob=False)
        if not indices.list.len().equals(values.list.len()):
            raise ValueError("a row's indices and values differ in length")
        features = _matrix(indices, _items(values), about["features"])
        return SparseFile(features, _matrix(labels, None, len(actions)), actions)
    except (pl.exceptions.PolarsError, ValueError, TypeError, KeyError, OverflowError) as error:
        raise ValueError(f"{source}: cannot be read as sparse rows ({error})") from None


def _items(lists: pl.Series) -> NDArray[Any]:
    return lists.filter(lists.list.len() > 0).explode().drop_nulls().to_numpy(writable=True)


def _matrix(lists: pl.Series, values: NDArray[Any] | None, width: int) -> Csr:
    indices, starts = _items(lists), np.zeros(len(lists) + 1, np.int32)
    np.cumsum(lists.list.len().fill_null(0).to_numpy(), out=starts[1:])
    values = np.ones(len(indices), np.float32) if values is None else values
    matrix: Csr = sparse.csr_array((values, indices, starts), (len(lists), width))
    matrix.check_format()
    return matrix
