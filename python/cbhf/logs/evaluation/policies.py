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
from cbhf.logs.contexts import Rounds
from cbhf.logs.forms import encode_for
from cbhf.logs.log import Log
from cbhf.logs.provenance import has_learned_from

Chances = NDArray[np.float64]
"""A row for each round, and a column for each of the log's actions. If a row sums to less than 1,
the rest goes to actions that the log does not have."""

_CELLS_AT_A_TIME = 1 << 18


@dataclass(frozen=True)
class Policy:
    """A policy, made ready for one log.

    Attributes:
        chances: Gives the probabilities for some rounds; or is the one row that all rounds share.
        trained_on_log: Whether the policy is known to have learned from the log.
        notes: What had to be assumed about the policy.
        choices: The action of each round, if the policy was given as those.
    """

    chances: Callable[[Rounds], Chances] | Chances
    trained_on_log: bool = False
    notes: list[str] = field(default_factory=list)
    choices: NDArray[np.uint32] | None = None

    def chances_in(self, rounds: Rounds) -> Chances:
        """The probabilities for these rounds, or a single row if it holds for them all."""
        return self.chances[None] if isinstance(self.chances, np.ndarray) else self.chances(rounds)


def batches(rounds: Rounds, actions: int) -> Iterator[Rounds]:
    """The rounds in parts so small that a table of rounds × actions takes little memory."""
    size = max(_CELLS_AT_A_TIME // actions, 1)
    return (rounds[at : at + size] for at in range(0, len(rounds), size))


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
    if callable(given):
        return Policy(lambda at: _checked(given(log.contexts.take(at).raw()), log, at))
    if not hasattr(given, "__array__"):
        kinds = 'a Bandit or its file, "uniform", "always:ACTION", a function or an array'
        raise TypeError(f"a policy must be {kinds}, not {given!r:.60}")
    if len(array := np.asarray(given)) != len(log):
        raise ValueError(f"a policy has {len(array):,} entries for {len(log):,} rounds")
    if array.ndim == 3 and array.shape[2] == 1:  # Open Bandit Pipeline adds an axis of positions.
        array = array[:, :, 0]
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


def _one_hot(choices: NDArray[np.integer], width: int) -> Chances:
    chances = np.zeros((len(choices), width))
    chances[np.arange(len(choices)), choices] = 1
    return chances


def _checked(given: Any, log: Log, rounds: Rounds) -> Chances:
    """The probabilities, from the actions or the probabilities that a user gave for some rounds."""
    shape = len(rounds), len(log.actions)
    if np.shape(given) not in (shape, shape[:1]):
        raise ValueError(
            f"a policy gave the shape {np.shape(given)} for {shape[0]:,} rounds; expected an "
            f"action for each, or a probability for each of the log's {shape[1]:,} actions"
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

    return numbered(as_series(given, "a policy"), log.actions, place)[0]


def _of_bandit(bandit: Bandit, log: Log, greedy: bool) -> Policy:
    actions, notes = bandit.actions, list[str]()
    columns = log.places_in(actions, "the policy's")
    rows = encode_for(bandit, log.contexts, notes)
    is_same_order = np.array_equal(columns, np.arange(len(actions)))
    names = [actions[at] if at >= 0 else None for at in columns.tolist()]
    numbers = {name: at for at, name in enumerate(actions)}

    def chances(rounds: Rounds) -> Chances:
        allowed = log.allowed[rounds].named(names) if log.allowed else None
        assessment = bandit.assess(rows[rounds], allowed)
        own = assessment.probabilities
        if greedy:
            own = _one_hot(np.array([numbers[best] for best in assessment.best]), len(actions))
        return own if is_same_order else own[:, columns] * (columns >= 0)

    if not rows.nnz:
        notes.append("The log has no contexts, so the policy is judged as if each were empty.")
    trained_on_log = has_learned_from(bandit, log, rows)
    if not trained_on_log and (decisions := bandit.stats()["decisions"]):
        notes.append(
            f"It has played {counted(decisions, 'round')} of its own. The figures hold only if "
            "this log has none of those."
        )
    return Policy(chances, trained_on_log, notes)
