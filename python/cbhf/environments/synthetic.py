"""The built-in environments."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from cbhf._parts.recipe import Recipe
from cbhf._support.arguments import choice, count, number

Array = NDArray[np.float64]

MAX_WEIGHTS = 10**8


def _on_the_sphere(rng: np.random.Generator, rows: int, features: int) -> Array:
    draws = rng.standard_normal((rows, features))
    unit: Array = draws / np.linalg.norm(draws, axis=1, keepdims=True)
    return unit


@dataclass(frozen=True, kw_only=True)
class Synthetic(Recipe):
    """The settings that the built-in environments share.

    Each context x and each action's weights θ are drawn uniformly from the unit sphere. An action's
    mean reward is a function of x · θ.

    Attributes:
        features: The length of a context.
        actions: The number of actions.
        drift: Every this many rounds, all the weights are drawn afresh. None keeps them for ever.
        gradual: With `drift`, the weights turn smoothly from each draw to the next.
        seed: The seed of the weights. A run's own seed draws the contexts and the noise.
    """

    features: int = 10
    actions: int = 5
    drift: int | None = None
    gradual: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        actions = count("actions", self.actions, 1, MAX_WEIGHTS)
        count("features", self.features, 1, MAX_WEIGHTS // actions)
        count("seed", self.seed, 0)
        choice("gradual", self.gradual, [True, False])
        if self.drift is not None:
            count("drift", self.drift)
        elif self.gradual:
            raise ValueError("gradual needs drift, the number of rounds that a change takes")

    def link(self, products: Array) -> Array:
        """The mean reward for each value of x · θ."""
        raise NotImplementedError

    def weights(self, period: int = 0) -> Array:
        """Actions × features: θ at the start of a period of `drift` rounds."""
        return _on_the_sphere(
            np.random.default_rng([self.seed, period]), self.actions, self.features
        )

    def sample(self, rounds: NDArray[np.int64], rng: np.random.Generator) -> tuple[Array, Array]:
        """The contexts of these rounds, and their mean rewards as rounds × actions."""
        # The means are those of the contexts as the agent gets them, in single precision.
        contexts = _on_the_sphere(rng, len(rounds), self.features).astype(np.float32).astype(float)
        periods, elapsed = np.divmod(rounds / self.drift if self.drift else 0.0 * rounds, 1)
        products = np.empty((len(rounds), self.actions))
        for period in np.unique(periods).astype(int).tolist():
            rows, start = periods == period, self.weights(period)
            products[rows] = contexts[rows] @ start.T
            if self.gradual:
                # θ = (1 − s) θ₀ + s θ₁, brought back to unit length.
                end, s = self.weights(period + 1), elapsed[rows, None]
                blend = (1 - s) * products[rows] + s * (contexts[rows] @ end.T)
                squared_length = 1 - 2 * s * (1 - s) * (1 - np.sum(start * end, axis=1))
                products[rows] = blend / np.sqrt(np.maximum(squared_length, 1e-12))
        return contexts, self.link(products)


@dataclass(frozen=True, kw_only=True)
class Linear(Synthetic):
    """The reward is x · θ plus Gaussian noise. See `Synthetic` for the other settings.

    Attributes:
        noise: The standard deviation of the noise.

    >>> import cbhf
    >>> run = cbhf.simulate(Linear(noise=2), gate="always", feedback="ar", expert=1, rounds=100)
    >>> run.summary["pseudo_regret"]
    0.0
    """

    name = "linear"
    noise: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        number("noise", self.noise, 0, 1e100)

    def link(self, products: Array) -> Array:
        return products

    def rewards(self, means: Array, rng: np.random.Generator) -> Array:
        """The means with noise added."""
        return rng.normal(means, self.noise)


@dataclass(frozen=True, kw_only=True)
class Nonlinear(Linear):
    """The test functions of Zhou et al. (2020), plus Gaussian noise. See also `Linear`.

    Both are even in x, so no linear model does better than a fixed action.

    Attributes:
        shape: The mean reward is cos(3 x · θ) for "cosine", and 10 (x · θ)² for "quadratic".
    """

    name = "nonlinear"
    shape: Literal["cosine", "quadratic"] = "cosine"

    def __post_init__(self) -> None:
        super().__post_init__()
        choice("shape", self.shape, ["cosine", "quadratic"])

    def link(self, products: Array) -> Array:
        return np.cos(3 * products) if self.shape == "cosine" else 10 * products**2


@dataclass(frozen=True, kw_only=True)
class Logistic(Synthetic):
    """Clicks: the reward is 1 with probability σ(logit(rate) + spread · √features · x · θ), else 0.

    See `Synthetic` for the other settings.

    Attributes:
        rate: The median probability of a click.
        spread: The standard deviation of the log-odds over contexts.
    """

    name = "logistic"
    rate: float = 0.5
    spread: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        number("rate", self.rate, 0, 1, above=True)
        number("spread", self.spread, 0)

    def link(self, products: Array) -> Array:
        means: Array = expit(logit(self.rate) + self.spread * np.sqrt(self.features) * products)
        return means

    def rewards(self, means: Array, rng: np.random.Generator) -> Array:
        """A click or none, for each mean."""
        return (rng.random(means.shape) < means).astype(np.float64)


@dataclass(frozen=True, kw_only=True)
class Bilinear(Recipe):
    """Each round has new candidates. One with the vector z earns xᵀWz plus Gaussian noise.

    The context x and each z are drawn uniformly from the unit sphere, and W has standard normal
    entries. So the mean rewards have a standard deviation of about 1.

    Attributes:
        features: The length of a context, and of a candidate's vector.
        candidates: The number of candidates in each round.
        noise: The standard deviation of the noise.
        seed: The seed of W. A run's own seed draws the vectors and the noise.

    >>> import cbhf
    >>> cbhf.simulate(Bilinear(features=3), gate="never", rounds=500).data
    <CandidateData 'bilinear:features=3': 500 + 1,000 rounds, 25,000 candidates>
    """

    name = "bilinear"
    features: int = 10
    candidates: int = 50
    noise: float = 0.5
    seed: int = 0

    def __post_init__(self) -> None:
        features = count("features", self.features, 1, 10_000)
        count("candidates", self.candidates, 1, MAX_WEIGHTS // (1000 * features))
        number("noise", self.noise, 0, 1e100)
        count("seed", self.seed, 0)

    def sample(self, rounds: NDArray[np.int64], rng: np.random.Generator) -> tuple[Array, ...]:
        """The contexts, the mean rewards as rounds × candidates, and the candidates' vectors."""
        weights = np.random.default_rng(self.seed).standard_normal((self.features, self.features))
        contexts = _on_the_sphere(rng, len(rounds), self.features)
        vectors = _on_the_sphere(rng, len(rounds) * self.candidates, self.features)
        vectors = vectors.reshape(len(rounds), self.candidates, self.features)
        return contexts, np.einsum("rj,rcj->rc", contexts @ weights, vectors), vectors

    def rewards(self, means: Array, rng: np.random.Generator) -> Array:
        """The means with noise added."""
        return rng.normal(means, self.noise)
