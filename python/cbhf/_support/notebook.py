"""HTML for the objects that a notebook shows. It has no colours, so it suits any theme."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from cbhf._support.messages import shown

MOST_ROWS = 15
"""A table of actions or experts is cut to this many rows."""

Table = Sequence[Sequence[object]]
"""The header, and then the rows."""


def html(title: str, parts: Iterable[str | Table]) -> str:
    """A title above paragraphs and tables. All text is escaped.

    >>> "<p>&lt;script&gt;</p>" in html("Bandit", ["<script>"])
    True
    """
    body = (f"<p>{_text(part)}</p>" if isinstance(part, str) else _table(part) for part in parts)
    # Without these classes, a notebook typesets whatever lies between two dollar signs.
    opening = '<div class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<p><b>{_text(title)}</b></p>{''.join(body)}</div>"


def of_bandit(settings: str, stats: Mapping[str, Any]) -> str:
    """A bandit's counts, actions and experts, from its described settings and its `stats()`."""
    counts = {key: stats[key] for key in ("decisions", "questions", "answers", "rewards")}
    totals = counts | _measures(stats) | {"recent reward": _rounded(stats["recent_reward"])}
    if spending := stats.get("spending"):
        totals["spent"] = _rounded(spending["total"])
    parts: list[str | Table] = [settings, _record(totals)]
    if alarm := stats["alarm"]:
        parts.append(
            f"Accuracy has fallen from {alarm['before']:.1%} to {alarm['now']:.1%} "
            f"since round {alarm['since']:,}."
        )
    actions = sorted(stats["by_action"].items(), key=lambda item: -item[1]["decisions"])
    parts += _listing(
        "action",
        {name: {"recent decisions": x["decisions"], **_measures(x)} for name, x in actions},
    )
    experts = stats["experts"].items()
    parts += _listing(
        "expert",
        {name: {"answers": x["answers"], "trust": _share(x["trust"])} for name, x in experts},
    )
    return html("Bandit", parts)


def of_run(name: str, settings: str, summary: Mapping[str, Any]) -> str:
    """The summary of a simulation on the data of this name."""
    totals = {
        "rounds": summary["rounds"],
        "questions": summary["questions"],
        "online reward": _rounded(summary["reward"]),
        "held-out reward": _rounded(summary["held_out"]),
        "regret": f"{summary['regret']:,.0f}",
    }
    if summary["pseudo_regret"] != summary["regret"]:
        totals["pseudo-regret"] = f"{summary['pseudo_regret']:,.0f}"
    return html(f"Run on {name}", [settings, _record(totals)])


def _measures(stats: Mapping[str, Any]) -> dict[str, str]:
    accuracy = stats["accuracy"] and "{value:.1%} ({low:.1%} to {high:.1%})".format_map(
        stats["accuracy"]
    )
    return {"automated": _share(stats["automated"]), "accuracy (95% interval)": accuracy or ""}


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def _rounded(value: float | None) -> str:
    return "" if value is None else f"{value:,.3f}"


def _record(fields: Mapping[str, object]) -> Table:
    """A table of one row, without the fields that are blank."""
    known = {name: value for name, value in fields.items() if value != ""}
    return [list(known), list(known.values())]


def _listing(kind: str, records: Mapping[Any, Mapping[str, object]]) -> list[str | Table]:
    """A table of the first named records, and how many more there are; nothing if there is none."""
    if not records:
        return []
    first = list(records.items())[:MOST_ROWS]
    rows = ([str(name), *fields.values()] for name, fields in first)
    table: Table = [[kind, *first[0][1]], *rows]
    more = len(records) - len(first)
    return [table, f"… and {more:,} more."] if more else [table]


def _table(table: Table) -> str:
    def row(cells: Sequence[object], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{_text(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(row(cells, "td") for cells in table[1:])
    return f"<table><thead>{row(table[0], 'th')}</thead><tbody>{body}</tbody></table>"


def _text(value: object) -> str:
    return escape(shown(value))
