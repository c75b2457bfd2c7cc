"""Groups of similar rows, so that a kind of context that keeps coming is noticed."""

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy

MOST_ROWS = 2000
"""How many rows can be grouped. Time and memory grow with their square."""
_LEAST_SIZE = 3
_LEAST_SIMILARITY = 0.3
"""The mean cosine between the rows of two groups, down to which the groups are joined."""


def groups(rows: "sparse.csr_array[np.float32]", among: list[int]) -> list[list[int]]:
    """Cluster some of the rows by average linkage, and return the groups, largest first.

    Args:
        rows: Encoded contexts. All of them tell which features are rare, and so count for more.
        among: The numbers of the rows to cluster.
    """
    if len(among) < _LEAST_SIZE:
        return []
    vectors = _weighted(rows, among)
    products = (vectors @ vectors.T).toarray()
    lengths = np.sqrt(products.diagonal()).clip(1e-12)
    distances = (1 - products / np.outer(lengths, lengths))[np.triu_indices(len(among), 1)]
    tree = hierarchy.linkage(distances.clip(0), "average")
    numbers = hierarchy.fcluster(tree, 1 - _LEAST_SIMILARITY, "distance")
    found = [np.sort(np.array(among)[numbers == one]).tolist() for one in np.unique(numbers)]
    return sorted((group for group in found if len(group) >= _LEAST_SIZE), key=len, reverse=True)


def _weighted(
    rows: "sparse.csr_array[np.float32]", among: list[int]
) -> "sparse.csr_array[np.float64]":
    """Features that most rows have are standardised, and the others weighted as in tf-idf."""
    _, columns, counts = np.unique(rows.indices, return_inverse=True, return_counts=True)
    size = rows.shape[0]
    compact = sparse.csr_array((rows.data.astype(float), columns, rows.indptr), (size, len(counts)))
    is_common = counts > 0.9 * size
    common = compact[:, np.flatnonzero(is_common)].toarray()
    standard = (common[among] - common.mean(axis=0)) / common.std(axis=0).clip(1e-12)
    rare = compact[among].sign() @ sparse.diags_array(np.log(size / counts) * ~is_common)
    return sparse.hstack([sparse.csr_array(standard), rare], format="csr")
