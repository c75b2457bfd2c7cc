"""The options of every command that reads data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from cyclopts import Parameter

if TYPE_CHECKING:
    from cbhf.environments.candidates import CandidateData

Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Columns = Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)]


@Parameter(name="*", group="Reading DATA")
@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How a table, or another file of data, is read.

    Parameters
    ----------
    label
        The column of labels. For several 0/1 columns: repeat it, use commas, or tag_*.
    reward_columns
        Instead of --label, a column of rewards for each action, such as reward_*.
    ignore
        Columns to leave out.
    text
        Columns to read as free text.
    category
        Columns to read as categories.
    number
        Columns to read as numbers.
    embed
        Add sentence embeddings of the text (needs the extra "text").
    model
        The embedding model: a name on the Hugging Face hub, or a folder. Implies --embed.
    raw
        Take a table of numbers as a plain matrix, in which column j is feature j.
    separator
        The mark between several labels in one cell, or "none".
    decimal
        The decimal mark, where the numbers do not show it.
    dates
        Day or month first, where the dates do not show it.
    sheet
        The sheet of a workbook.
    encoding
        The encoding of a text file that is not Unicode, such as cp1252.
    split
        Which column of the XC split files to use, from 0.
    zero_based
        Count LIBSVM indices from 0, although none is 0.
    """

    label: Columns = ()
    reward_columns: Columns = ()
    ignore: Columns = ()
    text: Columns = ()
    category: Columns = ()
    number: Columns = ()
    embed: Flag = False
    model: str | None = None
    raw: Flag = False
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    sheet: str | None = None
    encoding: str | None = None
    split: int | None = None
    zero_based: Flag = False

    def given(self) -> dict[str, Any]:
        """The options that were set, as arguments of `read`, `open_data` and `read_table`."""
        from cbhf.data.read import chosen

        options = {**vars(self), "embed": self.model or self.embed, "model": None}
        options["rewards"] = options.pop("reward_columns")
        if len(self.label) == 1:
            options["label"] = self.label[0]
        return chosen(options)

    def ignoring(self, columns: Sequence[str]) -> Self:
        """The same options, with these columns left out too."""
        return replace(self, ignore=(*self.ignore, *columns))


@Parameter(name="*", group="Rounds of candidates")
@dataclass(frozen=True, kw_only=True)
class CandidateOptions:
    """How data with a row for each candidate is read.

    Parameters
    ----------
    round_column
        Read each row as a candidate, in the round that this column gives. For the queries of a
        LIBSVM file, it is qid. --label is then the column of rewards.
    candidate_column
        The column of the candidates' ids, if some of them recur.
    """

    round_column: str | None = None
    candidate_column: str | None = None

    def read(self, data: str, test: str | None, table: TableOptions) -> "CandidateData | None":
        """The rounds of candidates in `data`, or None if these options do not ask for any."""
        from cbhf.data.catalogue import open_data

        if self.round_column is None:
            if self.candidate_column:
                raise ValueError("--candidate-column needs --round-column")
            return None
        options = table.given() | {"candidate_column": self.candidate_column}
        return open_data(data, test, round_column=self.round_column, **options)


NO_OPTIONS, NO_CANDIDATES = TableOptions(), CandidateOptions()
