"""An evaluation as text: a verdict in words for each policy, then the figures, then the notes."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

from cbhf._support import notebook
from cbhf._support.messages import counted, shown

Fields = dict[str, Any]
"""An evaluation, a verdict or an estimate, as in `Evaluation.to_dict`."""

_ESTIMATORS = {
    "dr": "doubly robust",
    "snips": "self-normalised IPS",
    "ips": "IPS",
    "dm": "direct method",
}
_AGREEMENT = "agrees with answers"
_WIDTH = 96


def report(evaluation: Fields) -> str:
    """The text that `cbhf evaluate` prints."""
    sentences, rows, notes = _parts(evaluation)
    paragraphs = [
        "\n".join(_wrapped(sentence, indent="  ") for sentence in sentences),
        _wrapped(_heading(evaluation)),
        _aligned(rows),
        *map(_wrapped, notes),
    ]
    return "\n\n".join(paragraphs)


def report_html(evaluation: Fields) -> str:
    """The same for a notebook."""
    sentences, rows, notes = _parts(evaluation)
    table = [row for row in rows if any(row)]
    return notebook.html("Evaluation", [*sentences, _heading(evaluation), table, *notes])


def _parts(evaluation: Fields) -> tuple[list[str], list[list[str]], list[str]]:
    """The verdicts in words, the table, and the notes."""
    digits, policies = _digits(evaluation), evaluation["policies"]
    sentences = [f"{name}: {_in_words(one, evaluation, digits)}" for name, one in policies.items()]
    notes = [f"{name}: {' '.join(one['notes'])}" for name, one in policies.items() if one["notes"]]
    return sentences, list(_rows(evaluation, digits)), evaluation["notes"] + notes


def _in_words(verdict: Fields, evaluation: Fields, digits: int) -> str:
    if not (gain := verdict["gain_bounds"]):
        return "cannot tell, because it has learned from this log."
    low, high = gain["low"], gain["high"]
    rounds = "in an unasked round" if evaluation["estimated"] == "unasked" else "a round"
    if verdict["conclusion"] == "cannot tell":
        limits = f"{low:+z,.{digits}f} to {high:+z,.{digits}f}"
        words = f"cannot tell. Its gain over the logging policy could be {limits} {rounds}."
    else:
        least, most = sorted(map(abs, (low, high)))
        limits = f"{least:,.{digits}f} to {most:,.{digits}f}"
        words = f"{verdict['conclusion']} than the logging policy, by {limits} {rounds}."
    if agreement := verdict["agreement"]:
        words += (
            f" It agrees with {agreement['value']:.0%} of the experts' answers, and the logging "
            f"policy with {evaluation['logged_agreement']['value']:.0%}."
        )
    return words


def _heading(evaluation: Fields) -> str:
    counts = [counted(evaluation["rounds"], "round"), counted(evaluation["actions"], "action")]
    if evaluation["has_candidates"]:
        counts[1] = f"up to {counted(evaluation['actions'], 'candidate')}"
    counts += [counted(evaluation["answers"], "answer")] * bool(evaluation["answers"])
    heading = f"{', '.join(counts)}."
    if evaluation["floor"]:
        heading += f" Each action had a probability of at least {evaluation['floor']:.2g}."
    if evaluation["estimated"] == "unasked":
        heading += " Estimates are for unasked rounds."
    return heading


def _rows(evaluation: Fields, digits: int) -> Iterator[list[str]]:
    def block(name: str, figures: dict[str, Fields | None], size: str = "") -> Iterator[list[str]]:
        for label, figure in figures.items():
            if figure:
                style = f"{'+' * label.startswith('gain')}z,.{digits}f"
                value = format(figure["value"], style) if "value" in figure else ""
                limits = f"{figure['low']:{style}} to {figure['high']:{style}}"
                yield [name, label, value, limits, size]
                name = size = ""

    yield [
        "policy",
        "",
        "reward",
        f"{100 * evaluation['confidence']:g}% interval",
        "effective rounds",
    ]
    logged = {"all rounds": evaluation["logged_all"]}
    if evaluation["estimated"] == "unasked":
        logged["unasked rounds"] = evaluation["logged"]
    yield from block("logged", logged | {_AGREEMENT: evaluation["logged_agreement"]})
    for name, verdict in evaluation["policies"].items():
        yield [""] * 5
        if not verdict["bounds"]:
            yield [shown(name), "not judged", "", "", ""]
        figures = _estimates_to_show(verdict) | {
            "gain over logged": verdict["gain"] or verdict["gain_bounds"],
            "bounds, all rounds": verdict["bounds"],
            _AGREEMENT: verdict["agreement"],
        }
        yield from block(shown(name), figures, f"{verdict['ess']:,.0f}" if verdict["ips"] else "")


def _estimates_to_show(verdict: Fields) -> dict[str, Fields | None]:
    """The best estimate, and those of the others that its interval bears out."""
    found = [(label, verdict[key]) for key, label in _ESTIMATORS.items() if verdict[key]]
    if not found:
        return {}
    best = found[0][1]
    return {
        label: one
        for label, one in found
        if one is best or best["low"] < one["value"] < best["high"] or one["value"] == best["value"]
    }


def _digits(evaluation: Fields) -> int:
    """The decimal places that give the logged reward three significant digits."""
    least, most = evaluation["reward_range"]
    typical = evaluation["logged_all"]["value"] if evaluation["logged_all"] else 0.5
    return max(0, 2 - math.floor(math.log10(max(abs(typical), (most - least) / 1000))))


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(f"{cell:{side}{w}}" for cell, side, w in zip(row, "<<>>>", widths, strict=True))
        for row in rows
    )
    return "\n".join(map(str.rstrip, lines))


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(shown(text), _WIDTH, subsequent_indent=indent, break_on_hyphens=False)
