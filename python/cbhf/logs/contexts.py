"""A log's contexts, kept as they were logged, so that each policy can encode them its own way."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from cbhf._support.messages import quoted, some
from cbhf.data.tables import Table, encoder_for
from cbhf.encoding.cells import only, typed, values_of
from cbhf.encoding.column_names import column_key
from cbhf.encoding.contexts import ContextForm, Contexts, Embed, form_of
from cbhf.encoding.frames import as_frame
from cbhf.encoding.matrix import as_csr

Csr: TypeAlias = "sparse.csr_array[np.float32]"
Rounds: TypeAlias = NDArray[np.intp]
"""The positions of some rounds in a log."""


class LoggedContexts:
    """A context for each round of a log. This base class stands for a log that has none."""

    def __init__(self, size: int) -> None:
        self._size = size

    def __len__(self) -> int:
        return self._size

    @property
    def form(self) -> ContextForm:
        """The form in which a bandit is given these contexts."""
        return "dict"

    def take(self, rounds: Rounds) -> "LoggedContexts":
        """The contexts of these rounds."""
        return LoggedContexts(len(rounds))

    def raw(self) -> Any:
        """The contexts as a policy that is written as a function gets them."""
        return [{} for _ in range(len(self))]

    def encoder(self) -> Contexts:
        """The encoder that suits these contexts."""
        return Contexts()

    def encode(self, encoder: Contexts, notes: list[str]) -> Csr:
        """A row of features for each round. What had to be assumed is added to `notes`."""
        if not encoder.core.accepts_all:
            raise ValueError(
                f"the log has no contexts, but the bandit takes {encoder.core.expects}. "
                "For a simulation's trace, pass its data too"
            )
        return as_csr(sparse.csr_array((len(self), 1)), "contexts")

    def features(self) -> Csr:
        """The rows that the reward model learns from."""
        return self.encode(self.encoder(), [])


@dataclass(frozen=True, eq=False)
class Values(LoggedContexts):
    """Texts, dicts or vectors, as `Bandit.decide` takes them."""

    values: Sequence[Any]
    embed: Embed = False

    def __len__(self) -> int:
        return len(self.values)

    @property
    def form(self) -> ContextForm:
        # An empty dict stands for a missing context of any form.
        return form_of(next((one for one in self.values if type(one) is not dict or one), {}))

    def take(self, rounds: Rounds) -> Self:
        return replace(self, values=[self.values[at] for at in rounds.tolist()])

    def raw(self) -> Any:
        return self.values

    def encoder(self) -> Contexts:
        return Contexts(self.embed)

    def encode(self, encoder: Contexts, notes: list[str]) -> Csr:
        return encoder.encode(self.values)


@dataclass(frozen=True, eq=False)
class Features(LoggedContexts):
    """Rows of numbers.

    Attributes:
        rows: A row for each round.
        made_by: Their encoder, if they were encoded from other contexts.
        open_ended: The rows have no stated width, only a highest index.
    """

    rows: Csr
    made_by: Contexts | None = None
    open_ended: bool = False

    def __len__(self) -> int:
        return self.rows.shape[0]

    @property
    def form(self) -> ContextForm:
        return "vector" if self.made_by is None else "unknown"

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
class Columns(LoggedContexts):
    """Columns of a table.

    Attributes:
        table: The columns.
        choices: The options of `encoder_for`.
        given_as: The form in which a bandit gets a row. A text is the table's one column. A vector
            is its one column of lists, or else all its columns.
    """

    table: Table
    choices: Mapping[str, Any] = field(default_factory=dict)
    given_as: ContextForm = "dict"

    def __len__(self) -> int:
        return self.table.frame.height

    @property
    def form(self) -> ContextForm:
        return self.given_as

    def take(self, rounds: Rounds) -> Self:
        return replace(self, table=self.table.take(rounds))

    def raw(self) -> Any:
        return typed(self.table.frame)

    def encoder(self) -> Contexts:
        return encoder_for(self.table, **self.choices)

    def encode(self, encoder: Contexts, notes: list[str]) -> Csr:
        frame = self.table.frame
        if self.form == "dict":
            if encoder.core.has_columns:
                return self._encode_known_columns(encoder, notes)
            return encoder.encode(replace(self.table, frame=self.raw()))
        if frame.dtypes[0].is_numeric():
            return encoder.encode(frame.fill_null(0).to_numpy())
        column = frame.to_series()
        notes.append(f"The bandit is given the column {quoted(column.name)} alone.")
        cells = column.to_list() if self.form == "text" else values_of(column)
        return encoder.encode([cell or {} for cell in cells])

    def _encode_known_columns(self, encoder: Contexts, notes: list[str]) -> Csr:
        name, frame, core = self.table.name, self.table.frame, encoder.core
        if not (wanted := set(map(column_key, core.mismatch({})[0]))):
            return encoder.encode([{}] * len(self))
        if used := [column for column in frame.columns if column_key(column) in wanted]:
            if lacking := core.mismatch(dict.fromkeys(used, 0))[0]:
                notes.append(f"{name} lacks the columns {some(lacking)}, so they count as missing.")
            return encoder.encode(replace(self.table, frame=only(frame, used)))
        if len(wanted) == 1 and frame.dtypes == [pl.String]:
            with suppress(TypeError):  # It is raised unless the bandit's one column is text too.
                return replace(self, given_as="text").encode(encoder, notes)
        raise ValueError(f"the bandit takes {core.expects}, but {name} has {some(frame.columns)}")

    def forms(self) -> Iterator["Columns"]:
        """The forms in which an application may have given these rows to a bandit."""

        def given(frame: pl.DataFrame, form: ContextForm) -> "Columns":
            return replace(self, table=replace(self.table, frame=frame), given_as=form)

        yield self
        frame = self.raw()
        if all(kind.is_numeric() for kind in frame.dtypes):
            yield given(frame, "vector")
        for column in frame:
            first = next(iter(values_of(column.drop_nulls().head(1))), None)
            if isinstance(first, list) and all(isinstance(one, int | float) for one in first):
                yield given(column.to_frame(), "vector")
            elif isinstance(first, str):
                yield given(column.to_frame(), "text")

    def is_prose(self) -> bool:
        """Whether most cells of the first column have several words, as no code or date has."""
        column = self.table.frame.to_series()
        return 2 * column.str.contains(r"\p{L}.*\s.*\p{L}").sum() > column.count()


def as_logged(contexts: Any, size: int) -> LoggedContexts:
    """The contexts of `size` rounds, from a matrix, a frame, a sequence of contexts, or None."""
    if contexts is None:
        return LoggedContexts(size)
    if isinstance(contexts, LoggedContexts):
        return contexts
    if hasattr(contexts, "columns"):
        return Columns(Table(as_frame(contexts), "contexts"))
    if sparse.issparse(contexts) or getattr(contexts, "ndim", 1) > 1:
        return Features(as_csr(contexts, "contexts"))
    if isinstance(contexts, str | bytes | Mapping) or not hasattr(contexts, "__len__"):
        kind = type(contexts).__name__
        raise TypeError(f"contexts must be a matrix, a frame or a sequence, not one {kind}")
    return Values(list(contexts))
