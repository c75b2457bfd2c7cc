"""What the agents make of logits and of lessons, with a row for each and a column an action."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from cbhf.agents.protocol import Lessons, Lists
from cbhf.neural.devices import send

Mask: TypeAlias = NDArray[np.bool_] | None


def masked(logits: Tensor, allowed: Mask) -> Tensor:
    """The logits, so low where an action is not allowed that its probability is 0."""
    if allowed is None:
        return logits
    return logits.masked_fill(send(~allowed, logits).view(logits.shape), -1e30)


def softmax(logits: Tensor, allowed: Mask) -> Tensor:
    """Probabilities over the allowed actions, with none so small as to be slow to reckon with."""
    return masked(logits, allowed).softmax(2).hardshrink(1e-30)


def spread(lists: Lists, weights: NDArray[Any], actions: int, like: Tensor) -> Tensor:
    """Runs × lessons × actions: a lesson's weight for each member of its list, and 0 elsewhere."""
    starts, members = lists
    table = like.new_zeros(like.shape[0], len(weights) // like.shape[0], actions)
    if len(members):
        lesson = np.arange(len(weights)).repeat(starts[1:] - starts[:-1])
        places = send(lesson * actions + members, like)
        table.view(-1).scatter_(0, places, send(weights[lesson], like))
    return table


def successes(lessons: Lessons) -> NDArray[np.float64]:
    """The rewards with a failure at 0 and a success at 1; 0 without an outcome."""
    return np.where(lessons.action >= 0, lessons.success, 0)
