"""Checks of the arguments that users give. Each error names the argument."""

import math
import re
from collections.abc import Collection
from datetime import timedelta
from numbers import Integral, Real

Duration = str | float | timedelta
"""A length of time: seconds, a `timedelta`, or text such as "90s", "15 min", "24h" or "7 days"."""

_SECONDS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
    **dict.fromkeys(["w", "week", "weeks"], 7 * 86400),
}


def number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    above: bool = False,
) -> float:
    """`value` as a finite float from `low` (or, with `above`, beyond it) to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    result = float(value)
    if not (math.isfinite(result) and low <= result <= high) or (above and result == low):
        bounds = [f"{'above' if above else 'at least'} {low:g}"] * (low > -math.inf)
        bounds += [f"at most {high:g}"] * (high < math.inf)
        raise ValueError(f"{name} must be {' and '.join(bounds) or 'finite'}, not {value}")
    return result


def count(name: str, value: object, low: int = 1, high: int = 2**53) -> int:
    """`value` as an int from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not low <= int(value) <= high:
        bound = f"at least {low}" if int(value) < low else f"at most {high:,}"
        raise ValueError(f"{name} must be {bound}, not {value}")
    return int(value)


def choice(name: str, value: object, options: Collection[object]) -> None:
    """Refuse a `value` that is not one of `options`."""
    # 1 equals True, but the core would not take it for that.
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if value not in [option for option in options if not (is_number and isinstance(option, bool))]:
        raise ValueError(f"{name} must be one of {', '.join(map(str, options))}; not {value!r}")


def seconds(name: str, value: Duration) -> float:
    """A positive `Duration` in seconds.

    >>> seconds("reward_after", "1.5h")
    5400.0
    """
    if isinstance(value, timedelta):
        value = value.total_seconds()
    elif isinstance(value, str):
        match = re.fullmatch(r"\s*(\d+\.?\d*)?\s*([a-z]+)\s*", value.lower())
        if not match or match[2] not in _SECONDS:
            raise ValueError(f'{name} must be a time such as "90s", "24h" or "7d", not {value!r}')
        value = float(match[1] or 1) * _SECONDS[match[2]]
    return number(name, value, 0, above=True)
