"""A log's contexts, kept as they were logged, so that each policy can encode them its own way."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from cbhf._support.messages import quoted, some
from cbhf.data.tables import Table, encoder_for
from cbhf.encoding.cells import typed
from cbhf.encoding.column_names import column_key
from cbhf.encoding.contexts import Contexts, Embed
from cbhf.encoding.frames import as_frame
from cbhf.encoding.matrix import as_csr

Csr: TypeAlias = "sparse.csr_array[np.float32]"
Rounds: TypeAlias = NDArray[np.intp]


class Logged:
    """The contexts of a log. This base class stands for a log that has none."""

    def __init__(self, size: int) -> None:
        self._size = size

    def __len__(self) -> int:
        return self._size

    def take(self, rounds: Rounds) -> "Logged":
        return Logged(len(rounds))

    def raw(self) -> Any:
        """What a policy written as a function is given."""
        return [{} for _ in range(len(self))]

    def encoder(self) -> Contexts:
        """The encoder that suits these contexts."""
        return Contexts()

    def encode(self, encoder: Contexts, notes: list[str]) -> Csr:
        if encoder.core.has_columns or encoder.core.width is not None:
            raise ValueError(
                f"the log has no contexts, but the bandit takes {encoder.core.expects}. "
                "For a simulation's trace, pass its data too"
            )
        return as_csr(sparse.csr_array((len(self), 1)), "contexts")

    def features(self) -> Csr:
        """For the reward model."""
        return self.encode(self.encoder(), [])


@dataclass(frozen=True, eq=False)
class Values(Logged):
    """Texts, dicts or vectors, as `Bandit.decide` takes them."""

    values: Sequence[Any]
    embed: Embed = False

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rounds: Rounds) -> Self:
        return replace(self, values=[self.values[at] for at in rounds.tolist()])

    def raw(self) -> Any:
        return self.values

    def encoder(self) -> Contexts:
        return Contexts(self.embed)

    def encode(self, encoder: Contexts, notes: list[str]) -> Csr:
        return encoder.encode(self.values)


@dataclass(frozen=True, eq=False)
class Features(Logged):
    """Rows of numbers. `made_by` is their encoder, if they were encoded from other contexts."""

    rows: Csr
    made_by: Contexts | None = None
    open_ended: bool = False
    """The rows have no stated width, only a highest index."""

    def __len__(self) -> int:
        return self.rows.shape[0]

    def take(self, rounds: Rounds) -> Self:
        return replace(self, rows=self.rows[rounds])

    def raw(self) -> Any:
        return self.rows

    def encoder(self) -> Contexts:
        if self.made_by is not None:
            return self.made_by
        return Contexts() if self.open_ended else Contexts.of_width(self.rows.shape[1])

    def encode(self, encoder: Contexts, notes: list[str]) -> Csr:
        rows, width = self.rows, encoder.core.width
        if self.made_by is not None and self.made_by.core.width is None:
            if encoder != self.made_by:
                raise ValueError(
                    "the log holds features made by another encoder than the bandit's. Give the "
                    "log the raw contexts, or train the bandit on the same data set"
                )
            return rows
        if self.open_ended and width is not None and rows.shape[1] < width:
            rows = sparse.csr_array((rows.data, rows.indices, rows.indptr), (len(self), width))
        return encoder.encode(rows)


@dataclass(frozen=True, eq=False)
class Columns(Logged):
    """Columns of a table. `choices` are the options of `encoder_for`."""

    table: Table
    choices: Mapping[str, Any] = field(default_factory=dict)
    form: Literal["dict", "vector", "cell"] = "dict"
    """How a row is handed to a bandit."""

    def __len__(self) -> int:
        return self.table.frame.height

    def take(self, rounds: Rounds) -> Self:
        table = self.table
        numbers = pl.Series(rounds) if table.rows is None else table.rows[rounds]
        return replace(self, table=replace(table, frame=table.frame[rounds], rows=numbers))

    def raw(self) -> Any:
        return typed(self.table.frame)

    def encoder(self) -> Contexts:
        return encoder_for(self.table, **self.choices)

    def encode(self, encoder: Contexts, notes: list[str]) -> Csr:
        if self.form == "vector":
            return encoder.encode(self.table.frame.fill_null(0).to_numpy())
        if self.form == "cell":
            column = self.table.frame.to_series()
            notes.append(f"The bandit is given the column {quoted(column.name)} alone.")
            return plain(column).encode(encoder, notes)
        if encoder.core.has_columns:
            return self._encode_known(encoder, notes)
        return encoder.encode(replace(self.table, frame=self.raw()))

    def _encode_known(self, encoder: Contexts, notes: list[str]) -> Csr:
        """The columns that the encoder knows, and no others."""
        name, frame, core = self.table.name, self.table.frame, encoder.core
        if not (wanted := set(map(column_key, core.mismatch({})[0]))):
            return encoder.encode([{}] * len(self))
        if used := [column for column in frame.columns if column_key(column) in wanted]:
            if lacking := core.mismatch(dict.fromkeys(used, 0))[0]:
                notes.append(f"{name} lacks the columns {some(lacking)}, so they count as missing.")
            return encoder.encode(replace(self.table, frame=only(frame, used)))
        if len(wanted) == 1 and frame.dtypes == [pl.String]:
            with suppress(TypeError):  # Raised unless the bandit's one column is text too.
                return replace(self, form="cell").encode(encoder, notes)
        raise ValueError(f"the bandit takes {core.expects}, but {name} has {some(frame.columns)}")

    def spellings(self) -> Iterator[Self]:
        """The forms in which an application may have handed the rows to a bandit that takes any."""
        yield self
        frame = self.raw()
        if all(kind.is_numeric() for kind in frame.dtypes):
            yield replace(self, table=replace(self.table, frame=frame), form="vector")
        for column in frame:
            kind = column.dtype
            if kind == pl.String or (isinstance(kind, pl.List) and kind.inner.is_numeric()):
                yield replace(self, table=replace(self.table, frame=column.to_frame()), form="cell")


def only(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """These columns. `select` would take a name such as ^a$ for a pattern."""
    return pl.DataFrame([frame.get_column(name) for name in names])


def plain(column: pl.Series, embed: Embed = False) -> Values:
    """Each cell is a whole context: a text or a vector."""
    return Values([cell or {} for cell in column.to_list()], embed)


def as_logged(contexts: Any, size: int) -> Logged:
    """A matrix, a frame, a sequence of contexts, or None."""
    if contexts is None:
        return Logged(size)
    if isinstance(contexts, Logged):
        return contexts
    if hasattr(contexts, "columns"):
        return Columns(Table(as_frame(contexts), "contexts"))
    if sparse.issparse(contexts) or getattr(contexts, "ndim", 1) > 1:
        return Features(as_csr(contexts, "contexts"))
    if isinstance(contexts, str | bytes | Mapping) or not hasattr(contexts, "__len__"):
        kind = type(contexts).__name__
        raise TypeError(f"contexts must be a matrix, a frame or a sequence, not one {kind}")
    return Values(list(contexts))
