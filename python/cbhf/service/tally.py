"""The running figures of a store. They are saved with each snapshot, so none needs the log."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cbhf.service.store import Record

_SPANS = 128
_RECENT_WAITS = 1000
_SUMS = ("questions", "refunds", "answers", "waited", "rewards", "earned")


@dataclass
class Tally:
    """Counts since the store was made, whatever models it has had."""

    decisions: int = 0
    expired_decisions: int = 0
    expired_questions: int = 0
    dropped_questions: int = 0
    width: int = 1
    """Decisions in a span. It doubles whenever there are too many spans."""
    spans: list[dict[str, Any]] = field(default_factory=list)
    """For each run of `width` decisions: the sums of what followed them, the `time` of the last,
    and the budget's `allowance` by then."""
    waits: list[float] = field(default_factory=list)
    expert_waits: dict[str, list[float]] = field(default_factory=dict)
    """Each expert's answers, and the seconds that they took in all."""

    def total(self, name: str) -> Any:
        """One of the spans' sums, over all of them."""
        return sum(span[name] for span in self.spans)

    def decided(self, record: Record) -> bool:
        """Count a decision; says whether it completes its span."""
        if self.decisions == self.width * _SPANS:
            pairs = zip(self.spans[::2], self.spans[1::2], strict=True)
            self.spans = [{**b, **{name: a[name] + b[name] for name in _SUMS}} for a, b in pairs]
            self.width *= 2
        if self.decisions % self.width == 0:
            self.spans.append(dict.fromkeys(_SUMS, 0))
        self.decisions += 1
        self.spans[-1]["time"] = record.time
        self.spans[-1]["questions"] += record.question is not None
        return self.decisions % self.width == 0

    def answered(self, record: Record, expert: str, now: float) -> None:
        """Count an answer to this decision."""
        waited, span = now - record.time, self._span(record)
        span["answers"] += 1
        span["waited"] += waited
        if record.question is not None:  # Nobody waited for a correction that was not asked for.
            self.waits.append(waited)
            del self.waits[:-_RECENT_WAITS]
        answers, seconds = self.expert_waits.get(expert, (0, 0.0))
        self.expert_waits[expert] = [answers + 1, seconds + waited]

    def rewarded(self, record: Record, reward: float) -> None:
        """Count a reward for this decision."""
        span = self._span(record)
        span["rewards"] += 1
        span["earned"] += reward

    def withdrawn(self, record: Record, dropped: bool) -> None:
        """Count a question that will get no answer."""
        self._span(record)["refunds"] += 1
        self.dropped_questions += dropped
        self.expired_questions += not dropped

    def _span(self, record: Record) -> dict[str, Any]:
        return self.spans[record.number // self.width]

    def spent(self) -> int:
        """Questions asked, less those withdrawn."""
        return int(self.total("questions") - self.total("refunds"))

    def waiting_time(self) -> dict[str, float | None]:
        """Seconds from question to answer, over the recent answers."""
        median, p90 = np.quantile(self.waits, [0.5, 0.9]).tolist() if self.waits else (None, None)
        return {"median": median, "p90": p90}

    def timeline(self, allowance: float | None) -> list[dict[str, Any]]:
        """A point for each span. `allowance` is the budget's by now."""
        points, spent = [], 0
        for place, span in enumerate(self.spans, 1):
            spent += span["questions"] - span["refunds"]
            points.append(
                {
                    "decisions": min(place * self.width, self.decisions),
                    "time": span["time"],
                    "rewards": span["rewards"],
                    "reward": span["earned"] / span["rewards"] if span["rewards"] else None,
                    "answers": span["answers"],
                    "wait": span["waited"] / span["answers"] if span["answers"] else None,
                    "spent": spent,
                    "allowance": allowance if place == len(self.spans) else span["allowance"],
                }
            )
        return points
