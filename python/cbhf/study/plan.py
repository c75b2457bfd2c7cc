"""A study's points, and the distinct jobs that they need."""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from importlib import invalidate_caches
from itertools import product
from typing import Any

import numpy as np

from cbhf import __version__
from cbhf._parts.recipe import to_json
from cbhf._support.messages import counted, quoted
from cbhf.agents import AgentRecipe
from cbhf.data.dataset import Dataset
from cbhf.environments.candidates import CandidateData
from cbhf.experts import Simulated
from cbhf.gates import Entropy, First, Periodic, Random
from cbhf.simulation.problem import AnyDataset, pass_length, problem_of
from cbhf.simulation.run import PRESETS, under_preset
from cbhf.study.job import Job, StudyData, unpacked
from cbhf.study.modules import digest
from cbhf.study.parts import RESOLVERS, StudyPart, part_of
from cbhf.study.sources import DataSource
from cbhf.study.spec import Grid, Study
from cbhf.study.typos import nearest

_NEVER, _ALWAYS = part_of("gate", "never"), part_of("gate", "always")
_ANY_FEEDBACK, _ANY_EXPERT = part_of("feedback", "ar"), part_of("expert", 1.0)


@dataclass
class Plan:
    """Everything that a sweep will do.

    Attributes:
        points: The settings as the study gives them, each with the `key` of its job.
        jobs: The distinct runs, by key.
        data: The data sets, by checksum.
        notes: Lines for the user, such as what a reader did to a file.
    """

    study: Study
    points: list[dict[str, Any]] = field(default_factory=list)
    jobs: dict[str, Job] = field(default_factory=dict)
    data: dict[str, StudyData] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def plan_of(study: Study) -> Plan:
    """Check every part, read every data set once, and find the distinct jobs."""
    sys.path += [str(folder) for folder in study.folders if str(folder) not in sys.path]
    invalidate_caches()
    grids = [(grid, _checked(grid)) for grid in study.grids.values()]
    _refuse_duplicate_labels(grids)
    plan, checksums = Plan(study), {}
    for name in dict.fromkeys(name for grid, _ in grids for name in grid.data):
        data = _opened(study, name)
        checksums[name] = checksum(data)
        plan.data[checksums[name]] = data
        if isinstance(data, AnyDataset):
            plan.notes += [f"{name}: {note}" for note in data.notes]

    points: dict[tuple[Any, ...], dict[str, Any]] = {}
    for grid, parts in grids:
        for name in grid.data:
            for point, job in _points(grid, parts, name, checksums[name], plan):
                same = job.key, name, *(point[kind] for kind in RESOLVERS)
                points.setdefault(same, point)["baseline"] |= grid.baseline
                plan.jobs.setdefault(job.key, job)
    plan.points, plan.notes = list(points.values()), list(dict.fromkeys(plan.notes))
    return plan


def checksum(data: StudyData) -> str:
    """SHA-256 of all that a run sees of the data, whatever file it came from."""
    if isinstance(data, StudyPart):
        return hashlib.sha256(data.identity.encode()).hexdigest()
    if isinstance(data, Dataset):
        found = hashlib.sha256(to_json(list(data.actions)).encode() + data.encoder.state())
    else:
        found = hashlib.sha256(data.encoder.state() + data.candidate_encoder.state())
    for part in [data] if data.test is None else [data, data.test]:
        if isinstance(part, CandidateData):
            found.update(to_json([part.sizes.tolist(), part.ids]).encode())
            matrices = part.contexts, part.candidates
        else:
            matrices = part.features, part.labels
        for matrix in matrices:
            found.update(repr(tuple(map(int, matrix.shape))).encode())
            found.update(matrix.indptr.astype("<i8").data)
            found.update(np.ascontiguousarray(matrix.indices, "<i4").data)
            found.update(np.ascontiguousarray(matrix.data, "<f4").data)
        if part.rewards is not None:
            found.update(np.ascontiguousarray(part.rewards, "<f8").data)
    return found.hexdigest()


def _opened(study: Study, name: str) -> StudyData:
    source = study.sources[name]
    if not isinstance(source, AnyDataset | DataSource):
        return part_of("environment", source)
    try:
        data = source.open() if isinstance(source, DataSource) else source
    except FileNotFoundError as error:
        hint = nearest(name, study.sources.keys() - {name})
        raise FileNotFoundError(f"{error}; {hint}" if hint else str(error)) from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"data {quoted(name)}: {error}") from None
    if not len(data):
        raise ValueError(f"data {quoted(name)}: has no rows")
    return data


def _checked(grid: Grid) -> list[list[StudyPart]]:
    """The grid's agents, gates, feedback and experts."""
    specs = {kind: getattr(grid, kind) for kind in RESOLVERS}
    specs["feedback"] = [PRESETS[grid.preset] if spec is None else spec for spec in grid.feedback]
    agents = [_agent(spec, grid.preset) for spec in specs.pop("agent")]
    return [agents, *([part_of(kind, spec) for spec in specs[kind]] for kind in specs)]


def _agent(spec: Any, preset: str | None) -> StudyPart:
    """The agent as it will play, under the label that the study gives it."""
    given = part_of("agent", spec)
    if not preset or not isinstance(recipe := under_preset(preset, spec, None)[0], AgentRecipe):
        return given
    # The short string leaves out a default value, though under a preset that makes a difference.
    label = spec if given.recipe and recipe != given.recipe.paper() else given.label
    return replace(part_of("agent", recipe), label=label)


def _refuse_duplicate_labels(grids: Iterable[tuple[Grid, list[list[StudyPart]]]]) -> None:
    """A results folder tells points apart by their labels, so one would hide the other."""
    identities: dict[object, str] = {}
    for grid, parts in grids:
        for kind, some in zip(RESOLVERS, parts, strict=True):
            for part in some:
                first = identities.setdefault((grid.preset, kind, part.label), part.identity)
                if first != part.identity:
                    raise ValueError(f"{kind}: two are called {quoted(part.label)}; rename one")


def _points(
    grid: Grid, parts: list[list[StudyPart]], name: str, data_sum: str, plan: Plan
) -> Iterator[tuple[dict[str, Any], Job]]:
    data, (agents, gates, feedbacks, experts) = unpacked(plan.data[data_sum]), parts
    rows = data if isinstance(data, AnyDataset) else problem_of(data, 1, 0).data
    actions = len(rows.actions) if isinstance(rows, Dataset) else int(rows.sizes.max())
    if idle := [g.label for g in gates if isinstance(g.recipe, Entropy) and not _asks(g, actions)]:
        never = f"so these never ask: {', '.join(idle)}"
        plan.notes.append(f"{name}: {Entropy.ceiling(actions)}, {never}")

    for agent, rewards, order, length in product(agents, grid.rewards, grid.order, grid.rounds):
        rounds = under_preset(grid.preset, agent.spec(), length)[1] if grid.preset else length
        rounds = rounds or pass_length(data)
        rounds = min(rounds, plan.study.max_rounds or rounds)
        if isinstance(data, AnyDataset) and rounds > (size := pass_length(data)):
            unit = "training row" if isinstance(data, Dataset) else "training round"
            plan.notes.append(f"{name}: longer runs repeat its {counted(size, unit)}")
        shared = {
            "data": name,
            "agent": agent.label,
            "preset": grid.preset,
            "rewards": str(rewards),
            "order": order,
            "rounds": rounds,
            "evaluations": grid.evaluations,
            "baseline": grid.baseline,
            "actions": actions,
            "checksum": data_sum,
            "version": __version__,
        }
        numbers = [*map(float, vars(rewards).values()), rounds, grid.evaluations, order]
        for gate, feedback, expert in product(gates, feedbacks, experts):
            same = agent, *_canonical(gate, feedback, expert, actions)
            identity = to_json([__version__, data_sum, [p.identity for p in same], numbers])
            point = shared | {
                "gate": gate.label,
                "feedback": feedback.label,
                "expert": expert.label,
                "threshold": gate.recipe.threshold if isinstance(gate.recipe, Entropy) else None,
                "quality": getattr(expert.recipe, "quality", None),
                "asks": _asks(gate, actions),
                "sources": sorted({s for p in (agent, gate, feedback, expert) for s in p.sources}),
            }
            for seed in grid.seeds:
                key = digest(f"{identity}{seed}".encode())
                job = Job(key, data_sum, *same, rewards, order, rounds, grid.evaluations, seed)
                yield point | {"seed": seed, "key": key}, job


def _asks(gate: StudyPart, actions: int) -> bool:
    return not (gate.recipe and gate.recipe.never_asks(actions))


def _canonical(
    gate: StudyPart, feedback: StudyPart, expert: StudyPart, actions: int
) -> tuple[StudyPart, StudyPart, StudyPart]:
    """One setting to stand for all those that must give the same run, so that they share it."""
    if not _asks(gate, actions):
        # Feedback of the user's own may change a reward even without advice.
        return _NEVER, _ANY_FEEDBACK if feedback.recipe else feedback, _ANY_EXPERT
    if gate.recipe in (Periodic(1), Random(1), First(1)):
        gate = _ALWAYS
    if expert.recipe == Simulated(1.0, mistakes="plausible"):
        expert = _ANY_EXPERT
    return gate, feedback, expert
