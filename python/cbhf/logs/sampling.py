"""One pass over a log in batches, which keeps a few numbers a round and none for each action."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from cbhf.logs.contexts import Rounds
from cbhf.logs.estimators import Sample
from cbhf.logs.log import Log
from cbhf.logs.policies import Policy, open_actions
from cbhf.logs.reward_model import offsets, order_of, pieces, predictions
from cbhf.logs.support import Support

Modelled = NDArray[np.float32] | None


def samples_of(
    log: Log,
    support: Support,
    policies: Sequence[Policy],
    span: tuple[float, float],
    seed: int | None,
) -> Iterator[Sample]:
    """The log as each policy sees it. `span` is that of rewards. No `seed` means no model."""
    if not policies:
        return
    order, has_all = order_of(log, seed or 0), log.allowed is None and support.had.all()
    modelled, kept = np.zeros(len(log)), np.zeros((len(policies), 5, len(log)))
    batches: Iterator[tuple[Rounds, Modelled, Modelled]]
    if seed is None:
        batches = ((rounds, None, None) for rounds in pieces(order, len(log.actions)))
    else:
        batches = predictions(log, order, ~support.expert, span, seed)
    for rounds, from_others, from_earlier in batches:
        played = np.arange(len(rounds)), log.played[rounds]
        modelled[rounds] = 0 if from_earlier is None else from_earlier[played]
        had = None if has_all else support.had & open_actions(log, rounds)
        for policy, (chance, largest, inside, direct, expected) in zip(policies, kept, strict=True):
            chances = policy.chances(rounds)
            chance[rounds] = chances[played]
            chances = (chances if had is None else chances * had).astype(np.float32, order="C")
            largest[rounds], inside[rounds] = chances.max(axis=1), chances.sum(axis=1)
            if from_others is not None and from_earlier is not None:
                direct[rounds] = np.vecdot(chances, from_others)
                expected[rounds] = np.vecdot(chances, from_earlier)

    least, width = span[0], span[1] - span[0]
    modelled = least + width * modelled
    for chance, largest, inside, direct, expected in kept:
        inside[inside > 1 - 1e-4] = 1
        weights = chance / support.probabilities
        shifts = offsets(log.rewards - modelled, weights * ~support.narrow, order)
        yield Sample(
            rewards=log.rewards,
            chances=chance,
            weights=weights,
            heaviest=largest / support.floor,
            outside=1 - inside,
            narrow=support.narrow,
            direct=least * inside + width * direct,
            expected=(least + shifts) * inside + width * expected,
            modelled=modelled + shifts,
        )
