"""A study's points, and the distinct jobs that they need."""

import hashlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import invalidate_caches
from itertools import product
from typing import Any

import numpy as np

from cbhf import __version__
from cbhf.agents import AgentRecipe, as_agent
from cbhf.data.dataset import Dataset
from cbhf.experts import Simulated
from cbhf.gates import Budget, Entropy, First, Periodic, Random
from cbhf.recipe import to_json
from cbhf.simulation import Rewards, split
from cbhf.study.job import Job
from cbhf.study.parts import RESOLVERS, Part, part_of
from cbhf.study.sources import digest
from cbhf.study.spec import Grid, Study

_USUAL = vars(Rewards())
_NEVER, _ALWAYS = part_of("gate", "never"), part_of("gate", "always")
_ANY_FEEDBACK, _ANY_EXPERT = part_of("feedback", "ar"), part_of("expert", 1.0)


@dataclass
class Plan:
    """All that a sweep will do."""

    study: Study
    points: list[dict[str, Any]] = field(default_factory=list)
    """The settings as the study gives them, each with the `key` of its job."""
    jobs: dict[str, Job] = field(default_factory=dict)
    data: dict[str, Dataset] = field(default_factory=dict)
    """By checksum."""
    notes: list[str] = field(default_factory=list)


def plan_of(study: Study) -> Plan:
    """Check every part, read every data set once, and find the distinct jobs."""
    sys.path += [str(folder) for folder in study.folders if str(folder) not in sys.path]
    invalidate_caches()
    grids = [(grid, _checked(grid)) for grid in study.grids.values()]
    plan, checksums = Plan(study), {}
    for name in dict.fromkeys(name for grid, _ in grids for name in grid.data):
        source = study.sources[name]
        data = source if isinstance(source, Dataset) else source.open()
        if not len(data):
            raise ValueError(f"data: {name} has no rows")
        checksums[name] = checksum(data)
        plan.data[checksums[name]] = data
        plan.notes += [f"{name}: {note}" for note in data.notes]

    points: dict[tuple[Any, ...], dict[str, Any]] = {}
    for grid, parts in grids:
        for name in grid.data:
            for point, job in _points(grid, parts, name, checksums[name], plan):
                points.setdefault((job.key, name, *(point[kind] for kind in RESOLVERS)), point)
                plan.jobs.setdefault(job.key, job)
    plan.points, plan.notes = list(points.values()), list(dict.fromkeys(plan.notes))
    return plan


def checksum(data: Dataset) -> str:
    """SHA-256 of all that a run sees of the data, whatever file it came from."""
    found = hashlib.sha256(to_json(list(data.actions)).encode() + data.encoder.state())
    for part in (data, data.test):
        for matrix in () if part is None else (part.features, part.labels):
            found.update(repr(tuple(map(int, matrix.shape))).encode())
            found.update(matrix.indptr.astype("<i8").data)
            found.update(np.ascontiguousarray(matrix.indices, "<i4").data)
            found.update(np.ascontiguousarray(matrix.data, "<f4").data)
    return found.hexdigest()


def _checked(grid: Grid) -> list[list[Part]]:
    """The grid's agents, gates, feedback and experts."""
    specs = {kind: getattr(grid, kind) for kind in RESOLVERS}
    usual = "ar" if grid.preset else "teach"
    specs["feedback"] = [usual if spec is None else spec for spec in grid.feedback]
    parts = [[part_of(kind, spec) for spec in specs[kind]] for kind in RESOLVERS]
    for gate in parts[1]:
        if isinstance(gate.recipe, Budget) and isinstance(gate.recipe.share, str):
            raise ValueError(f"gate {gate.label}: a study has no clock; give a share of the rounds")
    return parts


def _points(
    grid: Grid, parts: list[list[Part]], name: str, data_sum: str, plan: Plan
) -> Iterator[tuple[dict[str, Any], Job]]:
    data, (agents, gates, feedbacks, experts) = plan.data[data_sum], parts
    actions, one_pass = len(data.actions), len(split(data, 0)[0])
    if idle := [g.label for g in gates if isinstance(g.recipe, Entropy) and not _asks(g, actions)]:
        limit = f"entropy is at most ln {actions} = {np.log(actions):.2f}"
        plan.notes.append(f"{name}: {limit}, so these never ask: {', '.join(idle)}")

    for agent, rewards, length in product(agents, grid.rewards, grid.rounds):
        learner, rounds = agent, length or one_pass
        if grid.preset and isinstance(recipe := as_agent(agent.spec()), AgentRecipe):
            learner, rounds = part_of("agent", recipe.paper()), length or recipe.paper_rounds
        rounds = min(rounds, plan.study.most_rounds or rounds)
        shared = {
            "data": name,
            "agent": agent.label,
            "preset": grid.preset,
            "rewards": ",".join(f"{k}={v}" for k, v in vars(rewards).items() if v != _USUAL[k]),
            "rounds": rounds,
            "evaluations": grid.evaluations,
            "baseline": grid.baseline,
            "actions": actions,
            "checksum": data_sum,
            "version": __version__,
        }
        numbers = [*map(float, vars(rewards).values()), rounds, grid.evaluations]
        for gate, feedback, expert in product(gates, feedbacks, experts):
            same = learner, *_simplest(gate, feedback, expert, actions)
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
                job = Job(key, data_sum, *same, rewards, rounds, grid.evaluations, seed)
                yield point | {"seed": seed, "key": key}, job


def _asks(gate: Part, actions: int) -> bool:
    return not (gate.recipe and gate.recipe.never_asks(actions))


def _simplest(gate: Part, feedback: Part, expert: Part, actions: int) -> tuple[Part, Part, Part]:
    """The one setting that stands for all those which must give the same run."""
    if not _asks(gate, actions):
        # Feedback of the user's own may change a reward even without advice.
        return _NEVER, _ANY_FEEDBACK if feedback.recipe else feedback, _ANY_EXPERT
    if gate.recipe in (Periodic(1), Random(1), First(1)):
        gate = _ALWAYS
    if expert.recipe == Simulated(1.0, mistakes="plausible"):
        expert = _ANY_EXPERT
    return gate, feedback, expert
