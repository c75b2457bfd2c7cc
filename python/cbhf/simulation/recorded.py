"""Replaying experts' recorded answers through a live bandit, to weigh accuracy against cost."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from cbhf._support.arguments import count
from cbhf.bandit import Bandit
from cbhf.decision import Name
from cbhf.simulation.comparison import SHARES, Progress, Summary
from cbhf.simulation.problem import Order
from cbhf.simulation.run import simulated_gate


@dataclass(frozen=True)
class Recording:
    """Rows with their right actions, and with what each expert said.

    Attributes:
        name: What reports call it.
        start: The saved bandit from which every replay starts.
        rows: The contexts, encoded for that bandit.
        right: Each row's right actions.
        answers: By expert, the actions that they named for each row. With none, they failed.
        prices: By expert, the price of a question or a `Profile`.
        notes: What the reader assumed or left out, a line each.
    """

    name: str
    start: bytes = field(repr=False)
    rows: "sparse.csr_array[np.float32]"
    right: Sequence[Sequence[Name]] = field(repr=False)
    answers: Mapping[str, Sequence[Sequence[Name]]] = field(repr=False)
    prices: Mapping[str, Any]
    notes: Sequence[str] = ()

    def price(self, expert: str) -> float:
        """What a question to this expert costs."""
        return float(getattr(self.prices[expert], "price", self.prices[expert]))

    def only(self, expert: str) -> Self:
        """The same rows, with no other expert to ask."""
        return replace(self, prices={expert: self.prices[expert]})


@dataclass(frozen=True)
class Replay:
    """How a recording is played.

    Attributes:
        seeds: A seed for each run. It shuffles the rows.
        order: "shuffled", or "file" to play the rows as they stand.
        rounds: How many of the rows are played; by default, all.
        rewards: Whether the bandit is also told, after each round, if its action was right.
        gate: The gate, or None to try a range of budgets.
        baseline: Whether to play with no expert too, and with each of several experts alone.
    """

    seeds: Sequence[int] = (0,)
    order: Order = "shuffled"
    rounds: int | None = None
    rewards: bool = False
    gate: str | None = None
    baseline: bool = True

    def __post_init__(self) -> None:
        if self.rounds is not None:
            count("rounds", self.rounds)
        if self.gate is not None:
            simulated_gate(self.gate)

    def rows(self, recording: Recording, seed: int) -> list[int]:
        """The numbers of the rows that are played, in their order."""
        rows = np.arange(len(recording.right))
        if self.order == "shuffled":
            np.random.default_rng(seed).shuffle(rows)
        return list(rows[: self.rounds].tolist())

    def once(self, recording: Recording, gate: str, seed: int) -> Summary:
        """The `accuracy` of the final actions, the `cost`, and the `questions` to each expert."""
        bandit, rows = Bandit.from_bytes(recording.start), self.rows(recording, seed)
        bandit.forget_open()
        bandit.experts = recording.prices
        bandit.set_gate(gate, horizon=len(rows))
        correct, questions = 0, Counter[str](dict.fromkeys(recording.prices, 0))
        for row in rows:
            (decision,) = bandit.decide_batch(recording.rows[row : row + 1])
            while decision.ask and (expert := decision.expert):
                questions[expert] += 1
                # An empty answer is paid for like any other, and is not refunded to a budget.
                decision = bandit.advise(decision, recording.answers[expert][row], expert=expert)
            is_right = decision.action in recording.right[row]
            correct += is_right
            if self.rewards:
                bandit.reward(decision, float(is_right))
        cost = math.fsum(recording.price(expert) * asked for expert, asked in questions.items())
        return {"accuracy": correct / len(rows), "cost": cost, "questions": dict(questions)}

    def point(self, recording: Recording, gate: str) -> Summary:
        """The means of `once` over the seeds, with the accuracy's `sd` and each seed's `runs`."""
        runs = [{"seed": seed, **self.once(recording, gate, seed)} for seed in self.seeds]
        accuracies = [run["accuracy"] for run in runs]
        return {
            "gate": gate,
            "accuracy": float(np.mean(accuracies)),
            "sd": float(np.std(accuracies, ddof=1)) if len(runs) > 1 else None,
            "cost": float(np.mean([run["cost"] for run in runs])),
            "questions": {
                expert: float(np.mean([run["questions"][expert] for run in runs]))
                for expert in recording.prices
            },
            "runs": runs,
        }

    def every_row(self, recording: Recording, expert: str) -> Summary:
        """The `accuracy` and the `cost` of asking this expert about every row, with no bandit."""
        rows = [self.rows(recording, seed) for seed in self.seeds]
        said, right = recording.answers[expert], recording.right
        hits = [bool(said[row]) and said[row][0] in right[row] for each in rows for row in each]
        return {"accuracy": float(np.mean(hits)), "cost": recording.price(expert) * len(rows[0])}

    def against_cost(self, recording: Recording, progress: Progress) -> Summary:
        """Play under each gate.

        Returns:
            The `rounds`; the `curve`, a `point` for each gate; and by expert, the result of asking
            them about `every_row`. With `baseline`, the curve begins with no expert, and `alone`
            holds each of several experts' curves where the bandit can ask no other.
        """
        rounds, experts = len(self.rows(recording, 0)), list(recording.prices)
        every_row = {expert: self.every_row(recording, expert) for expert in experts}
        alone: dict[str, list[str]] = {}
        if self.gate is not None:
            gates = [self.gate]
        elif len(experts) == 1:
            gates = [f"budget:{share}" for share in SHARES if share]
        else:
            totals = spending_totals([whole["cost"] for whole in every_row.values()])
            spend = {x: f"spend:{np.format_float_positional(x, trim='-')}" for x in totals}
            gates = list(spend.values())
            for expert, whole in every_row.items() if self.baseline else ():
                alone[expert] = [spend[total] for total in totals if total < whole["cost"]]
        if self.baseline and gates != ["never"]:
            gates.insert(0, "never")
        points, done = len(gates) + sum(map(len, alone.values())), itertools.count(1)

        def curve(part: Recording, gates: Sequence[str]) -> Iterator[Summary]:
            for gate in gates:
                yield self.point(part, gate)
                progress(next(done) / points)

        return {
            "rounds": rounds,
            "curve": list(curve(recording, gates)),
            "alone": {name: list(curve(recording.only(name), alone[name])) for name in alone},
            "every_row": every_row,
        }


def spending_totals(full_costs: Sequence[float]) -> list[float]:
    """Round totals, from a tenth of the lowest cost of asking about every row to half the highest.

    >>> spending_totals([300, 3000])
    [30.0, 100.0, 300.0, 1000.0]
    """
    if not (costs := [cost for cost in full_costs if cost > 0]):
        raise ValueError("every expert is free, so there is no spending to compare. Give --gate")
    low, high = min(costs) / 10, max(costs) / 2
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    totals = [float(f"{digit}e{power}") for power in powers for digit in (1, 3)]
    return [total for total in totals if low <= total <= high]
