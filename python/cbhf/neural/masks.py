"""Conversions between the lessons' lists of actions and tensors with a column for each action."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from cbhf.agents.protocol import Lessons, Lists
from cbhf.neural.devices import to_tensor

Mask: TypeAlias = NDArray[np.bool_] | None
"""Rows × actions, true where an action is allowed. None allows every action."""


def masked(logits: Tensor, allowed: Mask) -> Tensor:
    """The logits, with those of actions that are not allowed so low that their probability is 0."""
    if allowed is None:
        return logits
    return logits.masked_fill(to_tensor(~allowed, logits).view(logits.shape), -1e30)


def softmax(logits: Tensor, allowed: Mask) -> Tensor:
    """Probabilities over the allowed actions. Those that would be denormal, and slow, become 0."""
    return masked(logits, allowed).softmax(2).hardshrink(1e-30)


def is_best(scores: Tensor, allowed: Mask) -> Tensor:
    """True for each row's highest-scoring allowed actions."""
    scores = masked(scores, allowed)
    return scores == scores.amax(2, keepdim=True)


def weight_table(lists: Lists, weights: NDArray[Any], actions: int, like: Tensor) -> Tensor:
    """Lessons × actions: each lesson's weight for the actions in its list, and 0 for the rest."""
    starts, members = lists
    table = like.new_zeros(len(weights), actions)
    if len(members):
        lesson = np.arange(len(weights)).repeat(starts[1:] - starts[:-1])
        places = to_tensor(lesson * actions + members, like)
        table.view(-1).scatter_(0, places, to_tensor(weights[lesson], like))
    return table


def scaled_rewards(lessons: Lessons) -> NDArray[np.float64]:
    """The rewards with a failure at 0 and a success at 1. A lesson with no outcome gets 0."""
    return np.where(lessons.action >= 0, lessons.success, 0)


def regression_targets(lessons: Lessons, like: Tensor) -> tuple[Tensor, Tensor]:
    """What each action should earn, and the weight of that evidence, each 1 × lessons × actions.

    The played action's target is its reward. An advised action's is 1, and that of the other
    actions is then 0. Where a lesson has both for one action, the target is their weighted mean.
    """
    tables = np.zeros((2, 1, len(lessons), lessons.actions))
    target, weight = tables[:, 0]
    if lessons.weight.any():
        covers_every_action = lessons.complete | lessons.advised.any(1)
        weight[:] = lessons.weight[:, None] * (covers_every_action[:, None] | lessons.rejected)
        if lessons.allowed is not None:
            weight *= lessons.allowed
        target[:] = lessons.advised
    rows = np.flatnonzero(lessons.action >= 0)
    played = rows, lessons.action[rows]
    weight[played] += 1
    target[played] += (lessons.success[rows] - target[played]) / weight[played]
    targets, weights = to_tensor(tables, like)
    return targets, weights
