"""How much a question is worth."""

import numpy as np
from numpy.typing import NDArray

from cbhf import _core


def uncertainty(beliefs: NDArray[np.float32]) -> NDArray[np.float32]:
    """Measure how much an answer about each context is worth, as the budget gate does.

    Args:
        beliefs: A row for each context, with each action's probability of being the best.

    Returns:
        1 − (p₁ − p₂) for each row, where p₁ ≥ p₂ are its two largest probabilities.

    >>> uncertainty(np.float32([[0.5, 0.5, 0.0], [0.5, 0.25, 0.25], [0.0, 1.0, 0.0]])).tolist()
    [1.0, 0.75, 0.0]
    """
    return _core.uncertainty(beliefs)
