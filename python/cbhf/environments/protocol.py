"""What an environment of one's own must do."""

from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray


@runtime_checkable
class Environment(Protocol):
    """A source of contexts with known mean rewards. All its randomness must come from `rng`.

    These members are optional:

    - `rewards(means, rng)` gives the rewards that are paid, in the shape of `means`. Without it,
      every action pays its mean.
    - `actions`, if it is a list, names the actions. Otherwise they are numbered from 0.
    """

    def sample(self, rounds: NDArray[np.int64], rng: np.random.Generator) -> tuple[ArrayLike, ...]:
        """Draw a context for each of these rounds.

        Args:
            rounds: The rounds' numbers, from 0. An environment that drifts depends on them.
            rng: The seeded generator to draw from.

        Returns:
            The contexts as a matrix, dense or sparse, and the mean rewards as rounds × actions.
            Where each round has new candidates, their vectors follow, as rounds × actions × width.
        """
        ...
