"""The history in sums, for the dashboard and for totals that outlast any one model.

Decisions are grouped into periods of equal length, and whatever later happens to a decision counts
in its period. The length doubles whenever there would be too many periods.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

from cbhf.journal.history import DecisionRecord

_MOST_PERIODS = 128


@dataclass
class Period:
    """The sums over a run of decisions.

    Attributes:
        counts: By name, such as `questions` or `rewards`.
        earned: The sum of the rewards.
        confidence: The sum of the decisions' confidences.
        tenths: How many decisions had a confidence up to 0.1, from there up to 0.2, and so on.
        answers: By expert, how many answers they gave.
        waited: By expert, the seconds that those answers took in all.
        time: When the period's last decision was made.
        allowance: All the questions that the budget had allowed by then.
    """

    counts: Counter[str] = field(default_factory=Counter)
    earned: float = 0.0
    confidence: float = 0.0
    tenths: list[int] = field(default_factory=lambda: [0] * 10)
    answers: Counter[str] = field(default_factory=Counter)
    waited: dict[str, float] = field(default_factory=dict)
    time: float = 0.0
    allowance: float | None = None

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `vars`."""
        period = cls(**saved)
        period.counts, period.answers = Counter(period.counts), Counter(period.answers)
        return period

    @classmethod
    def joined(cls, periods: list[Self]) -> Self:
        """One period that covers these, which follow each other."""
        whole = cls()
        for period in periods:
            whole.counts.update(period.counts)
            whole.answers.update(period.answers)
            whole.earned += period.earned
            whole.confidence += period.confidence
            whole.tenths = [a + b for a, b in zip(whole.tenths, period.tenths, strict=True)]
            for expert, seconds in period.waited.items():
                whole.waited[expert] = whole.waited.get(expert, 0.0) + seconds
            whole.time, whole.allowance = period.time, period.allowance
        return whole

    @property
    def spent(self) -> int:
        """Questions put, less those that were withdrawn."""
        counts = self.counts
        return counts["questions"] - counts["expired_questions"] - counts["dropped_questions"]


class Timeline:
    """All the periods of a store.

    Attributes:
        periods: Oldest first.
        decisions: How many decisions the store has ever made.
        length: How many decisions a complete period has.
        unsaved: The places of the periods that have changed since they were stored.
    """

    def __init__(self, periods: list[Period]) -> None:
        self.periods = periods
        self.decisions = sum(period.counts["decisions"] for period in periods)
        self.length = periods[0].counts["decisions"] if periods else 1
        self.unsaved: set[int] = set()

    def total(self) -> Period:
        """The sums since the store was made."""
        return Period.joined(self.periods)

    def count_decision(self, record: DecisionRecord) -> Period | None:
        """Count a new decision. Returns its period if that is now complete."""
        if self.decisions == self.length * _MOST_PERIODS:
            starts = range(0, _MOST_PERIODS, 2)
            self.periods = [Period.joined(self.periods[start : start + 2]) for start in starts]
            self.length *= 2
            self.unsaved = set(range(len(self.periods)))
        if self.decisions % self.length == 0:
            self.periods.append(Period())
        self.decisions += 1
        self.unsaved.add(len(self.periods) - 1)
        period = self.periods[-1]
        period.time = record.time
        period.counts["decisions"] += 1
        if record.question is not None:
            period.counts["questions"] += 1
        if record.confidence is not None:
            period.confidence += record.confidence
            period.tenths[max(math.ceil(10 * record.confidence) - 1, 0)] += 1
        return None if self.decisions % self.length else period

    def count_change(self, old: DecisionRecord, new: DecisionRecord) -> None:
        """Count the answer, reward or expiry by which a decision's record has changed."""
        self.unsaved.add(place := new.number // self.length)
        period = self.periods[place]
        if old.advice is None and new.expert is not None and new.answered_at is not None:
            self.count_answer(new, new.expert, new.answered_at)
        if old.question != new.question and new.question != "answered":
            period.counts[f"{new.question}_questions"] += 1
        if old.reward is None and new.reward is not None:
            period.counts["rewards"] += 1
            period.earned += new.reward
        elif old.outcome != new.outcome:
            period.counts["expired"] += 1

    def count_answer(self, record: DecisionRecord, expert: str, time: float) -> None:
        """Count an answer. `count_change` does this for a decision's first."""
        self.unsaved.add(place := record.number // self.length)
        period = self.periods[place]
        period.answers[expert] += 1
        period.waited[expert] = period.waited.get(expert, 0.0) + time - record.time

    def points(self, allowance: float | None) -> list[dict[str, float | None]]:
        """A point to plot for each period. `allowance` is the budget's by now."""
        points, decisions, spent = [], 0, 0
        for period in self.periods:
            decisions, spent = decisions + period.counts["decisions"], spent + period.spent
            rewards, answers = period.counts["rewards"], period.answers.total()
            points.append(
                {
                    "decisions": decisions,
                    "time": period.time,
                    "rewards": rewards,
                    "reward": period.earned / rewards if rewards else None,
                    "answers": answers,
                    "wait": sum(period.waited.values()) / answers if answers else None,
                    "spent": spent,
                    "allowance": allowance if decisions == self.decisions else period.allowance,
                }
            )
        return points
