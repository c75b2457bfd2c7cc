"""How a log meets a bandit: its contexts as the bandit's features, and its rounds as lessons."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbhf.bandit import Bandit
from cbhf.decision import Name
from cbhf.encoding.contexts import Contexts
from cbhf.logs.contexts import Columns, Csr, Logged
from cbhf.logs.sources import read

_PROBES = 64


class Lessons(NamedTuple):
    encoder: Contexts
    """What the bandit takes from now on."""
    rows: Csr
    actions: list[Name]
    rewards: NDArray[np.float64]
    probabilities: NDArray[np.float64]


def lessons(bandit: Bandit, source: Any, **options: Any) -> Lessons:
    """The rounds of a log that have a reward. A bandit that is fresh takes up the log's encoder."""
    log = read(source, **options)
    actions = bandit.actions
    played = log.places_in(actions, "the bandit's")[log.played]
    rounds = np.flatnonzero(~np.isnan(log.rewards) & (played >= 0))
    if not len(rounds):
        raise ValueError("the log has no round with a reward")
    encoder = bandit.contexts
    if _is_fresh(bandit, log.contexts):
        own = log.contexts.encoder()
        encoder = Contexts(encoder.model or own.model or False, core=own.core)
        rows = log.contexts.encode(encoder, [])
    else:
        rows = features(bandit, log.contexts, [])
    if len(rounds) < len(log):
        rows = rows[rounds]
    names = [actions[at] for at in played[rounds].tolist()]
    return Lessons(encoder, rows, names, log.rewards[rounds], log.probabilities[rounds])


def _takes_anything(encoder: Contexts) -> bool:
    return not encoder.core.has_columns and encoder.core.width is None


def _is_fresh(bandit: Bandit, contexts: Logged) -> bool:
    """Whether another encoder would cost the bandit nothing that it has learned."""
    if not _takes_anything(bandit.contexts) or bandit.stats()["decisions"] or bandit._core.seen():
        return False
    forms = contexts.spellings() if isinstance(contexts, Columns) else ()
    return not any(_spread(bandit, form) for form in forms)


def _spread(bandit: Bandit, contexts: Logged) -> float:
    """How much the bandit's scores vary over these contexts."""
    probes = contexts.take(np.arange(0, len(contexts), max(len(contexts) // _PROBES, 1)))
    scores = bandit.assess(probes.encode(bandit.contexts, [])).scores
    return float(np.ptp(scores, axis=0).sum())


def spelled_for(bandit: Bandit, columns: Columns) -> Columns:
    """A table's rows in the form that `bandit` knows.

    One that takes any context learned them as dicts, as vectors or as plain text, and knows the
    features of that form alone. So it gets the form that moves its scores most.
    """
    if not _takes_anything(bandit.contexts):
        return columns
    return max(columns.spellings(), key=lambda form: _spread(bandit, form))


def features(bandit: Bandit, contexts: Logged, notes: list[str]) -> Csr:
    """The contexts as `bandit` encodes them."""
    if isinstance(contexts, Columns):
        contexts = spelled_for(bandit, contexts)
    return contexts.encode(bandit.contexts, notes)
