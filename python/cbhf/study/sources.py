"""Where a study's data sets come from."""

import inspect
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cbhf.data.catalogue import CATALOGUE, open_data
from cbhf.data.read import read
from cbhf.environments import names_an_environment
from cbhf.simulation.problem import AnyDataset, Data
from cbhf.study.typos import refuse_unknown

_TABLE_KEYS = ("rewards", "raw", "separator", "sheet", "encoding", "candidate_column")
_COLUMN_KEYS = ("category", "number", "decimal", "dates")
_KEYS = ("path", *[*inspect.signature(read).parameters][1:-1], *_TABLE_KEYS, *_COLUMN_KEYS)


@dataclass(frozen=True)
class DataSource:
    """A name of the catalogue or a path, with the options of `cbhf.read`."""

    path: str
    options: Mapping[str, Any]

    def open(self) -> AnyDataset:
        """Read it."""
        data: AnyDataset = open_data(self.path, **self.options)
        return data


AnySource = DataSource | Data | str
"""A string is that of an environment, such as "linear:noise=0.1"."""


def source_of(given: Any, folder: Path, where: str) -> AnySource:
    """What a path, a table with a `path`, or an environment means in a study file in `folder`."""
    if isinstance(given, Data):
        return given
    if isinstance(given, str) and names_an_environment(given, folder):
        return given
    options = dict(given) if isinstance(given, Mapping) else {"path": given}
    refuse_unknown(options, _KEYS, where)
    if not isinstance(path := options.pop("path", None), str | os.PathLike):
        raise ValueError(f"{where}: path must be a file, a folder or a name of the catalogue")
    if isinstance(options.get("test"), str):
        options["test"] = located(options["test"], folder)
    if str(label := options.get("label")).lower().endswith(".xml"):
        options["label"] = str(located(str(label), folder))
    local = located(path, folder)
    by_name = isinstance(path, str) and (path.lower() in CATALOGUE or not local.exists())
    if by_name and not local.is_file() and path == local.stem:
        return DataSource(str(path), options)
    return DataSource(str(local), options)


def add_implied(sources: dict[str, Any], name: Any, folder: Path, where: str) -> None:
    """Add a data set that has no [source.NAME]. Its path is its name, and must mean one file."""
    source: Any = source_of(name, folder, where)
    known = sources.setdefault(str(name), source)
    both_files = isinstance(known, DataSource) and isinstance(source, DataSource)
    namesake = both_files and Path(known.path).name == Path(name).name
    if namesake and Path(name).suffix and known.path != source.path and Path(source.path).exists():
        raise ValueError(f"{where}: {name} is also {known.path}; name one with [source.NAME]")


def located(path: str | os.PathLike[str], folder: Path = Path()) -> Path:
    """The absolute path. A link is not followed, since its own name may tell the format."""
    return Path(os.path.abspath(folder / Path(path).expanduser()))  # noqa: PTH100
