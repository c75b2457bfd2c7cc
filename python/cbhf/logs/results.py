"""What an evaluation finds."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import polars as pl

VERSION = 1
ESTIMATES = ("ips", "snips", "dm", "dr", "gain")


@dataclass(frozen=True)
class Bounds:
    """The mean reward lies between these, with the evaluation's confidence."""

    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """A mean reward a round, and its confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What a log says of one policy. Where an estimate is None, `notes` say why."""

    ips: Estimate | None = None
    snips: Estimate | None = None
    dm: Estimate | None = None
    dr: Estimate | None = None
    gain: Estimate | None = None
    """Over the logged reward, compared round by round."""
    bounds: Bounds | None = None
    """For all rounds, the expert's too. The estimates are for `Evaluation.estimated`."""
    ess: float = 0.0
    """The effective sample size, (Σw)² / Σw², where w is the policy's probability of the logged
    action over the logged probability."""
    mean_weight: float = 0.0
    """Near 1 where the log shows all that the policy does."""
    unsupported: float = 0.0
    """The share of the policy's choices that the log could not have shown."""
    trained_on_log: bool = False
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Each policy's `Verdict`, beside what the log earned. `print` shows it as a table."""

    rounds: int
    actions: int
    estimated: Literal["all", "unasked"]
    """The rounds that the estimates are for."""
    expert_share: float
    """Of all rounds, those left out of the estimates because an expert had a say."""
    missing_share: float
    """Of all rounds, those whose reward never came."""
    floor: float | None
    """The least probability that any action had, where the log shows it."""
    reward_range: tuple[float, float]
    confidence: float
    logged: Estimate | None
    """The logging policy's own reward, in the estimated rounds."""
    logged_all: Estimate
    """The log's reward in all rounds, the expert's too."""
    policies: dict[str, Verdict]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """JSON values alone, as `cbhf evaluate --json` prints them."""
        return {"version": VERSION, **asdict(self), "reward_range": list(self.reward_range)}

    def to_frame(self) -> "pl.DataFrame":
        """A row for each policy and estimator: `value`, `low` and `high`."""
        import polars as pl

        rows = [
            {"policy": name, "estimator": estimator, **asdict(found)}
            for name, verdict in self.policies.items()
            for estimator in (*ESTIMATES, "bounds")
            if (found := getattr(verdict, estimator))
        ]
        names = dict.fromkeys(["policy", "estimator"], pl.String)
        return pl.DataFrame(
            rows, schema=names | dict.fromkeys(["value", "low", "high"], pl.Float64)
        )

    def __str__(self) -> str:
        from cbhf.logs.report import report

        return report(self)
