"""Simulations over several seeds, beside their baselines, and over a range of budgets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbhf.data.dataset import Dataset
from cbhf.gates import Budget
from cbhf.simulation import Run, simulate, split

SHARES = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
POINTS = 100

Series = dict[str, NDArray[np.float64]]


@dataclass(frozen=True)
class Repeats:
    """One setting over several seeds. It keeps no bandit, so its memory does not grow with them."""

    runs: list[dict[str, Any]]
    """Each run's summary, with its `seed` and its `experts`."""
    series: list[Series]
    """Each run over time: `round`, total `regret` and `questions`, and mean `entropy`."""

    def summary(self) -> dict[str, Any]:
        """The means, with the standard deviations under `sd` and each seed under `runs`."""
        keys = [k for k in self.runs[0] if k not in ("seed", "experts")]
        columns = {key: [run[key] for run in self.runs] for key in keys}
        means = {key: _mean(values) for key, values in columns.items()}
        return {**means, "sd": {k: _sd(v) for k, v in columns.items()}, "runs": self.runs}


def _mean(values: list[Any]) -> Any:
    return values[0] if len(set(values)) == 1 else float(np.mean(values))


def _sd(values: list[Any]) -> float | None:
    return None if len(values) < 2 or None in values else float(np.std(values, ddof=1))


def _series(run: Run) -> Series:
    rounds = run.summary["rounds"]
    edges = np.unique(np.linspace(0, rounds, POINTS + 1).astype(np.intp))
    regret, asked, entropy = (
        np.add.reduceat(run.columns[name], edges[:-1], dtype=np.float64)
        for name in ("regret", "asked", "entropy")
    )
    totals = {"regret": regret.cumsum(), "questions": asked.cumsum()}
    return {"round": edges[1:].astype(np.float64), **totals, "entropy": entropy / np.diff(edges)}


def repeat(
    data: Dataset,
    seeds: Sequence[int],
    progress: Callable[[int], object] = lambda rounds: None,
    **settings: Any,
) -> Repeats:
    """`simulate` with these settings for each seed. `progress` is told of the rounds played."""
    runs, series, done = [], [], 0

    def advance(rounds: int) -> None:
        nonlocal done
        progress(rounds - done)
        done = rounds

    for seed in seeds:
        done = 0
        run = simulate(data, seed=seed, progress=advance, **settings)
        advance(run.summary["rounds"])
        runs.append({**run.summary, "seed": seed, "experts": run.bandit.stats()["experts"]})
        series.append(_series(run))
    return Repeats(runs, series)


def best_fixed_action(data: Dataset, seeds: Sequence[int], rounds: int) -> dict[str, Any]:
    """What always playing the training rows' commonest label earns, on average over `rounds`."""
    runs = []
    for seed in seeds:
        _, train, test = split(data, seed)
        shares = train.labels.sum(axis=0, dtype=np.float64) / len(train)
        best, labelled = int(shares.argmax()), np.mean(np.diff(train.labels.indptr) > 0)
        held_out = test.labels[:, [best]].nnz / len(test) if len(test) else None
        regret = float(rounds * (labelled - shares[best]))
        runs.append({"reward": float(shares[best]), "regret": regret, "held_out": held_out})
    return {"action": data.actions[best], "questions": 0, **Repeats(runs, []).summary()}


def budget_curve(
    data: Dataset, seeds: Sequence[int], shares: Sequence[float] = SHARES, **settings: Any
) -> list[dict[str, Any]]:
    """How many questions are worth paying for: the summary under `budget:SHARE`, for each share.

    `gain` is the online reward that each question added, beyond those of the share before.
    """
    curve: list[dict[str, Any]] = []
    for share in shares:
        point = {"share": share, **repeat(data, seeds, gate=Budget(share), **settings).summary()}
        before = curve[-1] if curve else point
        more = point["questions"] - before["questions"]
        point["gain"] = (before["regret"] - point["regret"]) / more if more else None
        curve.append(point)
    return curve
