"""One setting over several seeds: beside its baselines, or over a range of budgets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf import _core
from cbhf._parts.recipe import describe
from cbhf.agents import Agent, AgentLike, AgentRecipe
from cbhf.bandit import Bandit
from cbhf.data.dataset import Dataset
from cbhf.encoding.matrix import as_csr, lend
from cbhf.environments.candidates import CandidateData
from cbhf.experts import AnyExpert, Simulated
from cbhf.feedback import Feedback, FeedbackLike, FeedbackRecipe, as_feedback
from cbhf.gates import Budget, Gate, GateLike, GateRecipe, Never
from cbhf.scorecard import Scorecard, predict
from cbhf.simulation.problem import Data, Order, for_core, mean_rewards, pass_length, problem_of
from cbhf.simulation.rewards import Rewards, RewardsLike, as_rewards
from cbhf.simulation.run import PRESETS, Run, simulate, simulated_gate, under_preset

SHARES = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
NAMES = ("with the expert", "no expert")
"""The names of the settings whose runs `beside_baselines` gives."""
POINTS = 100

Summary = dict[str, Any]
Series = dict[str, NDArray[np.float64]]
Progress = Callable[[float], object]
"""Is called with the share of the work that is done."""


@dataclass(frozen=True)
class Setting:
    """The checked arguments of `simulate`, but for the data and the seed."""

    agent: AgentRecipe | Agent
    gate: GateRecipe | Gate
    feedback: FeedbackRecipe | Feedback
    expert: AnyExpert
    rounds: int | None
    rewards: Rewards
    order: Order

    @classmethod
    def of(
        cls,
        agent: AgentLike,
        gate: GateLike,
        feedback: FeedbackLike | None,
        expert: AnyExpert,
        rounds: int | None,
        preset: str | None,
        rewards: RewardsLike,
        order: Order,
    ) -> Self:
        """What `simulate` makes of these arguments."""
        agent, rounds = under_preset(preset, agent, rounds)
        feedback = as_feedback(feedback or PRESETS[preset])
        return cls(
            agent, simulated_gate(gate), feedback, expert, rounds, as_rewards(rewards), order
        )

    def describe(self, *, gate: bool) -> str:
        """The parts, in their short strings."""
        kinds = ("agent", "gate", "feedback") if gate else ("agent", "feedback")
        parts = ", ".join(f"{kind} {describe(getattr(self, kind))}" for kind in kinds)
        if isinstance(self.expert, Simulated) and not (
            self.expert.delay or self.expert.answers < 1
        ):
            return f"{parts}, expert quality {self.expert.quality:g}"
        return f"{parts}, expert {getattr(self.expert, '__name__', describe(self.expert))}"


@dataclass
class Repeats:
    """One setting over several seeds. It keeps no bandit, so its memory does not grow with them.

    Attributes:
        runs: Each run's summary, with its `seed` and its `experts`.
        series: Each run over time: the `round`, the `regret` and `questions` so far, and the mean
            `entropy`.
        scorecard: The first run's, on its held-out rows, where one was wanted and can be made.
    """

    runs: list[Summary]
    series: list[Series]
    scorecard: Scorecard | None = None


def beside_baselines(
    data: Data, setting: Setting, seeds: Sequence[int], progress: Progress, *, no_expert: bool
) -> tuple[Summary, list[Repeats]]:
    """Run a setting, and then the same agent with no expert if `no_expert` is true.

    Returns:
        The summary, which holds those of `no_expert` and `best_fixed`, and each setting's runs.
    """
    settings = [setting, replace(setting, gate=Never())][: 1 + no_expert]
    repeats = _repeat(data, settings, seeds, progress, scored=setting)
    ours, *alone = (_summary(each.runs) for each in repeats)
    fixed = _best_fixed(data, seeds, ours["rounds"], setting.order)
    return {**ours, "no_expert": alone[0] if alone else None, "best_fixed": fixed}, repeats


def budget_curve(
    data: Data, setting: Setting, seeds: Sequence[int], progress: Progress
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
        point["gain"] = (before["pseudo_regret"] - point["pseudo_regret"]) / more if more else None
        curve.append(point)
    return curve


def mean_trust(summary: Summary) -> list[float]:
    """The mean trust, what advice earned, and what the agent would have; empty if not known."""
    experts = [expert for run in summary["runs"] for expert in run["experts"].values()]
    records = [[expert[key] for key in ("trust", "earns", "agent_earns")] for expert in experts]
    known = [record for record in records if None not in record]
    return [float(np.mean(values)) for values in zip(*known, strict=True)]


def held_out(bandit: Bandit, test: Dataset | CandidateData) -> float:
    """The mean reward of the bandit's best action on these rows, as a simulation scores it.

    Actions are matched by name. One that `test` lacks earns 0.
    """
    if isinstance(test, CandidateData):
        return _core.held_out_reward(bandit._core, for_core(test))
    numbers = dict(zip(bandit.actions, bandit._columns.tolist(), strict=True))
    pairs = [(place, numbers[x]) for place, x in enumerate(test.actions) if x in numbers]
    shape = len(test.actions), max(numbers.values()) + 1
    renumber = sparse.csr_array((np.ones(len(pairs)), np.reshape(pairs, (-1, 2)).T), shape)
    labels = as_csr(test.labels @ renumber, "labels")
    rewards = None if test.rewards is None else np.ascontiguousarray(test.rewards @ renumber)
    table = None if rewards is None else (rewards, rewards)
    return _core.held_out_reward(bandit._core, (lend(test.features), lend(labels), table, None))


def _repeat(
    data: Data,
    settings: Sequence[Setting],
    seeds: Sequence[int],
    progress: Progress,
    scored: Setting | None = None,
) -> list[Repeats]:
    total = len(settings) * len(seeds) * (settings[0].rounds or pass_length(data))
    repeats, played = [Repeats([], []) for _ in settings], 0

    def tell(rounds: int) -> None:
        progress((played + rounds) / total)

    for setting, kept in zip(settings, repeats, strict=True):
        for seed in seeds:
            run = simulate(data, **vars(setting), seed=seed, progress=tell)
            alone = run.columns["reward"][~run.columns["asked"]]
            summary = {**run.summary, "reward_alone": float(alone.mean()) if len(alone) else None}
            kept.runs.append({**summary, "seed": seed, "experts": run.bandit.stats()["experts"]})
            has_labels = isinstance(data, Dataset) and data.rewards is None and run.test
            if setting is scored and has_labels and not kept.scorecard:
                kept.scorecard = Scorecard.of(predict(run.bandit, run.test))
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
        means[key] = values[0] if same else float(np.mean([x for x in values if x is not None]))
        known = len(values) > 1 and None not in values
        sds[key] = (0.0 if same else float(np.std(values, ddof=1))) if known else None
    return {**means, "sd": sds, "runs": runs}


def _series(run: Run) -> Series:
    edges = np.unique(np.linspace(0, run.summary["rounds"], POINTS + 1).astype(np.intp))
    regret, asked, entropy = (
        np.add.reduceat(run.columns[name], edges[:-1], dtype=np.float64)
        for name in ("pseudo_regret", "asked", "entropy")
    )
    totals = {"regret": regret.cumsum(), "questions": asked.cumsum()}
    return {"round": edges[1:].astype(np.float64), **totals, "entropy": entropy / np.diff(edges)}


def _best_fixed(data: Data, seeds: Sequence[int], rounds: int, order: Order) -> Summary:
    """What always playing the training rows' best action earns, on average over `rounds`.

    Candidates have no fixed action. There the `action` is None, and one is picked at random.
    """
    runs = []
    for seed in seeds:
        problem = problem_of(data, rounds, seed, order)
        train, test = problem.train, problem.test
        if isinstance(train, CandidateData):
            action, (reward, optimal) = None, train.mean_rewards()
            earned = test.mean_rewards()[0] if len(test) else None
        else:
            means, optimal = mean_rewards(train)
            best = int(means.argmax())
            action, reward = problem.data.actions[best], float(means[best])
            earned = float(mean_rewards(test)[0][best]) if len(test) else None
        regrets = dict.fromkeys(["regret", "pseudo_regret"], float(rounds * (optimal - reward)))
        runs.append({"reward": reward, **regrets, "held_out": earned})
    return {"action": action, "questions": 0, **_summary(runs)}
