"""A simulation: the live bandit, fed from a labelled data set."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from cbhf import _core
from cbhf._parts.adapters import expert_part
from cbhf._parts.recipe import to_json
from cbhf._support.arguments import choice, count, number
from cbhf.agents import Agent, AgentLike, AgentRecipe, as_agent
from cbhf.bandit import Bandit
from cbhf.data.dataset import Dataset
from cbhf.encoding.matrix import lend
from cbhf.experts import ExpertLike, as_expert
from cbhf.feedback import FeedbackLike
from cbhf.gates import Budget, Entropy, Gate, GateLike, GateRecipe, as_gate

if TYPE_CHECKING:
    import polars as pl

MAX_ROUNDS = 200_000_000
PRESETS: dict[str | None, str] = {None: "teach", "paper": "ar"}
"""Each preset, with the feedback that it takes unless one is given."""


class NeverAsksWarning(UserWarning):
    """An entropy threshold lies above any entropy that the data's actions allow."""


@dataclass(frozen=True, kw_only=True)
class Rewards:
    """How rewards reach the bandit. Reported reward and regret stay those of the labels, 0 or 1.

    A right action pays `high` with probability `pays`, and anything else pays `low`. A share
    `arrive` of the rewards comes, `delay` rounds late.
    """

    delay: int = 0
    arrive: float = 1.0
    pays: float = 1.0
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        count("delay", self.delay, 0)
        number("arrive", self.arrive, 0, 1)
        number("pays", self.pays, 0, 1)
        number("high", self.high, number("low", self.low), above=True)


@dataclass(frozen=True, eq=False)
class Run:
    """The result of a simulation."""

    summary: dict[str, Any]
    """rounds, questions, reward (mean a round), regret, regret_asked, regret_unasked (totals),
    held_out, seconds (the loop alone), rounds_per_second and window."""
    bandit: Bandit
    data: Dataset = field(repr=False)
    columns: dict[str, NDArray[Any]] = field(repr=False)
    """The trace as NumPy arrays, but for `round` and `advice`."""
    _advice: tuple[NDArray[Any], NDArray[Any], NDArray[Any]] = field(repr=False)
    _curve: list[tuple[int, float, float]] = field(repr=False)

    @cached_property
    def trace(self) -> "pl.DataFrame":
        """One row a round. Actions are places in `data.actions`, and `row` is a row of `data`.

        `action` was played and `own` was the agent's choice. `probability` is null where the
        expert chose, and `advice` where there was no answer.
        """
        import polars as pl

        rounds, ends, advised = self._advice
        slices = {"round": rounds, "end": ends, "size": np.diff(ends.astype(np.int64), prepend=0)}
        answers = pl.DataFrame(slices).cast(pl.Int64)
        end, size = pl.col("end"), pl.col("size")
        places = pl.int_ranges(end - size, end)
        advice = places.list.eval(pl.lit(pl.Series(advised)).gather(pl.element()))
        trace = pl.DataFrame({"round": np.arange(self.summary["rounds"]), **self.columns})
        return trace.with_columns(pl.col("probability").fill_nan(None)).join(
            answers.select("round", advice=advice), on="round", how="left", maintain_order="left"
        )

    @cached_property
    def curve(self) -> "pl.DataFrame":
        """Held-out reward every `evaluate_every` rounds: `greedy`, and `sampled` by the policy."""
        import polars as pl

        schema = {"round": pl.Int64, "greedy": pl.Float64, "sampled": pl.Float64}
        return pl.DataFrame(self._curve, schema=schema, orient="row")


@dataclass(frozen=True, eq=False)
class Prepared:
    """A simulation whose arguments have been checked, ready for the core."""

    bandit: Bandit
    data: Dataset
    rows: NDArray[np.intp]
    """The rows of `data` that are trained on."""
    expert: object
    plan: str
    train: tuple[_core.Matrix, _core.Matrix]
    test: tuple[_core.Matrix, _core.Matrix] | None

    def finished(self, results: dict[str, Any]) -> Run:
        """The run that the core's results stand for."""
        columns = {**results["columns"], "row": self.rows[results["columns"]["row"]]}
        summary, advice, curve = results["summary"], results["advice"], results["curve"]
        return Run(summary, self.bandit, self.data, columns, advice, curve)


def pass_length(data: Dataset) -> int:
    """How many rows are trained on. Without `data.test`, a fifth is held out."""
    return len(data) - (len(data) // 5 if data.test is None else 0)


def held_out_rows(data: Dataset, seed: int) -> NDArray[np.intp]:
    """The numbers of the rows that are not trained on."""
    return np.sort(
        np.random.default_rng(seed).permutation(len(data))[: len(data) - pass_length(data)]
    )


def split(data: Dataset, seed: int) -> tuple[NDArray[np.intp], Dataset, Dataset]:
    """The numbers of the training rows, those rows, and the held-out ones."""
    if data.test is not None:
        return np.arange(len(data)), data, data.test
    held_out = held_out_rows(data, seed)
    rows = np.delete(np.arange(len(data)), held_out)
    return rows, data.take(rows), data.take(held_out)


def under_preset(
    preset: str | None, agent: AgentLike, rounds: int | None
) -> tuple[AgentRecipe | Agent, int | None]:
    """The agent that will play, and its rounds; None for one pass."""
    choice("preset", preset, PRESETS)
    recipe = as_agent(agent)
    rounds = None if rounds is None else count("rounds", rounds, 1, MAX_ROUNDS)
    if not (preset and isinstance(recipe, AgentRecipe)):
        return recipe, rounds
    # `paper` cannot tell a setting that was given its default value from one that was left out.
    return replace(recipe.paper(), **recipe.named_in(agent)), rounds or recipe.paper_rounds


def simulated_gate(gate: GateLike) -> GateRecipe | Gate:
    """The gate, unless it needs a clock."""
    if isinstance(gate := as_gate(gate), Budget) and isinstance(gate.share, str):
        raise ValueError(f"gate {gate}: a simulation has no clock, so give a share of the rounds")
    return gate


def prepare(
    data: Dataset,
    agent: AgentLike = "softmax",
    gate: GateLike = "budget",
    feedback: FeedbackLike | None = None,
    expert: ExpertLike = 0.9,
    rounds: int | None = None,
    seed: int = 0,
    *,
    rewards: Rewards | None = None,
    evaluate_every: int | None = None,
    preset: Literal["paper"] | None = None,
) -> Prepared:
    """Check the arguments of `simulate`, and make its fresh bandit."""
    if not isinstance(data, Dataset):
        raise TypeError(f"data must be a Dataset, from cbhf.load or cbhf.read, not {data!r:.60}")
    if not isinstance(rewards, Rewards | None):
        raise TypeError(f"rewards must be a cbhf.Rewards, not {rewards!r}")
    agent, rounds = under_preset(preset, agent, rounds)
    gate, expert = simulated_gate(gate), as_expert(expert)
    if isinstance(gate, Entropy) and gate.never_asks(actions := len(data.actions)):
        message = f"gate {gate} never asks: {gate.ceiling(actions)}"
        warnings.warn(message, NeverAsksWarning, stacklevel=3)

    rows, train, test = split(data, count("seed", seed, 0, 2**64 - 1))
    if not len(train):
        raise ValueError("data has no rows")
    rounds = rounds or len(train)
    every = None if evaluate_every is None else count("evaluate_every", evaluate_every)
    plan = {"rounds": rounds, "evaluate_every": every, "rewards": vars(rewards or Rewards())}
    feedback = PRESETS[preset] if feedback is None else feedback
    return Prepared(
        Bandit(data.actions, agent, gate, feedback, horizon=rounds, seed=seed, embed=data.encoder),
        data,
        rows,
        expert_part(expert, data, rows),
        to_json(plan),
        (lend(train.features), lend(train.labels)),
        (lend(test.features), lend(test.labels)) if len(test) else None,
    )


def simulate(
    data: Dataset,
    agent: AgentLike = "softmax",
    gate: GateLike = "budget",
    feedback: FeedbackLike | None = None,
    expert: ExpertLike = 0.9,
    rounds: int | None = None,
    seed: int = 0,
    *,
    progress: Callable[[int], object] | None = None,
    rewards: Rewards | None = None,
    evaluate_every: int | None = None,
    preset: Literal["paper"] | None = None,
) -> Run:
    """Play a fresh bandit through one shuffled pass of `data`, or through `rounds`.

    `feedback` is "teach" unless given. `expert` is a quality, an expert or a callable. Without
    `data.test`, a seeded fifth of the rows is held out. `preset="paper"` takes the paper's
    settings for the agent, its run length and "ar". `progress` is told the rounds done.

    >>> import cbhf
    >>> run = cbhf.simulate(cbhf.load("demo"), gate="periodic:10", rounds=1000)
    >>> run.summary["questions"], len(run.trace)
    (100, 1000)
    """
    options: Any = {"rewards": rewards, "evaluate_every": evaluate_every, "preset": preset}
    ready = prepare(data, agent, gate, feedback, expert, rounds, seed, **options)
    core = ready.bandit._core
    results = _core.simulate(core, ready.expert, ready.plan, ready.train, ready.test, progress)
    if ready.bandit.stats()["memory_full"]:
        message = "the agent's memory became full, which limited its learning; raise its memory_mb"
        warnings.warn(message, stacklevel=2)
    return ready.finished(results)
