"""The policies to be judged, each as its probabilities for some of a log's rounds."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbhf._support.messages import counted, quoted
from cbhf.bandit import Bandit
from cbhf.logs.actions import as_series, coded, places, unknown
from cbhf.logs.contexts import Rounds
from cbhf.logs.log import Log
from cbhf.logs.reuse import has_learned_from
from cbhf.logs.warm_start import features

Chances = NDArray[np.float64]


@dataclass(frozen=True)
class Policy:
    chances: Callable[[Rounds], Chances] | Chances
    """A row for each round, or the one row of all rounds, with a column for each of the log's
    actions. What a row lacks of 1 goes to actions that the log does not have."""
    trained_on_log: bool = False
    notes: list[str] = field(default_factory=list)
    choices: NDArray[np.uint32] | None = None
    """The action of each round, where the policy was given as those."""


def named(policies: Any) -> dict[str, Any]:
    """One policy, a list or a dict of them, by name."""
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
    if len(answers := np.asarray(given)) != len(log):
        raise ValueError(f"a policy has {len(answers):,} entries for {len(log):,} rounds")
    if answers.ndim != 1:
        return Policy(lambda rounds: _checked(answers[rounds], log, rounds))
    choices = _coded(answers, log, np.arange(len(log)))
    return Policy(lambda rounds: _certain(choices[rounds], len(log.actions)), choices=choices)


def _uniform(log: Log) -> Policy:
    notes = []
    if not log.has_all_actions:
        shown = counted(len(log.actions), "action")
        notes.append(f"It draws from the {shown} in the log. If there were more, pass --actions.")
    if (allowed := log.allowed) is None:
        return Policy(np.full(len(log.actions), 1 / len(log.actions)), notes=notes)
    shares = 1 / allowed.sizes()[:, None]
    return Policy(lambda rounds: shares[rounds] * allowed[rounds].mask(), notes=notes)


def _certain(choices: NDArray[np.integer], width: int) -> Chances:
    chances = np.zeros((len(choices), width))
    chances[np.arange(len(choices)), choices] = 1
    return chances


def _checked(answer: Any, log: Log, rounds: Rounds) -> Chances:
    """A user's actions, or probabilities, for some rounds."""
    shape = len(rounds), len(log.actions)
    if np.shape(answer) not in (shape, shape[:1]):
        raise ValueError(
            f"a policy gave the shape {np.shape(answer)} for {shape[0]:,} rounds; expected an "
            f"action for each, or a probability for each of the log's {shape[1]:,} actions"
        )
    if np.ndim(answer) == 1:
        return _certain(_coded(answer, log, rounds), shape[1])
    chances = np.asarray(answer, np.float64)
    if (odd := ~((np.abs(chances.sum(axis=1) - 1) < 1e-4) & (chances >= 0).all(axis=1))).any():
        place = log.place(int(rounds[odd.argmax()]))
        raise ValueError(f"the policy, for {place}: probabilities must be ≥ 0 and sum to 1")
    return chances


def _coded(answer: Any, log: Log, rounds: Rounds) -> NDArray[np.uint32]:
    """A user's actions for some rounds, as places in the log's."""
    names = as_series(answer, "a policy")
    return coded(names, log.actions, lambda at: f"the policy, for {log.place(int(rounds[at]))}")[0]


def _of_bandit(bandit: Bandit, log: Log, greedy: bool) -> Policy:
    actions, notes = bandit.actions, list[str]()
    columns = log.places_in(actions, "the policy's")
    rows = features(bandit, log.contexts, notes)
    is_same_order = np.array_equal(columns, np.arange(len(actions)))
    names = [actions[at] if at >= 0 else None for at in columns.tolist()]
    numbers = {name: at for at, name in enumerate(actions)}

    def chances(rounds: Rounds) -> Chances:
        allowed = log.allowed[rounds].named(names) if log.allowed else None
        assessment = bandit.assess(rows[rounds], allowed)
        own = assessment.probabilities
        if greedy:
            own = _certain(np.array([numbers[best] for best in assessment.best]), len(actions))
        return own if is_same_order else own[:, columns] * (columns >= 0)

    if not rows.nnz:
        notes.append("The log has no contexts, so the policy is judged as if each were empty.")
    return Policy(chances, has_learned_from(bandit, log, rows, columns), notes)
