"""Checks, before any learning, for labels that cannot be what the user meant."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf._support.messages import some
from cbhf.data.label_cells import REWARDS_HINT
from cbhf.decision import Name

FEW = 20
"""So few rows show no pattern, and so few distinct numbers may well be grades or classes."""

_PUNCTUATION = re.compile(r"""[\s\[\]{}()'",:;|=]+""")


def check_classes(
    values: NDArray[np.float64], uses: NDArray[np.integer], subject: str, remedy: str
) -> None:
    """Refuse numeric labels that are amounts, such as the target of a regression.

    Args:
        values: The labels. One may come several times.
        uses: How many rows each stands in.
        subject: What the message calls the labels.
        remedy: How to say that they are classes after all.
    """
    distinct, which = np.unique(values, return_inverse=True)
    uses = np.bincount(which, uses)
    if (count := len(distinct)) < 4 or not np.isfinite(distinct).all():
        return
    if (distinct % 1).any():
        are_amounts = count > min(FEW, uses.sum() / 2)
    else:
        # Numbered classes start near 0 and recur. Amounts start anywhere, and leave gaps.
        step = (distinct[-1] - distinct[0]) / (count - 1)
        is_scattered = step > 1.2 and abs(distinct[0]) > 10 * step
        are_amounts = count > FEW and is_scattered and np.mean(uses == 1) > 0.25
    if are_amounts:
        raise ValueError(
            f"{subject}: {count:,} different numbers from {distinct[0]:.6g} to {distinct[-1]:.6g} "
            f"look like amounts, not actions. {REWARDS_HINT}. If they are classes, {remedy}"
        )


def doubts(labels: "sparse.csr_array[np.float32]", actions: Sequence[Name]) -> Iterator[str]:
    """A note for each sign that the labels were misread, or are the wrong column."""
    rows, used = labels.shape[0], np.count_nonzero(np.bincount(labels.indices))
    if fragments := [name for name in actions if _is_fragment(str(name))]:
        yield (
            f"the actions {some(fragments)} look like fragments of a list or an object. Check the "
            "labels, and --separator"
        )
    if rows < FEW:
        return
    if 2 * used > rows >= labels.nnz:
        yield (
            f"there are nearly as many actions ({used:,}) as rows ({rows:,}), so little can be "
            f"learned. Check that these are the labels. {REWARDS_HINT}"
        )
    if labels.nnz >= 0.95 * rows * used > 0:
        yield "every action is right on nearly every row, so any policy scores about 1"


def _is_fragment(name: str) -> bool:
    """Whether a name is only punctuation, or has a bracket or a quote without its partner."""
    unpaired = any(name.count(a) != name.count(b) for a, b in ("[]", "{}"))
    is_half_quoted = name[:1] in ("'", '"') and name.count(name[0]) == 1
    return bool(unpaired or is_half_quoted or _PUNCTUATION.fullmatch(name))
