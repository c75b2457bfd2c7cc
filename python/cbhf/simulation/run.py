"""A simulation: the live bandit, fed from a data set or an environment."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from cbhf import _core
from cbhf._parts.recipe import to_json
from cbhf._support import notebook
from cbhf._support.arguments import choice, count
from cbhf.agents import Agent, AgentLike, AgentRecipe, as_agent
from cbhf.bandit import Bandit
from cbhf.environments.candidates import CandidateData
from cbhf.experts import ExpertLike, as_expert
from cbhf.feedback import FeedbackLike
from cbhf.gates import Entropy, Gate, GateLike, GateRecipe, as_gate
from cbhf.simulation.expert_part import expert_part
from cbhf.simulation.problem import (
    ORDERS,
    Data,
    Order,
    Problem,
    Rounds,
    for_core,
    is_data,
    problem_of,
)
from cbhf.simulation.rewards import RewardsLike, as_rewards

if TYPE_CHECKING:
    import polars as pl

MAX_ROUNDS = 200_000_000
PRESETS: dict[str | None, str] = {None: "teach", "paper": "ar"}
"""Each preset, with the feedback that it takes unless one is given."""


class NeverAsksWarning(UserWarning):
    """An entropy threshold lies above any entropy that the data's actions allow."""


@dataclass(frozen=True, eq=False)
class Run:
    """The result of a simulation.

    Attributes:
        summary: `rounds`, `questions`, `reward` (the mean a round), `held_out`, and the totals
            `regret` and `pseudo_regret`, each also split into `_asked` and `_unasked`. `seconds`
            and `rounds_per_second` time the loop alone, which decided `window` rounds at a time.
        bandit: The trained bandit.
        data: The data set, or the rows that were drawn from the environment.
        columns: The trace as NumPy arrays, without `round` and `advice`.
        test: The rows that were held out.
    """

    summary: dict[str, Any]
    bandit: Bandit
    data: Rounds = field(repr=False)
    columns: dict[str, NDArray[Any]] = field(repr=False)
    test: Rounds = field(repr=False)
    _advice: tuple[NDArray[Any], NDArray[Any], NDArray[Any]] = field(repr=False)
    _curve: list[tuple[int, float, float]] = field(repr=False)

    @cached_property
    def trace(self) -> "pl.DataFrame":
        """One row a round. Actions are places in `data.actions`, and `row` is a row of `data`.

        With candidates, actions are positions in their round. `action` was played and `own` was the
        agent's choice. `probability` is null where the expert chose, and `advice` where
        there was no answer.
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

    def _repr_html_(self) -> str:
        return notebook.of_run(self.data.name, self.bandit.settings.describe(), self.summary)


@dataclass(frozen=True, eq=False)
class Prepared:
    """A simulation whose arguments have been checked, ready for the core."""

    bandit: Bandit
    problem: Problem
    expert: object
    plan: str

    def core_arguments(self) -> tuple[Any, object, str, Any, Any]:
        """The bandit, the expert, the plan, and the training and held-out rows."""
        train, test = self.problem.train, self.problem.test
        rows = for_core(train, self.problem.paid), for_core(test) if len(test) else None
        return self.bandit._core, self.expert, self.plan, *rows

    def finished(self, results: dict[str, Any]) -> Run:
        """The `Run` that holds the core's results."""
        columns = {**results["columns"], "row": self.problem.rows[results["columns"]["row"]]}
        summary, advice, curve = results["summary"], results["advice"], results["curve"]
        return Run(
            summary, self.bandit, self.problem.data, columns, self.problem.test, advice, curve
        )


def under_preset(
    preset: str | None, agent: AgentLike, rounds: int | None
) -> tuple[AgentRecipe | Agent, int | None]:
    """The agent that will play under this preset, and its rounds, or None for the default."""
    choice("preset", preset, PRESETS)
    recipe = as_agent(agent)
    rounds = None if rounds is None else count("rounds", rounds, 1, MAX_ROUNDS)
    if not (preset and isinstance(recipe, AgentRecipe)):
        return recipe, rounds
    # `paper` cannot tell a setting that was given its default value from one that was left out.
    return replace(recipe.paper(), **recipe.named_in(agent)), rounds or recipe.paper_rounds


def simulated_gate(gate: GateLike) -> GateRecipe | Gate:
    """The gate that `gate` stands for. One that needs a clock is refused."""
    gate = as_gate(gate)
    if isinstance(gate, GateRecipe) and gate.needs_clock:
        raise ValueError(f"gate {gate}: a simulation has no clock, so give a share of the rounds")
    return gate


def prepare(
    data: Data,
    agent: AgentLike = "auto",
    gate: GateLike = "budget",
    feedback: FeedbackLike | None = None,
    expert: ExpertLike = 0.9,
    rounds: int | None = None,
    seed: int = 0,
    *,
    rewards: RewardsLike = None,
    order: Order = "shuffled",
    evaluate_every: int | None = None,
    preset: Literal["paper"] | None = None,
) -> Prepared:
    """Check the arguments of `simulate`, and make its fresh bandit."""
    if not is_data(data):
        wanted = "a Dataset, from cbhf.load or cbhf.read, a CandidateData or an environment"
        raise TypeError(f"data must be {wanted}, not {data!r:.60}")
    choice("order", order, ORDERS)
    agent, rounds = under_preset(preset, agent, rounds)
    gate, expert, rewards = simulated_gate(gate), as_expert(expert), as_rewards(rewards)
    feedback = PRESETS[preset] if feedback is None else feedback
    every = None if evaluate_every is None else count("evaluate_every", evaluate_every)

    problem = problem_of(data, rounds, count("seed", seed, 0, 2**64 - 1), order)
    has_candidates = isinstance(problem.data, CandidateData)
    actions = None if has_candidates else problem.data.actions
    if not len(problem.train):
        raise ValueError("data has no rows")
    most = int(problem.data.sizes.max()) if actions is None else len(actions)
    if isinstance(gate, Entropy) and gate.never_asks(most):
        message = f"gate {gate} never asks: {gate.ceiling(most)}"
        warnings.warn(message, NeverAsksWarning, stacklevel=3)
    rounds = rounds or len(problem.train)
    plan = {"rounds": rounds, "evaluate_every": every, "order": problem.order}
    encoder = problem.data.encoder
    bandit = Bandit(actions, agent, gate, feedback, horizon=rounds, seed=seed, embed=encoder)
    if has_candidates:
        bandit._use(encoder, problem.data.candidate_encoder)
    return Prepared(
        bandit,
        problem,
        expert_part(expert, problem.data, problem.rows),
        to_json(plan | {"rewards": vars(rewards)}),
    )


def simulate(
    data: Data,
    agent: AgentLike = "auto",
    gate: GateLike = "budget",
    feedback: FeedbackLike | None = None,
    expert: ExpertLike = 0.9,
    rounds: int | None = None,
    seed: int = 0,
    *,
    progress: Callable[[int], object] | None = None,
    rewards: RewardsLike = None,
    order: Order = "shuffled",
    evaluate_every: int | None = None,
    preset: Literal["paper"] | None = None,
) -> Run:
    """Play a fresh bandit through a data set or an environment.

    Args:
        data: A `Dataset`, a `CandidateData` or an environment. Without `data.test`, a fifth of the
            rows is held out.
        agent: An agent, or its short string.
        gate: A gate, or its short string.
        feedback: How an answer is used. By default "teach".
        expert: The quality of a simulated expert, an expert from `cbhf.experts`, a callable, or a
            dict of several experts by name.
        rounds: The length of the run. By default one pass over the training rows, or 10,000 rounds
            of an environment.
        seed: The seed of every random draw.
        progress: Is called now and then with the number of rounds played.
        rewards: How rewards reach the bandit: a `Rewards`, or "none" if they never do. By default
            each round's reward arrives at once.
        order: "shuffled" shuffles the rows for each pass. "file" plays them as they stand, and
            holds out the last ones.
        evaluate_every: Score the held-out rows every this many rounds, for `Run.curve`.
        preset: "paper" takes the paper's settings for the agent, its run length, and "ar".

    Returns:
        The summary, the trace of every round, and the trained bandit.

    >>> import cbhf
    >>> run = cbhf.simulate(cbhf.load("demo"), gate="periodic:10", rounds=1000)
    >>> run.summary["questions"], len(run.trace)
    (100, 1000)
    """
    options: Any = {"rewards": rewards, "order": order, "evaluate_every": evaluate_every}
    ready = prepare(data, agent, gate, feedback, expert, rounds, seed, preset=preset, **options)
    results = _core.simulate(*ready.core_arguments(), progress)
    if ready.bandit.stats()["memory_full"]:
        message = "the agent's memory became full, which limited its learning; raise its memory_mb"
        warnings.warn(message, stacklevel=2)
    return ready.finished(results)
