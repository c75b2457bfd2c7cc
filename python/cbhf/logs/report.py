"""An evaluation as text."""

import math
import textwrap
from collections.abc import Iterator

from cbhf._support.messages import counted, shown
from cbhf.logs.results import Bounds, Estimate, Evaluation, Verdict

_LABELS = {
    "dr": "doubly robust",
    "snips": "self-normalised IPS",
    "ips": "IPS",
    "dm": "direct method",
    "gain": "gain over logged",
    "bounds": "bounds, all rounds",
}
_WIDTH = 96


def report(evaluation: Evaluation) -> str:
    least, most = evaluation.reward_range
    size = max(abs(evaluation.logged_all.value), (most - least) / 1000)
    digits = max(0, 2 - math.floor(math.log10(size)))

    def row(policy: str, label: str, found: Estimate | Bounds, rest: str = "") -> list[str]:
        style = f"{'+' * label.startswith('gain')}z,.{digits}f"
        value = format(found.value, style) if isinstance(found, Estimate) else ""
        return [policy, label, value, f"{found.low:{style}} to {found.high:{style}}", rest]

    def rows_of(name: str, verdict: Verdict) -> Iterator[list[str]]:
        found = [(label, one) for key, label in _LABELS.items() if (one := getattr(verdict, key))]
        if not found:
            yield [name, "not judged", "", "", ""]
        for at, (label, one) in enumerate(found):
            yield row("", label, one) if at else row(name, label, one, f"{verdict.ess:,.0f}")

    interval = f"{100 * evaluation.confidence:g}% interval"
    rows = [["policy", "", "reward", interval, "effective rounds"]]
    rows.append(row("logged", "all rounds", evaluation.logged_all))
    if evaluation.estimated == "unasked" and evaluation.logged:
        rows.append(row("", "unasked rounds", evaluation.logged))
    notes = list(evaluation.notes)
    for name, verdict in evaluation.policies.items():
        rows += [[""] * 5, *rows_of(shown(name), verdict)]
        notes += [f"{name}: {' '.join(verdict.notes)}"] * bool(verdict.notes)

    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(f"{c:{side}{w}}" for c, side, w in zip(cells, "<<>>>", widths, strict=True))
        for cells in rows
    ]
    wrapped = (textwrap.fill(shown(note), _WIDTH, break_on_hyphens=False) for note in notes)
    return "\n\n".join([_heading(evaluation), "\n".join(map(str.rstrip, lines)), *wrapped])


def _heading(evaluation: Evaluation) -> str:
    heading = f"{counted(evaluation.rounds, 'round')}, {counted(evaluation.actions, 'action')}."
    if evaluation.floor:
        heading += f" Each action had a probability of at least {evaluation.floor:.2g}."
    return heading + " Estimates are for unasked rounds." * (evaluation.estimated == "unasked")
