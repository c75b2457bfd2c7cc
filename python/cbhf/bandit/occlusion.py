"""Which words or columns of a context count for an action, found by leaving each out in turn.

This needs only the agent's beliefs, so it works alike for every agent, and with embeddings.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

MOST_PARTS = 200
"""How many words or columns are tried. Each costs one assessment."""
_WORD = re.compile(r"\w+")
_LEAST_WORDS = 4
"""A cell with fewer words is left out as a whole, as a category is."""


def without_each_part(context: Any) -> dict[str | int, Any]:
    """For each word, column or position of a context, the context without it.

    >>> without_each_part("Lost card, lost!")
    {'lost': ' card, !', 'card': 'Lost , lost!'}
    >>> without_each_part({"amount": 250, "city": "New York"})["city"]
    {'amount': 250, 'city': None}
    """
    return dict(islice(_variants(context), MOST_PARTS))


def _variants(context: Any) -> Iterator[tuple[str | int, Any]]:
    if isinstance(context, str):
        yield from _without_each_word(context)
    elif isinstance(context, Mapping):
        texts = {key: cell for key, cell in context.items() if _is_text(cell)}
        for key, cell in context.items():
            if key not in texts and cell is not None:
                yield str(key), {**context, key: None}
        for key, text in texts.items():
            prefix = f"{key}: " * (len(context) > 1)
            for word, rest in _without_each_word(text):
                yield prefix + word, {**context, key: rest}
    elif hasattr(context, "tocsr"):
        row = context.reshape(1, -1).tocsr()
        for place, position in enumerate(row.indices.tolist()):
            rest = row.copy()
            rest.data[place] = 0
            yield position, rest
    else:
        values = list(np.ravel(context) if hasattr(context, "ndim") else context)
        for position, value in enumerate(values):
            if value:
                yield position, [*values[:position], 0, *values[position + 1 :]]


def _is_text(cell: object) -> bool:
    return isinstance(cell, str) and len(cell.split(maxsplit=_LEAST_WORDS)) >= _LEAST_WORDS


def _without_each_word(text: str) -> Iterator[tuple[str, str]]:
    for word in {word.lower(): word for word in _WORD.findall(text)}.values():
        yield word.lower(), re.sub(rf"\b{word}\b", "", text, flags=re.IGNORECASE)


def weights(whole: float, without: NDArray[np.float32]) -> list[float]:
    """By how much the log-odds of an action fall as each part is left out.

    Args:
        whole: The belief in the action, given the whole context.
        without: That belief without each of the parts.
    """
    log_odds = special.logit(np.clip(np.append(without, whole).astype(float), 1e-7, 1 - 1e-7))
    return [float(log_odds[-1] - each) for each in log_odds[:-1]]
