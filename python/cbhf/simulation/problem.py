"""The rows that a run plays and holds out, split from a data set or drawn from an environment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf._parts.recipe import describe
from cbhf.data.dataset import Dataset
from cbhf.encoding.matrix import as_csr, lend
from cbhf.environments import Environment, as_environment
from cbhf.environments.candidates import CandidateData

AnyDataset = Dataset | CandidateData
Data = AnyDataset | Environment
Rounds = Any
"""A `Dataset` or a `CandidateData`, whichever a run was given or has drawn."""
Order = Literal["shuffled", "file"]
ORDERS = ("shuffled", "file")

ENVIRONMENT_ROUNDS = 10_000
"""The length of a run in an environment, unless one is given."""
BLOCK_ROUNDS = 1000
"""An environment is sampled in blocks of this size, so a short run is the start of a longer one."""
MAX_SAMPLE_BYTES = 8 * 10**9


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows of one run.

    Attributes:
        data: The data set, or all that was drawn from the environment.
        rows: The numbers of its rows that are trained on.
        train: Those rows.
        test: The held-out rows, of which there may be none.
        order: The order in which the training rows are played.
        paid: An environment's rewards with their noise, as training rows × actions.
    """

    data: Rounds
    rows: NDArray[np.intp]
    train: Rounds
    test: Rounds
    order: Order
    paid: NDArray[np.float64] | None = None


def is_data(given: object) -> bool:
    """Whether it is a data set or an environment. A frame is neither, though it has `sample`."""
    is_environment = isinstance(given, Environment) and not hasattr(given, "columns")
    return is_environment or isinstance(given, AnyDataset)


def problem_of(data: Data, rounds: int | None, seed: int, order: Order = "shuffled") -> Problem:
    """The rows that a run with this seed uses."""
    if isinstance(data, AnyDataset):
        return Problem(data, *split(data, seed, order), order)
    data, rounds = as_environment(data), rounds or ENVIRONMENT_ROUNDS
    blocks = []
    for start in range(0, rounds, BLOCK_ROUNDS):
        blocks.append(_sampled(data, np.arange(start, start + BLOCK_ROUNDS), [seed, 0, start]))
        if not start:
            _require_room(blocks[0], rounds)
    if len({(block[0].shape, block[1].shape) for block in blocks}) > 1:
        raise ValueError("environment: its numbers of features and actions must stay the same")

    # The held-out contexts come from the world as it is in the last round.
    last = _sampled(data, np.full(BLOCK_ROUNDS, rounds - 1), [seed, 1, 0])
    test = _joined(data, [last], BLOCK_ROUNDS, None)
    drawn, paid = _joined(data, blocks, rounds, test), np.vstack([block[2] for block in blocks])
    return Problem(drawn, np.arange(rounds), drawn, test, "file", paid[:rounds])


def _joined(environment: Environment, blocks: list["_Block"], rounds: int, test: Rounds) -> Rounds:
    """The first rounds of these blocks, as a data set."""
    contexts, means, _, vectors = zip(*blocks, strict=True)
    features, table = sparse.vstack(contexts, format="csr")[:rounds], np.vstack(means)[:rounds]
    name, given = describe(environment), getattr(environment, "actions", None)
    if vectors[0] is None:
        actions = given if isinstance(given, Sequence) else ()
        if len(actions) not in (0, table.shape[1]):
            counts = f"{len(actions):,} actions, but gives means for {table.shape[1]:,}"
            raise ValueError(f"environment: it names {counts}")
        return Dataset(features, rewards=table, test=test, actions=actions, name=name)
    candidates = sparse.vstack(vectors, format="csr")[: table.size]
    sizes = np.full(rounds, table.shape[1])
    return CandidateData(candidates, sizes, table.ravel(), features, test=test, name=name)


def for_core(data: Rounds, paid: NDArray[np.float64] | None = None) -> Any:
    """The features, the labels, and any table of rewards and candidates, as the core takes them."""
    table = None if data.rewards is None else (data.rewards, data.rewards if paid is None else paid)
    if isinstance(data, Dataset):
        return lend(data.features), lend(data.labels), table, None
    if np.isnan(data.rewards).any():
        raise ValueError("data: a simulation needs every candidate's reward, and some are NaN")
    contexts, offers = data.for_core()
    return contexts, lend(data.best()), table, offers


def pass_length(data: Data) -> int:
    """The default length of a run: the number of training rows, once a fifth is held out."""
    if not isinstance(data, AnyDataset):
        return ENVIRONMENT_ROUNDS
    return len(data) - (len(data) // 5 if data.test is None else 0)


def split(
    data: Rounds, seed: int, order: Order = "shuffled"
) -> tuple[NDArray[np.intp], Rounds, Rounds]:
    """The numbers of the training rows, those rows, and the held-out ones.

    Without `data.test` a fifth is held out: a seeded one, or the last if the order is the file's.
    """
    if data.test is not None:
        return np.arange(len(data)), data, data.test
    if order == "file":
        held_out = np.arange(pass_length(data), len(data))
    else:
        shuffled = np.random.default_rng(seed).permutation(len(data))
        held_out = np.sort(shuffled[: len(data) - pass_length(data)])
    rows = np.delete(np.arange(len(data)), held_out)
    return rows, data.take(rows), data.take(held_out)


def mean_rewards(data: Dataset) -> tuple[NDArray[np.float64], float]:
    """The mean reward over the rows of always playing each action, and of the optimal policy."""
    if data.rewards is not None:
        return data.rewards.mean(axis=0), float(data.rewards.max(axis=1).mean())
    labelled = np.count_nonzero(np.diff(data.labels.indptr))
    return data.labels.sum(axis=0, dtype=np.float64) / len(data), labelled / len(data)


_Block = tuple[Any, NDArray[np.float64], NDArray[np.float64], Any]
"""The contexts of some rounds, their mean rewards, the rewards paid, and any candidates."""


def _sampled(environment: Environment, rounds: NDArray[np.int64], seeds: list[int]) -> _Block:
    rng = np.random.default_rng(seeds)
    drawn: object = environment.sample(rounds, rng)
    if not isinstance(drawn, tuple | list) or len(drawn) not in (2, 3):
        given = type(drawn).__name__
        raise TypeError(f"environment: sample must return (contexts, means), not this {given}")
    contexts, means, *vectors = drawn
    features, means = as_csr(contexts, "environment: its contexts"), np.array(means, np.float64)
    if means.ndim != 2 or not len(rounds) == len(means) == features.shape[0]:
        shapes = f"contexts of shape {features.shape} and means of shape {means.shape}"
        raise ValueError(f"environment: for {len(rounds):,} rounds it gives {shapes}")
    paid = means
    if hasattr(environment, "rewards"):
        paid = np.asarray(environment.rewards(means.copy(), rng), np.float64)
    if paid.shape != means.shape or not (np.isfinite(means).all() and np.isfinite(paid).all()):
        raise ValueError("environment: its means and rewards must be finite, and of one shape")
    if not vectors:
        return features, means, paid, None
    if (shape := np.shape(vectors[0]))[:-1] != means.shape:
        raise ValueError(f"environment: its candidates have shape {shape}, its means {means.shape}")
    rows = np.reshape(vectors[0], (means.size, -1))
    return features, means, paid, as_csr(rows, "environment: its candidates")


def _require_room(block: _Block, rounds: int) -> None:
    features, means, _, candidates = block
    entries = features.nnz + (0 if candidates is None else candidates.nnz)
    # Each is held twice while the blocks are joined.
    needed = 2 * (8 * entries + 2 * means.nbytes) * rounds / BLOCK_ROUNDS
    if needed > MAX_SAMPLE_BYTES:
        size = f"{needed / 1e6:,.0f} MB, and the limit is {MAX_SAMPLE_BYTES / 1e6:,.0f} MB"
        raise MemoryError(f"rounds: {rounds:,} rounds of this environment would need {size}")
