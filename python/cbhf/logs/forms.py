"""Giving a table's rows to a bandit in the form that it learned from.

A bandit that was never fitted to a table takes any context. But a text gives other features than a
dict that holds it, and so does a vector. `Bandit.context_form` records which the bandit has had.
"""

import numpy as np

from cbhf._support.messages import some
from cbhf.bandit import Bandit
from cbhf.logs.contexts import Columns, Csr, LoggedContexts

_PROBES = 64


def encode_for(bandit: Bandit, contexts: LoggedContexts, notes: list[str]) -> Csr:
    """The contexts as `bandit` encodes them. What had to be assumed is added to `notes`."""
    if isinstance(contexts, Columns):
        contexts = in_form_of(bandit, contexts)
    return contexts.encode(bandit.contexts, notes)


def in_form_of(bandit: Bandit, columns: Columns) -> Columns:
    """A table's rows as the dicts, texts or vectors that `bandit` is used to.

    Raises:
        ValueError: The bandit is used to texts or vectors, and the table has none, or several.
    """
    form = _form(bandit)
    if not bandit.contexts.core.accepts_all or form in (None, "dict"):
        return columns
    if form == "unknown":
        if bandit.takes_candidates:
            return columns
        return max(columns.forms(), key=lambda one: _spread_of_scores(bandit, one))
    fitting = [one for one in columns.forms() if one.form == form]
    if len(fitting) > 1 and form == "text":
        fitting = [one for one in fitting if one.is_prose()] or fitting
    if len(fitting) != 1:
        names = some(columns.table.frame.columns)
        raise ValueError(
            f"the bandit takes one {form} as its context, but {columns.table.name} has the columns "
            f"{names}. Leave out those that are not its {form} with --ignore"
        )
    return fitting[0]


def is_fresh(bandit: Bandit) -> bool:
    """Whether the bandit has had no context yet, so that it can take up any encoder."""
    return bandit.contexts.core.accepts_all and _form(bandit) is None


def _form(bandit: Bandit) -> str | None:
    return bandit.context_form or ("unknown" if bandit.stats()["decisions"] else None)


def _spread_of_scores(bandit: Bandit, contexts: LoggedContexts) -> float:
    """How much the bandit's scores vary over these contexts.

    A bandit that cbhf 0.2 saved has no record of its form. Its scores vary only in the form whose
    features it knows.
    """
    probes = contexts.take(np.arange(0, len(contexts), max(len(contexts) // _PROBES, 1)))
    scores = bandit.assess(probes.encode(bandit.contexts, [])).scores
    return float(np.ptp(scores, axis=0).sum())
