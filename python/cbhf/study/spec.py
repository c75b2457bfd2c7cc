"""A study as it is written: a TOML file or a mapping, checked key by key."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from cbhf._parts.recipe import describe, with_settings
from cbhf._support.arguments import choice, count
from cbhf._support.messages import quoted
from cbhf.simulation.problem import ORDERS, AnyDataset, Order, is_data
from cbhf.simulation.rewards import Rewards, as_rewards
from cbhf.simulation.run import MAX_ROUNDS, PRESETS
from cbhf.study.parts import RESOLVERS
from cbhf.study.report_options import ReportOptions
from cbhf.study.sources import AnySource, add_implied, source_of
from cbhf.study.typos import refuse_unknown

StudyLike = str | os.PathLike[str] | Mapping[str, Any]
"""A TOML file, "paper", or a mapping with the keys of such a file."""

VERSION = 1
MAX_POINTS = 1_000_000
MEASURES = {
    "held_out": "held-out reward, greedy",
    "held_out_sampled": "held-out reward, sampled",
    "reward": "online reward",
}
_DEFAULTS: dict[str, Any] = {
    "data": None,
    "agent": "auto",
    "gate": "budget",
    "feedback": None,
    "expert": 0.9,
    "rewards": {},
    "order": "shuffled",
    "rounds": None,
    "seeds": 5,
    "evaluations": 0,
    "preset": None,
    "baseline": False,
}
_STUDY_KEYS = ("version", "extends", "title", "measure", "report", "source", "grid", *_DEFAULTS)


@dataclass(frozen=True)
class Grid:
    """Every combination of these values is a point of the study."""

    data: Sequence[str]
    agent: Sequence[Any]
    gate: Sequence[Any]
    feedback: Sequence[Any]
    expert: Sequence[Any]
    rewards: Sequence[Rewards]
    order: Sequence[Order]
    rounds: Sequence[int | None]
    seeds: Sequence[int]
    evaluations: int
    preset: str | None
    baseline: bool

    def __len__(self) -> int:
        return prod(len(axis) for axis in vars(self).values() if isinstance(axis, list | range))


@dataclass(frozen=True)
class Study:
    """Grids by name, and where their data sets and the user's own modules lie."""

    title: str
    measure: str
    report: ReportOptions
    grids: Mapping[str, Grid]
    sources: Mapping[str, AnySource]
    folders: Sequence[Path]
    max_rounds: int | None = None


def load(study: StudyLike) -> Study:
    """The study, with what it extends. A wrong key is refused by name."""
    keys, folders = _layered(study, Path(), [])
    sources, grids = keys.pop("source"), {}
    title, measure = str(keys.pop("title")), keys.pop("measure", "held_out")
    choice("measure", measure, MEASURES)
    report = ReportOptions.of(keys.pop("report", {}))
    for name, own in (keys.pop("grid") or {"main": {}}).items():
        try:
            grids[name] = _grid(_DEFAULTS | keys | own, sources)
        except (TypeError, ValueError) as error:
            raise type(error)(f"grid.{name}: {error}" if own else str(error)) from None
        if measure == "held_out_sampled" and not grids[name].evaluations:
            raise ValueError('measure "held_out_sampled" needs evaluations of at least 1')
    if (size := sum(map(len, grids.values()))) > MAX_POINTS:
        raise ValueError(f"the study has {size:,} points; the most is {MAX_POINTS:,}")
    return Study(title, measure, report, grids, sources, folders)


def _layered(
    study: StudyLike, folder: Path, chain: list[Path]
) -> tuple[dict[str, Any], list[Path]]:
    """The keys of a study over those of the one it extends, and the folders of their files."""
    if isinstance(study, Mapping):
        keys, where = {"title": "Study", **study}, "study"
    elif isinstance(study, str | os.PathLike):
        packaged = study == "paper"
        path = (
            Path(__file__).with_name("paper.toml")
            if packaged
            else folder / Path(study).expanduser()
        )
        if path.resolve() in chain:
            raise ValueError(f"{path}: extends itself")
        keys, where, folder = {"title": path.stem, **_parsed(path)}, str(path), path.parent
        chain = [*chain, path.resolve()]
    else:
        raise TypeError(f'study must be a TOML file, "paper" or a mapping, not {study!r:.60}')

    refuse_unknown(keys, _STUDY_KEYS, where)
    if (version := keys.pop("version", VERSION)) != VERSION:
        raise ValueError(f"{where}: has version {version!r}; this cbhf reads version {VERSION}")
    grids, sources = keys.pop("grid", {}), keys.pop("source", {})
    tables = isinstance(grids, Mapping) and all(isinstance(x, Mapping) for x in grids.values())
    if not (tables and isinstance(sources, Mapping)):
        raise ValueError(f"{where}: give each grid or source a name: [grid.NAME], [source.NAME]")

    merged: dict[str, Any] = {"grid": {}, "source": {}}
    folders: list[Path] = []
    if "extends" in keys:
        if not isinstance(base := keys.pop("extends"), str | os.PathLike | Mapping):
            raise TypeError(f'{where}: extends must be "paper" or one file, not {base!r:.60}')
        merged, folders = _layered(base, folder, chain)
    for name, grid in grids.items():
        refuse_unknown(grid, _DEFAULTS, f"{where}, grid.{name}")
        merged["grid"][name] = {**merged["grid"].get(name, {}), **grid}
    for name, source in sources.items():
        merged["source"][name] = source_of(source, folder, f"{where}, source.{name}")
    for table in (keys, *grids.values()):
        for name in _data(table.get("data")):
            if isinstance(name, str | os.PathLike):
                add_implied(merged["source"], name, folder, where)
    return merged | keys, folders if study == "paper" else [folder.resolve(), *folders]


def _parsed(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise FileNotFoundError(f'{path}: no such study file, and not "paper"')
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: is not TOML in UTF-8: {error}") from None


def _grid(keys: dict[str, Any], sources: dict[str, AnySource]) -> Grid:
    if keys["data"] is None:
        raise ValueError('data is missing: name a data set or a file, as in data = "demo"')
    for key, value in keys.items():
        if not _listed(value):
            raise ValueError(f"{key} is an empty list")
    if not isinstance(seeds := keys["seeds"], list | tuple | range):
        seeds = range(count("seeds", seeds, 1, MAX_POINTS))
    choice("preset", keys["preset"], PRESETS)
    choice("baseline", keys["baseline"], [True, False])
    rewards = []
    for table in _listed(keys["rewards"]):
        table = as_rewards(table) if isinstance(table, str) else table
        if not isinstance(table, Mapping | Rewards):
            raise TypeError(f"rewards must be a table, such as {{delay = 50}}, not {table!r}")
        settings = vars(table) if isinstance(table, Rewards) else table
        refuse_unknown(settings, vars(Rewards()), "rewards")
        rewards += [Rewards(**each) for each in _combinations(settings)]
    for order in _listed(keys["order"]):
        choice("order", order, ORDERS)
    lengths = _listed(keys["rounds"])
    return Grid(
        data=[_named(data, sources) for data in _data(keys["data"])],
        **{kind: _parts(kind, keys[kind]) for kind in RESOLVERS},
        rewards=rewards,
        order=_listed(keys["order"]),
        rounds=[None if n is None else count("rounds", n, 1, MAX_ROUNDS) for n in lengths],
        seeds=[count("seeds", seed, 0, 2**63 - 1) for seed in seeds],
        evaluations=count("evaluations", keys["evaluations"], 0, 10_000),
        preset=keys["preset"],
        baseline=bool(keys["baseline"]),
    )


def _named(data: Any, sources: dict[str, AnySource]) -> str:
    if isinstance(data, str | os.PathLike):
        return str(data)
    if not is_data(data):
        hint = "give a file's options under [source.NAME]"
        wanted = "a name, a path, a Dataset, a CandidateData or an environment"
        raise TypeError(f"data must be {wanted}, not {data!r:.60}; {hint}")
    name = data.name if isinstance(data, AnyDataset) else describe(data)
    if sources.setdefault(name, data) not in (data, name):
        raise ValueError(f"data: two data sets are called {quoted(name)}")
    return name


def _data(given: Any) -> list[Any]:
    """A table such as {name = "linear", noise = [0.1, 1]} stands for several environments."""
    return [
        each
        for item in _listed(given)
        for each in (
            _parts("data", item) if isinstance(item, Mapping) and "name" in item else [item]
        )
    ]


def _parts(kind: str, given: Any) -> list[Any]:
    """A table such as {name = "entropy", threshold = [1, 2]} gives a string for each setting."""
    parts = []
    for part in _listed(given):
        if not isinstance(part, Mapping):
            parts.append(part)
            continue
        if "name" not in part:
            raise ValueError(f'{kind}: a table of settings needs a "name"')
        parts += [with_settings(str(each.pop("name")), each) for each in _combinations(part)]
    return parts


def _combinations(table: Mapping[str, Any]) -> list[dict[str, Any]]:
    axes = [_listed(value) for value in table.values()]
    if not 0 < (size := prod(map(len, axes))) <= MAX_POINTS:
        raise ValueError(f"{', '.join(table)}: {size:,} combinations; give 1 to {MAX_POINTS:,}")
    return [dict(zip(table, values, strict=True)) for values in product(*axes)]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]
