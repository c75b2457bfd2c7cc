"""One setting over several seeds: beside its baselines, or over a range of budgets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cbhf._parts.recipe import describe
from cbhf.agents import Agent, AgentLike, AgentRecipe
from cbhf.bandit import Bandit
from cbhf.data.dataset import Dataset
from cbhf.experts import Simulated
from cbhf.feedback import Feedback, FeedbackLike, FeedbackRecipe, as_feedback
from cbhf.gates import Budget, Gate, GateLike, GateRecipe, Never
from cbhf.simulation.run import (
    PRESETS,
    Run,
    pass_length,
    simulate,
    simulated_gate,
    split,
    under_preset,
)

SHARES = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
NAMES = ("with the expert", "no expert")
"""Of the runs that `beside_baselines` gives."""
POINTS = 100
SCORES_AT_ONCE = 1 << 22

Summary = dict[str, Any]
Series = dict[str, NDArray[np.float64]]
Progress = Callable[[float], object]
"""Is told the share of the work that is done."""


@dataclass(frozen=True)
class Setting:
    """The checked arguments of `simulate`, but for the data and the seed."""

    agent: AgentRecipe | Agent
    gate: GateRecipe | Gate
    feedback: FeedbackRecipe | Feedback
    expert: Simulated
    rounds: int | None

    @classmethod
    def of(
        cls,
        agent: AgentLike,
        gate: GateLike,
        feedback: FeedbackLike | None,
        expert: Simulated,
        rounds: int | None,
        preset: str | None,
    ) -> Self:
        """What `simulate` makes of these arguments."""
        agent, rounds = under_preset(preset, agent, rounds)
        feedback = as_feedback(feedback or PRESETS[preset])
        return cls(agent, simulated_gate(gate), feedback, expert, rounds)

    def describe(self, *, gate: bool) -> str:
        """The parts, in their short strings."""
        kinds = ("agent", "gate", "feedback") if gate else ("agent", "feedback")
        parts = ", ".join(f"{kind} {describe(getattr(self, kind))}" for kind in kinds)
        return f"{parts}, expert quality {self.expert.quality:g}"


@dataclass(frozen=True)
class Repeats:
    """One setting over several seeds. It keeps no bandit, so its memory does not grow with them."""

    runs: list[Summary]
    """Each with its `seed` and its `experts`."""
    series: list[Series]
    """Each run over time: `round`, total `regret` and `questions`, and mean `entropy`."""


def beside_baselines(
    data: Dataset, setting: Setting, seeds: Sequence[int], progress: Progress, *, no_expert: bool
) -> tuple[Summary, list[Repeats]]:
    """The summary, with those of `no_expert` and `best_fixed`; and the runs of the first two."""
    settings = [setting, replace(setting, gate=Never())][: 1 + no_expert]
    repeats = _repeat(data, settings, seeds, progress)
    ours, *alone = (_summary(each.runs) for each in repeats)
    fixed = _best_fixed(data, seeds, ours["rounds"])
    return {**ours, "no_expert": alone[0] if alone else None, "best_fixed": fixed}, repeats


def budget_curve(
    data: Dataset, setting: Setting, seeds: Sequence[int], progress: Progress
) -> list[Summary]:
    """How many questions are worth paying for: the summary under `budget:SHARE`, for each share.

    `gain` is the online reward that each question added, beyond those of the share before.
    """
    settings = [replace(setting, gate=Budget(share)) for share in SHARES]
    curve: list[Summary] = []
    for share, repeats in zip(SHARES, _repeat(data, settings, seeds, progress), strict=True):
        point = {"share": share, **_summary(repeats.runs)}
        before = curve[-1] if curve else point
        more = point["questions"] - before["questions"]
        point["gain"] = (before["regret"] - point["regret"]) / more if more else None
        curve.append(point)
    return curve


def mean_trust(summary: Summary) -> list[float]:
    """The mean trust, what advice earned, and what the agent would have; empty if not known."""
    experts = [expert for run in summary["runs"] for expert in run["experts"].values()]
    records = [[expert[key] for key in ("trust", "earns", "agent_earns")] for expert in experts]
    known = [record for record in records if None not in record]
    return [float(np.mean(values)) for values in zip(*known, strict=True)]


def held_out(bandit: Bandit, test: Dataset) -> float:
    """The share of rows whose best action is among their labels."""
    places = {action: place for place, action in enumerate(bandit.actions)}
    right, step = 0.0, max(1, SCORES_AT_ONCE // len(places))
    for start in range(0, len(test), step):
        best = [places[x] for x in bandit.assess(test.features[start : start + step]).best]
        right += float(test.labels[np.arange(start, start + len(best)), np.array(best)].sum())
    return right / len(test)


def _repeat(
    data: Dataset, settings: Sequence[Setting], seeds: Sequence[int], progress: Progress
) -> list[Repeats]:
    total = len(settings) * len(seeds) * (settings[0].rounds or pass_length(data))
    repeats, played = [Repeats([], []) for _ in settings], 0

    def tell(rounds: int) -> None:
        progress((played + rounds) / total)

    for setting, kept in zip(settings, repeats, strict=True):
        for seed in seeds:
            run = simulate(data, **vars(setting), seed=seed, progress=tell)
            kept.runs.append(
                {**run.summary, "seed": seed, "experts": run.bandit.stats()["experts"]}
            )
            kept.series.append(_series(run))
            played += run.summary["rounds"]
            tell(0)
    return repeats


def _summary(runs: list[Summary]) -> Summary:
    """The means, with the standard deviations under `sd` and each seed under `runs`."""
    means, sds = {}, {}
    for key in [key for key in runs[0] if key not in ("seed", "experts")]:
        values = [run[key] for run in runs]
        same = len(set(values)) == 1
        means[key] = values[0] if same else float(np.mean(values))
        known = len(values) > 1 and None not in values
        sds[key] = (0.0 if same else float(np.std(values, ddof=1))) if known else None
    return {**means, "sd": sds, "runs": runs}


def _series(run: Run) -> Series:
    edges = np.unique(np.linspace(0, run.summary["rounds"], POINTS + 1).astype(np.intp))
    regret, asked, entropy = (
        np.add.reduceat(run.columns[name], edges[:-1], dtype=np.float64)
        for name in ("regret", "asked", "entropy")
    )
    totals = {"regret": regret.cumsum(), "questions": asked.cumsum()}
    return {"round": edges[1:].astype(np.float64), **totals, "entropy": entropy / np.diff(edges)}


def _best_fixed(data: Dataset, seeds: Sequence[int], rounds: int) -> Summary:
    """What always playing the training rows' commonest label earns, on average over `rounds`."""
    runs = []
    for seed in seeds:
        _, train, test = split(data, seed)
        shares = train.labels.sum(axis=0, dtype=np.float64) / len(train)
        best, labelled = int(shares.argmax()), np.mean(np.diff(train.labels.indptr) > 0)
        earned = test.labels[:, [best]].nnz / len(test) if len(test) else None
        regret = float(rounds * (labelled - shares[best]))
        runs.append({"reward": float(shares[best]), "regret": regret, "held_out": earned})
    return {"action": data.actions[best], "questions": 0, **_summary(runs)}
