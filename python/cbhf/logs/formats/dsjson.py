"""Vowpal Wabbit's `--dsjson`, the log of Azure Personalizer and of VW's own client library.

A line is a decision. Its object `c` is the context, which lists the candidates under `_multi`. A
single choice has its label in `_labelIndex`, `_label_cost` and `_label_probability`. A ranking
(`--ccb_explore_adf`) has an entry in `_outcomes` for each place.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cbhf._core import MAX_DEPTH
from cbhf._support.messages import counted
from cbhf.data.tables.records import Records
from cbhf.encoding.contexts import Embed
from cbhf.logs.candidates import identified
from cbhf.logs.contexts import Values
from cbhf.logs.log import Log


class Shown(NamedTuple):
    """A candidate that was shown. Its `column` is its position in `_multi`."""

    column: int
    reward: float
    probability: float
    floor: float = math.nan
    slot: int = 0


def is_dsjson(rows: Sequence[Any]) -> bool:
    if not all(isinstance(row, dict) for row in rows):
        return False
    return any(isinstance(row.get("c"), dict) and "_multi" in row["c"] for row in rows)


def read_dsjson(
    records: Records, name: str, embed: Embed, floor: float | None, **facts: Any
) -> Log:
    """The reward is minus the cost. As in VW, lines that are no decisions are left out."""
    rounds, skipped, drop_rates, locate = [], 0, set(), records.locate
    for row, record in enumerate(records.rows):
        if "c" not in record or record.get("_skipLearn"):
            skipped += 1
            continue
        try:
            context, offer = _context_and_candidates(record["c"])
            items = list(_ranking(record) if "_outcomes" in record else _choice(record, len(offer)))
            drop_rates.add(_number(record.get("pdrop", 0), "pdrop"))
            ids = list(offer)
            if not all(0 <= item.column < len(ids) for item in items):
                raise ValueError(f"the action played is not among the {len(ids)} of _multi")
        except ValueError as error:
            raise ValueError(f"{name}, {locate(row)}: {error}") from None
        rounds += [(row, context, offer, ids[item.column], *item[1:]) for item in items]
    if not rounds:
        raise ValueError(f"{name}: has no rounds")

    rows, contexts, offers, played, rewards, chances, floors, slots = zip(*rounds, strict=True)
    notes = [f"Left out {counted(skipped, 'line')} with no decision to learn from."] * bool(skipped)
    if len(drop_rates) > 1:
        notes.append(
            "The logger dropped rounds at several rates. The figures are for those it kept."
        )
    return Log(
        Values(contexts, embed),
        played,
        rewards,
        chances,
        candidates=offers,
        slots=slots,
        floor=floors if floor is None else floor,
        place=lambda at: f"{name}, {locate(rows[at])}",
        notes=notes,
        **facts,
    )


def _context_and_candidates(context: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    listed = context.get("_multi") if isinstance(context, dict) else None
    if not (isinstance(listed, list) and listed and all(isinstance(one, dict) for one in listed)):
        raise ValueError("c._multi must be a list with an object for each candidate")
    slots = context.get("_slots")
    is_limited = isinstance(slots, list) and any(isinstance(x, dict) and "_inc" in x for x in slots)
    if is_limited or any("_slot_id" in one for one in listed):
        raise ValueError("rankings whose places have candidates of their own are not supported")
    tags = [one.get("_tag") for one in listed]
    return _features(context), identified([_features(one) for one in listed], tags)


def _features(fields: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """An object without the keys that VW skips. A list of objects becomes one object."""
    if depth > MAX_DEPTH:
        raise ValueError(f"nests more than {MAX_DEPTH} deep")
    kept = {}
    for key, value in fields.items():
        if key.startswith("_") and key != "_text":
            continue
        if isinstance(value, list) and value and all(isinstance(one, dict) for one in value):
            value = {inner: cell for one in value for inner, cell in one.items()}
        kept[key] = _features(value, depth + 1) if isinstance(value, dict) else value
    return kept


def _choice(record: dict[str, Any], candidates: int) -> Iterator[Shown]:
    """The one candidate played. `a` and `p` list all, from 1, with the one that was drawn first."""
    drawn = _distribution(record, "a", "p") if "a" in record and "p" in record else {}
    if "_labelIndex" in record:
        column = _whole(record["_labelIndex"], "_labelIndex")
    else:
        column = _whole(record.get("_label_Action", next(iter(drawn), None)), "_label_Action") - 1
    probability = record.get("_label_probability", drawn.get(column + 1))
    floor = min(drawn.values()) if len(drawn) == candidates else math.nan
    yield Shown(column, _reward(record), _number(probability, "_label_probability"), floor)


def _ranking(record: dict[str, Any]) -> Iterator[Shown]:
    """The item at each place, which was drawn from those that the places above had left.

    With pⱼ for the distribution at place j, the item a at place k is given the probability
    pₖ(a) Πⱼ (1 − pⱼ(a)) over the places j above: that of being passed over, and then drawn. The log
    does not hold a's marginal probability at k, but this one serves as well, since
    1[a is at k] / probability has the mean 1 for each a.
    """
    outcomes = record["_outcomes"]
    if not (isinstance(outcomes, list) and all(isinstance(one, dict) for one in outcomes)):
        raise ValueError("_outcomes must be a list with an object for each place")
    above: list[dict[int, float]] = []
    for slot, outcome in enumerate(outcomes):
        drawn = _distribution(outcome, "_a", "_p")
        column = next(iter(drawn))
        probability = drawn[column] * math.prod(1 - one.get(column, 0) for one in above)
        yield Shown(column, _reward(outcome), probability, slot=slot)
        above.append(drawn)


def _distribution(fields: dict[str, Any], actions: str, chances: str) -> dict[int, float]:
    """The probability of each action, from two parallel lists. One action may stand alone."""
    first, second = (x if isinstance(x, list) else [x] for x in map(fields.get, (actions, chances)))
    if not first or len(first) != len(second):
        raise ValueError(f"{actions} and {chances} must be lists of one length")
    return {_whole(a, actions): _number(p, chances) for a, p in zip(first, second, strict=True)}


def _reward(fields: dict[str, Any]) -> float:
    cost = fields.get("_label_cost")
    return math.nan if cost is None else 0.0 - _number(cost, "_label_cost")


def _number(value: Any, key: str) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e300:
        raise ValueError(f"{key} is missing" if value is None else f"{key} must be a number")
    return float(value)


def _whole(value: Any, key: str) -> int:
    if not (number := _number(value, key)).is_integer():
        raise ValueError(f"{key} must be a whole number")
    return int(number)
