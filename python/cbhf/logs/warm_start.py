"""Teaching a bandit the rounds of a log."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbhf.bandit import Bandit
from cbhf.encoding.candidates import open_like
from cbhf.encoding.contexts import Contexts
from cbhf.encoding.matrix import as_csr, lend
from cbhf.logs.candidates import as_data
from cbhf.logs.contexts import Csr, LoggedContexts, Rounds
from cbhf.logs.evaluation.policies import batches
from cbhf.logs.formats import read
from cbhf.logs.forms import encode_for, is_fresh
from cbhf.logs.log import Log
from cbhf.logs.provenance import record_fit


def fit_log(bandit: Bandit, source: Any, **options: Any) -> None:
    """Teach `bandit` each answer and each reward of a log. This is `Bandit.fit_log`.

    Everything is checked before anything is learned, so a log that is refused changes nothing.
    """
    log = read(source, **options)
    (_fit_candidates if bandit.takes_candidates else _fit_actions)(bandit, log)


def _fit_actions(bandit: Bandit, log: Log) -> None:
    actions = bandit.actions
    columns = log.places_in(actions, "the bandit's")
    played, known = columns[log.played], np.flatnonzero(columns >= 0)
    rewarded = np.flatnonzero(~np.isnan(log.rewards) & (played >= 0))
    answered, labels = log.answered, None
    if log.answers is not None:
        labels = log.answers.sets[log.answers.which[answered]][:, known]
        names_known_action = np.flatnonzero(np.diff(labels.indptr))
        answered, labels = answered[names_known_action], labels[names_known_action]
    learned = _learned(rewarded, answered)
    encoder, rows = _encoded(bandit, log.contexts)
    bandit._adopt(encoder)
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
    record_fit(bandit, log, rows, learned)


def _fit_candidates(bandit: Bandit, log: Log) -> None:
    learned = _learned(np.flatnonzero(~np.isnan(log.rewards)), log.answered)
    encoder, rows = _encoded(bandit, log.shared_contexts)
    offers, played, advised = [], [], []
    for rounds in batches(learned, len(log.actions)):
        # A reward is about its own candidate alone. Only an answer compares it with the others.
        if log.answers is None:
            offers += log.shown(rounds)
            played.append(np.ones(len(rounds), bool))
        else:
            offers += log.offered(rounds)
            offered = log.allowed_in(rounds)
            played.append((log.played[rounds, None] == np.arange(len(log.actions)))[offered])
            advised.append(log.answers[rounds].mask()[offered])
    is_played, sizes = np.concatenate(played), list(map(len, offers))

    def of_played(values: NDArray[Any], others: float) -> NDArray[Any]:
        return np.where(is_played, np.repeat(values[learned], sizes), others)

    data = as_data(
        rows[learned],
        offers,
        open_like(encoder) if is_fresh(bandit) else bandit.candidate_encoder,
        encoder=encoder,
        rewards=of_played(log.rewards, np.nan),
        probabilities=of_played(log.probabilities, np.nan),
        places=None if log.slots is None else of_played(log.slots, 0),
        advised=np.concatenate(advised) if advised else None,
    )
    form = bandit.context_form or log.shared_contexts.form
    bandit.fit(data).context_form = form
    record_fit(bandit, log, rows, learned)


def _learned(rewarded: Rounds, answered: Rounds) -> Rounds:
    if not (len(rewarded) or len(answered)):
        raise ValueError("the log has no round with a reward or an answer")
    return np.union1d(rewarded, answered) if len(answered) else rewarded


def _encoded(bandit: Bandit, contexts: LoggedContexts) -> tuple[Contexts, Csr]:
    """The encoder that the bandit is to have, and the contexts as that encodes them."""
    if not is_fresh(bandit):
        return bandit.contexts, encode_for(bandit, contexts, [])
    suited = contexts.encoder()
    encoder = Contexts(core=suited.core)
    encoder.embedding = bandit.contexts.embedding or suited.embedding
    return encoder, contexts.encode(encoder, [])
