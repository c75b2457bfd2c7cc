"""A generated data set, so that there is something to try without a download."""

import numpy as np
from scipy import sparse

from cbhf.data.dataset import Dataset

ACTIONS = (
    *("billing", "refunds", "invoices", "discounts"),
    *("login", "passwords", "privacy", "fraud"),
    *("delivery", "returns", "damage", "customs"),
    *("outage", "bugs", "install", "upgrade"),
    *("sales", "partners", "press", "careers"),
)
TRAIN_ROWS, TEST_ROWS = 5_000, 1_000
WORDS = 2_000
# Each run of this many actions is a department, whose shared words make them easy to confuse.
DEPARTMENT = 4


def demo() -> Dataset:
    """Support requests as word counts, each belonging to one or two of 20 queues.

    A request mixes the words of its queue and of its department with everyday words.

    >>> data = demo()
    >>> data.features.shape, len(data.test), data.actions[:2]
    ((5000, 2000), 1000, ['billing', 'refunds'])
    """
    # NumPy promises that this generator's stream never changes; it makes no promise of the newer.
    random = np.random.RandomState(0)
    height, count = TRAIN_ROWS + TEST_ROWS, len(ACTIONS)
    queue = random.permutation(count)[_zipf(random, count, height, offset=12)]
    department = queue // DEPARTMENT
    neighbour = department * DEPARTMENT + random.randint(DEPARTMENT, size=height)
    second = np.where(random.rand(height) < 0.15, neighbour, queue)

    row = np.repeat(np.arange(height), 8 + random.poisson(14, height))
    own = np.where(random.rand(len(row)) < 0.7, queue[row], second[row])
    is_topical = random.rand(len(row)) < 0.4
    topic = np.where(random.rand(len(row)) < 0.55, own, count + department[row])
    vocabularies = random.randint(100, WORDS, (count + count // DEPARTMENT, 60))
    topical = vocabularies[topic, _zipf(random, vocabularies.shape[1], len(row), offset=3)]
    word = np.where(is_topical, topical, _zipf(random, WORDS, len(row), offset=5))

    features = sparse.csr_array((np.ones(len(row), np.float32), (row, word)), (height, WORDS))
    is_right = (queue[:, None] == np.arange(count)) | (second[:, None] == np.arange(count))
    labels = sparse.csr_array(is_right, dtype=np.float32)
    test = Dataset(features[TRAIN_ROWS:], labels[TRAIN_ROWS:], ACTIONS, name="demo")
    return Dataset(features[:TRAIN_ROWS], labels[:TRAIN_ROWS], ACTIONS, test=test, name="demo")


def _zipf(
    random: np.random.RandomState, count: int, size: int, *, offset: int
) -> "np.typing.NDArray[np.int_]":
    """Ranks below `count`, each with a chance in proportion to 1 / (rank + offset)."""
    weights = 1 / (np.arange(count) + offset)
    return random.choice(count, size, p=weights / weights.sum())
