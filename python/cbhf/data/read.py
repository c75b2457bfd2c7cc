"""`cbhf.read`: any supported file, or a frame, as a `Dataset` or as rounds of candidates."""

import os
from collections.abc import Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from cbhf.data import bundle
from cbhf.data.dataset import Dataset
from cbhf.data.formats import arff, numbered
from cbhf.data.formats.detection import format_of
from cbhf.data.source import Source, is_bundle, source_of

if TYPE_CHECKING:
    from cbhf.environments.candidates import CandidateData

Label = str | os.PathLike[str] | Sequence[str] | None


@overload
def read(
    source: Any, test: Any = None, label: Label = None, *, round_column: None = None, **options: Any
) -> Dataset: ...
@overload
def read(
    source: Any, test: Any = None, label: Label = None, *, round_column: str, **options: Any
) -> "CandidateData": ...
def read(
    source: Any,
    test: Any = None,
    label: Label = None,
    *,
    ignore: str | Sequence[str] = (),
    text: str | Sequence[str] = (),
    embed: bool | str = False,
    split: int | None = None,
    zero_based: bool | None = None,
    round_column: str | None = None,
    **table_options: Any,
) -> "Dataset | CandidateData":
    """Read labelled rows. The format and the packing are found from the content.

    Args:
        source: A file of XC, LIBSVM or ARFF text, or a table, perhaps as .gz, .bz2 or .xz; a zip
            archive or a folder that holds one, or a train and a test file; or a data frame.
        test: The held-out rows: a second file or frame, or a split file of XC data.
        label: The column or ARFF attribute that holds the labels, or several 0/1 ones. For ARFF
            it may be the path of a Mulan XML file.
        ignore: Columns or ARFF attributes to leave out.
        text: Columns to read as free text.
        embed: Turn text into sentence embeddings: `True`, or a model's name or folder.
        split: Which column of the XC split files to use, from 0.
        zero_based: Whether LIBSVM indices count from 0. By default they do if one of them is 0.
        round_column: Read rounds of candidates, with a row for each candidate. This names the
            column that gives each row's round, or is "qid" for the queries of a LIBSVM file.
            `label` is then the column of rewards, and `candidate_column` that of any ids.
        table_options: The other arguments of `cbhf.data.tables.read_table`, such as `rewards`.

    Returns:
        A `Dataset`, or with `round_column` a `CandidateData`. Its `notes` say what was left out
        or assumed.

    Raises:
        FileNotFoundError: A file does not exist.
        ValueError: A file is faulty or ambiguous, or an option does not apply to its format.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "rows.txt")
    ...     _ = path.write_text("3,7 1:0.5 4:2\\n7 2:1\\n")
    ...     data = read(path)
    >>> data.features.shape, data.actions
    ((2, 4), ['3', '7'])
    """
    source, test = _files(source, test, split)
    form = format_of(source) if isinstance(source, Source) else "table"
    test_form = format_of(test) if isinstance(test, Source) else form if test is None else "table"
    if form == "split":
        raise ValueError(f"{source}: lists row numbers. Pass the data file, and this as --test")
    if test_form not in (form, "split") or (form, test_form) == ("table", "split"):
        raise ValueError(f"test: is {test_form}, but the training rows are {form}")
    if split is not None and test_form != "split":
        raise ValueError("split: applies only where the test rows come from a split file")
    if zero_based is not None and form != "LIBSVM":
        raise ValueError(f"zero_based: applies to LIBSVM files, not to {form}")

    sources = [source] if test is None or test_form == "split" else [source, test]
    options = {"label": label, "ignore": ignore, "text": text, "embed": embed, **table_options}
    given = chosen(options)
    if "candidate_column" in given and round_column is None:
        raise ValueError("candidate_column: needs round_column")
    if form == "table":
        if round_column is None:
            return _read_table(sources, given)
        from cbhf.data.tables.rounds import read_long_table

        return read_long_table(source, str(round_column), test=test, **given)
    if round_column is not None and (form != "LIBSVM" or test_form == "split"):
        raise ValueError(f"round_column: applies to tables and LIBSVM files, not to {test_form}")
    if "encoding" in given:
        encoding = given.pop("encoding")
        sources = [replace(source, encoding=encoding) for source in sources]
    if form == "ARFF":
        data = _read_arff(sources, given)
    elif given:
        raise ValueError(f"{next(iter(given))}: applies to tables, but {source} is {form}")
    elif form == "XC":
        data = numbered.read_xc(sources)
    elif round_column is not None:
        from cbhf.data.formats.queries import read_queries

        if round_column != "qid":
            raise ValueError(f"round_column: is qid for a LIBSVM file, not {round_column!r}")
        return read_queries(sources, zero_based)
    elif form == "LIBSVM":
        data = numbered.read_libsvm(sources, zero_based)
    else:
        from cbhf.data.formats.parquet import read_parquet

        data = read_parquet(sources)
    if test_form == "split":
        return numbered.divided(data, test, bundle.train_twin(test), split or 0)
    return data


def chosen(options: dict[str, Any]) -> dict[str, Any]:
    """The options that ask for something: not `None`, `False` or empty."""
    return {
        name: value
        for name, value in options.items()
        if value is not None and value is not False and (not isinstance(value, Sized) or len(value))
    }


def _files(source: Any, test: Any, split: int | None) -> tuple[Any, Any]:
    """The training and the test input, each path as the `Source` that it stands for."""
    source, bundled_test = _opened(source)
    if test is not None:
        test, inner_test = _opened(test)
        return source, inner_test or test
    if bundled_test is None and split is not None and isinstance(source, Source):
        return source, bundle.split_beside(source)
    return source, bundled_test


def _opened(given: Any) -> tuple[Any, Source | None]:
    if not isinstance(given, str | os.PathLike):
        return given, None
    if given and is_bundle(path := Path(given).expanduser()):
        return bundle.contents(path)
    return source_of(given), None


def _read_table(sources: Sequence[Any], options: dict[str, Any]) -> Dataset:
    from cbhf.data.tables import read_table

    return read_table(sources[0], test=sources[1] if sources[1:] else None, **options)


def _read_arff(sources: Sequence[Source], options: dict[str, Any]) -> Dataset:
    label, ignore = (options.pop(name, ()) for name in ("label", "ignore"))
    declared = arff.attributes_of(sources[0], _names(label), _names(ignore))
    if not declared.free_text() and not options:
        return arff.read_arff(sources, declared)
    labels = declared.having("label") or declared.having("class")[0]
    options = {"label": labels, "dates": arff.date_order(sources[0]), **options}
    data = _read_table(arff.frames_of(sources, declared), options)
    notes = (f"ARFF read as a table, with labels from {declared.origin}", *data.notes)
    return replace(data, name=sources[0].stem, notes=notes)


def _names(names: str | os.PathLike[str] | Sequence[str]) -> list[str]:
    return [os.fspath(names)] if isinstance(names, str | os.PathLike) else list(names)
