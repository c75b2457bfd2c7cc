"""What an evaluation finds."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import polars as pl

from cbhf.logs.evaluation.report import report, report_html

VERSION = 1

Conclusion = Literal["better", "worse", "cannot tell"]


@dataclass(frozen=True)
class Bounds:
    """Limits that hold with the evaluation's confidence.

    Attributes:
        low: The lower limit.
        high: The upper limit.
    """

    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """A mean over rounds, and its confidence interval.

    Attributes:
        value: The estimate.
        low: The lower end of the interval.
        high: The upper end of the interval.
    """

    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What a log says of one policy. An estimate is None if the log does not bear it out.

    A round's weight w is the policy's probability of the logged action, divided by the logged
    probability. The estimates and the gain are for the rounds that `Evaluation.estimated` names.

    Attributes:
        conclusion: "better" or "worse" than the logging policy, or "cannot tell".
        ips: The mean of w × reward (inverse propensity scoring).
        snips: Self-normalised IPS, Σwr / Σw.
        dm: The direct method: a model of the reward, alone.
        dr: Doubly robust: that model, corrected by w × its errors.
        gain: The policy's reward less the logged reward, compared round by round.
        gain_bounds: The limits of that gain, which exist also where it has no estimate.
        bounds: The limits of the policy's reward in all rounds, the expert's too.
        agreement: The share of the answered rounds in which it plays what the expert named.
        ess: The effective sample size, (Σw)² / Σw².
        mean_weight: The mean of w. It is near 1 where the log shows all that the policy does.
        unsupported: The share of the policy's choices that the log could not have shown.
        trained_on_log: Whether the policy is known to have learned from rounds of this log.
        notes: Why figures are missing, and what they assume.
    """

    conclusion: Conclusion = "cannot tell"
    ips: Estimate | None = None
    snips: Estimate | None = None
    dm: Estimate | None = None
    dr: Estimate | None = None
    gain: Estimate | None = None
    gain_bounds: Bounds | None = None
    bounds: Bounds | None = None
    agreement: Estimate | None = None
    ess: float = 0.0
    mean_weight: float = 0.0
    unsupported: float = 0.0
    trained_on_log: bool = False
    notes: list[str] = field(default_factory=list)


def conclusion_of(gain: Bounds) -> Conclusion:
    """A policy is better or worse only if both limits of its gain say so."""
    return "better" if gain.low > 0 else "worse" if gain.high < 0 else "cannot tell"


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Each policy's `Verdict`, beside what the log earned. `print` shows it in words and figures.

    Attributes:
        rounds: The number of rounds in the log.
        actions: The number of its actions, or the most candidates that a round has.
        has_candidates: Whether each round brought its own candidates.
        answers: The number of rounds in which an expert named the right action.
        estimated: The rounds that the estimates are for: "all", or the "unasked" ones.
        expert_share: The share of the rounds in which an expert had a say.
        missing_share: The share of the rounds whose reward never came.
        floor: The least probability that any action had, where the log shows it.
        reward_range: The least and the greatest reward that the bounds allow for.
        confidence: The confidence level of every interval and bound.
        logged: The logging policy's own reward, in the estimated rounds.
        logged_all: The log's reward in all rounds, the expert's too.
        logged_agreement: The share of the answered rounds in which the logging policy had chosen
            what the expert named.
        policies: The verdict on each policy, by name.
        notes: What the figures assume about the log.
    """

    rounds: int
    actions: int
    has_candidates: bool
    answers: int
    estimated: Literal["all", "unasked"]
    expert_share: float
    missing_share: float
    floor: float | None
    reward_range: tuple[float, float]
    confidence: float
    logged: Estimate | None
    logged_all: Estimate | None
    logged_agreement: Estimate | None
    policies: dict[str, Verdict]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """The evaluation as JSON values, as `cbhf evaluate --json` prints it."""
        return {"version": VERSION, **asdict(self), "reward_range": list(self.reward_range)}

    def to_frame(self) -> pl.DataFrame:
        """A row for each policy and estimator, with its `value`, `low` and `high`."""
        rows = [
            {"policy": name, "estimator": estimator, **asdict(found)}
            for name, verdict in self.policies.items()
            for estimator, found in vars(verdict).items()
            if isinstance(found, Estimate | Bounds)
        ]
        names = dict.fromkeys(["policy", "estimator"], pl.String)
        return pl.DataFrame(
            rows, schema=names | dict.fromkeys(["value", "low", "high"], pl.Float64)
        )

    def __str__(self) -> str:
        return report(self.to_dict())

    def _repr_html_(self) -> str:
        return report_html(self.to_dict())
