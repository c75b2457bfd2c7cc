"""Teaching a bandit the rounds of a log."""

from typing import Any

import numpy as np

from cbhf.bandit import Bandit
from cbhf.encoding.contexts import Contexts
from cbhf.encoding.matrix import as_csr, lend
from cbhf.logs.formats import read
from cbhf.logs.forms import encode_for, is_fresh
from cbhf.logs.provenance import record_fit


def fit_log(bandit: Bandit, source: Any, **options: Any) -> None:
    """Teach `bandit` each answer and each reward of a log. This is `Bandit.fit_log`.

    Everything is checked before anything is learned, so a log that is refused changes nothing.
    """
    log, actions = read(source, **options), bandit.actions
    columns = log.places_in(actions, "the bandit's")
    played, known = columns[log.played], np.flatnonzero(columns >= 0)
    rewarded = np.flatnonzero(~np.isnan(log.rewards) & (played >= 0))
    answered, labels = log.answered, None
    if log.answers is not None:
        labels = log.answers.sets[log.answers.which[answered]][:, known]
        names_known_action = np.flatnonzero(np.diff(labels.indptr))
        answered, labels = answered[names_known_action], labels[names_known_action]
    if not (len(rewarded) or len(answered)):
        raise ValueError("the log has no round with a reward or an answer")

    encoder = bandit.contexts
    if is_fresh(bandit):
        suited = log.contexts.encoder()
        encoder = Contexts(core=suited.core)
        encoder.embedding = bandit.contexts.embedding or suited.embedding
        rows = log.contexts.encode(encoder, [])
    else:
        rows = encode_for(bandit, log.contexts, [])

    bandit._use(encoder)
    bandit.context_form = bandit.context_form or log.contexts.form
    if len(answered):
        answers = lend(rows[answered]), lend(as_csr(labels, "answers"))
        bandit._core.fit(answers, [actions[at] for at in columns[known].tolist()])
    if len(rewarded):
        bandit._core.fit_log(
            lend(rows if len(rewarded) == len(log) else rows[rewarded]),
            [actions[at] for at in played[rewarded].tolist()],
            log.rewards[rewarded],
            log.probabilities[rewarded],
        )
    record_fit(bandit, log, rows, np.union1d(rewarded, answered) if len(answered) else rewarded)
