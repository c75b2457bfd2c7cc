"""Filters that keep some of a study's data sets, agents or grids, or fewer rounds or seeds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack

from cbhf._parts.recipe import describe
from cbhf._support.arguments import count
from cbhf._support.messages import quoted, some
from cbhf.study.sources import DataSource, located
from cbhf.study.spec import Study, StudyLike, load

Names = str | Sequence[str]


class Filters(TypedDict, total=False):
    """What to keep of a study.

    Attributes:
        data: These data sets. "bibtex=PATH" also reads that one from a local file or folder.
        agent: These agents, each by its whole string, or by its name whatever its settings.
        grid: These grids.
        rounds: At most this many rounds a run.
        seeds: The first so many seeds of each grid.
    """

    data: Names
    agent: Names
    grid: Names
    rounds: int | None
    seeds: int | None


def filtered(given: StudyLike, **only: Unpack[Filters]) -> Study:
    """Load a study, and keep what the filters in `only` select."""
    if unknown := only.keys() - Filters.__annotations__.keys():
        raise TypeError(f"there is no argument {unknown.pop()!r}")
    study = load(given)
    known = list(dict.fromkeys(name for grid in study.grids.values() for name in grid.data))
    data, sources = set(), dict(study.sources)
    for item in _items(only.get("data", ()), known):
        name, _, path = (item, "", "") if item in known else item.partition("=")
        for found in _chosen("data", [name], known):
            data.add(found)
            if path:
                sources[found] = DataSource(
                    str(located(path)), getattr(sources[found], "options", {})
                )
    labels = [_label(agent) for grid in study.grids.values() for agent in grid.agent]
    agents = _chosen("agent", _items(only.get("agent", ()), labels), labels)
    names = _chosen("grid", _items(only.get("grid", ()), study.grids), study.grids)
    seeds, rounds = only.get("seeds"), only.get("rounds")
    grids = {
        name: replace(
            grid,
            data=[each for each in grid.data if each in data or not data],
            agent=[each for each in grid.agent if _label(each) in agents],
            seeds=grid.seeds[: None if seeds is None else count("seeds", seeds)],
        )
        for name, grid in study.grids.items()
        if name in names
    }
    if not (grids := {name: grid for name, grid in grids.items() if len(grid)}):
        raise ValueError("no run of the study has that data, agent and grid together")
    most = None if rounds is None else count("rounds", rounds)
    return replace(study, grids=grids, sources=sources, max_rounds=most)


def _label(agent: object) -> str:
    return agent if isinstance(agent, str) else getattr(agent, "__name__", describe(agent))


def _items(names: Names, known: Iterable[str]) -> list[str]:
    """Names may also come in one string, with commas."""
    items = [names] if isinstance(names, str) else list(names)
    whole = {item for item in items if item in known or "=" in item}
    return [part for item in items for part in ([item] if item in whole else item.split(","))]


def _chosen(kind: str, wanted: Sequence[str], known: Iterable[str]) -> set[str]:
    """The names in `known` that are wanted, or all of them if `wanted` is empty."""
    names, chosen = list(dict.fromkeys(known)), []
    for want in wanted:
        short = want.strip().lower()
        found = [name for name in names if f"{name.lower()}:".startswith(f"{short}:")]
        if not (found := found or [x for x in names if short in (Path(x).name, Path(x).stem)]):
            raise ValueError(f"{kind}: the study has no {quoted(want)}; it has {some(names)}")
        chosen += found
    return set(chosen or names)
