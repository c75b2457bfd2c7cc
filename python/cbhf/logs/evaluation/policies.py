"""The policies to be judged, each as its probabilities for the actions in a log's rounds."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbhf._support.messages import counted, quoted
from cbhf.bandit import Bandit
from cbhf.logs.actions import as_series, numbered, places, unknown
from cbhf.logs.candidates import as_data, column_of, columns_of
from cbhf.logs.contexts import Csr, Rounds
from cbhf.logs.forms import encode_for
from cbhf.logs.log import Log
from cbhf.logs.provenance import has_learned_from

Chances = NDArray[np.float64]
"""A row for each round, and a column for each of the log's actions. If a row sums to less than 1,
the rest goes to actions that the log does not have."""
Chooser = Callable[[Rounds], Chances]

_CELLS_AT_A_TIME = 1 << 18


@dataclass(frozen=True)
class Policy:
    """A policy, made ready for one log.

    Attributes:
        chances: Gives the probabilities for some rounds; or is the one row that all rounds share.
        trained_on_log: Whether the policy is known to have learned from the log.
        notes: What had to be assumed about the policy.
        choices: The action of each round, if the policy was given as those.
        takes_candidates: Whether it is a bandit that chooses by the features of candidates.
    """

    chances: Chooser | Chances
    trained_on_log: bool = False
    notes: list[str] = field(default_factory=list)
    choices: NDArray[np.uint32] | None = None
    takes_candidates: bool = False

    def chances_in(self, rounds: Rounds) -> Chances:
        """The probabilities for these rounds, or a single row if it holds for them all."""
        return self.chances[None] if isinstance(self.chances, np.ndarray) else self.chances(rounds)


def batches(rounds: Rounds, actions: int) -> Iterator[Rounds]:
    """The rounds in parts so small that a table of rounds × actions takes little memory."""
    size = max(_CELLS_AT_A_TIME // actions, 1)
    return (rounds[at : at + size] for at in range(0, len(rounds), size))


def in_columns(log: Log, rounds: Rounds, values: NDArray[np.floating], fill: float = 0) -> Chances:
    """The `values` of the candidates of `log.offered`, each in its action's column."""
    table = np.full((len(rounds), len(log.actions)), fill, np.float64)
    table[log.allowed_in(rounds)] = values
    return table


def by_name(policies: Any) -> dict[str, Any]:
    """One policy, or a list or a dict of them, as a dict."""
    if isinstance(policies, Mapping):
        given = {str(name): policy for name, policy in policies.items()}
    else:
        given = {}
        for policy in policies if isinstance(policies, list | tuple) else [policies]:
            is_text = isinstance(policy, str | os.PathLike)
            name = os.fspath(policy) if is_text else getattr(policy, "__name__", "policy")
            given[f"{name} {len(given) + 1}" if name in given else name] = policy
    if not given:
        raise ValueError("policies: give at least one")
    return given


def policy_for(given: Any, log: Log, greedy: bool) -> Policy:
    """A policy in any of the forms that `evaluate` takes, made ready for `log`."""
    if isinstance(given, str) and given.lower() == "uniform":
        return _uniform(log)
    if isinstance(given, str) and given.lower().startswith("always:"):
        name = given.partition(":")[2]
        if log.has_candidates:
            return _always_candidate(log, name)
        if (place := places([name], log.actions)[0]) < 0:
            raise unknown(f"policy {quoted(given)}", name, log.actions, "the log's")
        return Policy(np.eye(1, len(log.actions), place)[0])
    if isinstance(given, str | os.PathLike):
        if not Path(given).is_file():
            raise FileNotFoundError(
                f"policy {quoted(given, 200)}: is no saved bandit, nor uniform or always:ACTION"
            )
        given = Bandit.load(given)
    if isinstance(given, Bandit):
        return _of_bandit(given, log, greedy)
    if callable(given) and log.has_candidates:
        return Policy(
            lambda at: _checked(given(log.contexts.take(at).raw(), log.offered(at)), log, at)
        )
    if callable(given):
        return Policy(lambda at: _checked(given(log.contexts.take(at).raw()), log, at))
    if not hasattr(given, "__array__"):
        kinds = 'a Bandit or its file, "uniform", "always:ACTION", a function or an array'
        raise TypeError(f"a policy must be {kinds}, not {given!r:.60}")
    if len(array := np.asarray(given)) != len(log):
        raise ValueError(f"a policy has {len(array):,} entries for {len(log):,} rounds")
    if array.ndim != 1:
        return Policy(lambda rounds: _checked(array[rounds], log, rounds))
    choices = _numbered(array, log, np.arange(len(log)))
    return Policy(lambda rounds: _one_hot(choices[rounds], len(log.actions)), choices=choices)


def _uniform(log: Log) -> Policy:
    notes = []
    if not log.has_all_actions:
        shown = counted(len(log.actions), "action")
        notes.append(f"It draws from the {shown} in the log. If there were more, pass --actions.")
    if (allowed := log.allowed) is None:
        return Policy(np.full(len(log.actions), 1 / len(log.actions)), notes=notes)
    shares = 1 / allowed.sizes()[:, None]
    return Policy(lambda rounds: shares[rounds] * allowed[rounds].mask(), notes=notes)


def _always_candidate(log: Log, name: str) -> Policy:
    """In a round that lacks the candidate, the log cannot show what the policy earns."""
    found = [column_of(offer, name) for offer in log.offered(np.arange(len(log)))]
    columns = np.array([-1 if column is None else column for column in found])
    if (columns < 0).all():
        raise ValueError(f"policy: no round of the log has the candidate {quoted(name)}")
    return Policy(lambda rounds: (columns[rounds, None] == np.arange(len(log.actions))) * 1.0)


def _one_hot(choices: NDArray[np.integer], width: int) -> Chances:
    chances = np.zeros((len(choices), width))
    chances[np.arange(len(choices)), choices] = 1
    return chances


def _checked(given: Any, log: Log, rounds: Rounds) -> Chances:
    """The probabilities, from the actions or the probabilities that a user gave for some rounds."""
    shape = len(rounds), len(log.actions)
    if np.ndim(given) == 3 and len(given) == len(rounds):  # The last axis is that of the places.
        slots = _slots(log, rounds)
        if slots.max() < np.shape(given)[2]:
            given = np.asarray(given)[np.arange(len(rounds)), :, slots]
    if np.shape(given) not in (shape, shape[:1]):
        raise ValueError(
            f"a policy gave the shape {np.shape(given)} for {shape[0]:,} rounds; expected an "
            f"action for each, or a probability for each of the log's {shape[1]:,} actions"
            + ", at each place"
            * (log.slots is not None)
        )
    if np.ndim(given) == 1:
        return _one_hot(_numbered(given, log, rounds), shape[1])
    chances = np.asarray(given, np.float64)
    if (odd := ~((np.abs(chances.sum(axis=1) - 1) < 1e-4) & (chances >= 0).all(axis=1))).any():
        place = log.place(int(rounds[odd.argmax()]))
        raise ValueError(f"the policy, for {place}: probabilities must be ≥ 0 and sum to 1")
    return chances


def _numbered(given: Any, log: Log, rounds: Rounds) -> NDArray[np.uint32]:
    """The actions that a user gave for some rounds, as positions among the log's actions."""

    def place(at: int) -> str:
        return f"the policy, for {log.place(int(rounds[at]))}"

    names = as_series(given, "a policy")
    if log.has_candidates:
        names = columns_of(log.offered(rounds), names, place)
    return numbered(names, log.actions, place)[0]


def _slots(log: Log, rounds: Rounds) -> Rounds:
    return np.zeros(len(rounds), np.intp) if log.slots is None else log.slots[rounds]


def _places(log: Log, rounds: Rounds) -> list[int] | None:
    """The same, as a bandit takes them."""
    return None if log.slots is None else log.slots[rounds].tolist()


def _ranked(scores: NDArray[np.floating], slots: Rounds) -> Rounds:
    """For each row, the column that stands at its place in the order of falling scores."""
    order = np.argsort(-scores, axis=1, kind="stable")
    return np.take_along_axis(order, np.minimum(slots, scores.shape[1] - 1)[:, None], 1)[:, 0]


def _choosing_actions(bandit: Bandit, log: Log, rows: Csr, greedy: bool) -> Chooser:
    actions = bandit.actions
    columns = log.places_in(actions, "the policy's")
    is_same_order = np.array_equal(columns, np.arange(len(actions)))
    names = [actions[at] if at >= 0 else None for at in columns.tolist()]
    numbers = {name: at for at, name in enumerate(actions)}

    def chances(rounds: Rounds) -> Chances:
        allowed = log.allowed[rounds].named(names) if log.allowed else None
        assessment = bandit.assess(rows[rounds], allowed, places=_places(log, rounds))
        own = assessment.probabilities
        if greedy:
            best = np.array([numbers[best] for best in assessment.best])
            if (slots := _slots(log, rounds)).any():
                best = np.where(slots == 0, best, _ranked(assessment.scores, slots))
            own = _one_hot(best, len(actions))
        return own if is_same_order else own[:, columns] * (columns >= 0)

    return chances


def _choosing_candidates(bandit: Bandit, log: Log, rows: Csr, greedy: bool) -> Chooser:
    def chances(rounds: Rounds) -> Chances:
        data = as_data(rows[rounds], log.offered(rounds), bandit.candidate_encoder)
        if data.candidate_encoder != bandit.candidate_encoder:
            raise ValueError(
                "the log's candidates were encoded by another encoder than the policy's"
            )
        assessment = bandit.assess_candidates(data, _places(log, rounds))
        if not greedy:
            return in_columns(log, rounds, assessment.probabilities)
        scores = in_columns(log, rounds, assessment.scores, -np.inf)
        return _one_hot(_ranked(scores, _slots(log, rounds)), len(log.actions))

    return chances


def _of_bandit(bandit: Bandit, log: Log, greedy: bool) -> Policy:
    notes, takes_candidates = list[str](), bandit.takes_candidates
    rows = encode_for(bandit, log.shared_contexts if takes_candidates else log.contexts, notes)
    choosing = _choosing_candidates if takes_candidates else _choosing_actions
    chances = choosing(bandit, log, rows, greedy)
    if not (rows.nnz or takes_candidates):
        notes.append("The log has no contexts, so the policy is judged as if each were empty.")
    trained_on_log = has_learned_from(bandit, log, rows)
    if not trained_on_log and (decisions := bandit.stats()["decisions"]):
        notes.append(
            f"It has played {counted(decisions, 'round')} of its own. The figures hold only if "
            "this log has none of those."
        )
    return Policy(chances, trained_on_log, notes, takes_candidates=takes_candidates)
