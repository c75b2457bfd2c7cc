"""Checks that any agent or gate must pass. Each failure says what went wrong and why it matters."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbhf.agents import AgentLike, as_agent
from cbhf.bandit import Bandit
from cbhf.gates import GateLike, as_gate

ACTIONS = 4
FEATURES = 6

Make = Callable[[], Bandit]


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


def _context(round: int) -> tuple[NDArray[np.float64], int]:
    """A noisy context in which the feature of the right action stands out."""
    draws = np.random.default_rng(round)
    context, right = draws.uniform(0, 0.3, FEATURES), int(draws.integers(ACTIONS))
    context[right] += 1
    return context, right


def _play(bandit: Bandit, rounds: range, look: bool = False) -> list[object]:
    played: list[object] = []
    for round in rounds:
        context, right = _context(round)
        if look:
            bandit.assess(np.ones((2, FEATURES)))
        decision = bandit.decide(context)
        played.append(decision[1:])
        if decision.ask:
            decision = bandit.advise(decision, [right])
        bandit.reward(decision, float(decision.action == right))
    return played


def _check_repeatable(make: Make, kind: str) -> None:
    expected = _play(make(), range(150))
    _require(
        _play(make(), range(150)) == expected,
        f"two runs of the {kind} with one seed differ: take all randomness from the seed",
    )
    _require(
        _play(make(), range(150), look=True) == expected,
        f"looking at scores or probabilities changes what the {kind} does later",
    )
    bandit = make()
    _play(bandit, range(77))
    _require(
        _play(copy.deepcopy(bandit), range(77, 150)) == expected[77:],
        f"a saved and loaded {kind} goes on differently: state() or restore() leaves something out",
    )


def _check_changing_actions(bandit: Bandit) -> None:
    _play(bandit, range(40))
    bandit.add_action("new")
    bandit.remove_action(0)
    for round in range(40):
        context = _context(round)[0] * (round % 4 > 0)  # Every fourth is empty.
        decision = bandit.decide(context, allowed=[1, "new"] if round % 2 else None)
        bandit.reward(decision, float(decision.action == "new"))


def check_agent(agent: AgentLike, *, rounds: int = 1500) -> None:
    """Raise `AssertionError` unless `agent` keeps to the protocol.

    It must repeat itself for a seed, be unchanged by being assessed, go on exactly after a save,
    cope with empty contexts and changing actions, and learn an easy task.

    Args:
        agent: An agent, its class, or a short string.
        rounds: How many rounds it gets to learn the easy task.

    >>> check_agent("softmax")
    """
    recipe = as_agent(agent)
    _check_repeatable(lambda: Bandit(ACTIONS, recipe, "periodic:3", seed=1), "agent")
    _check_changing_actions(Bandit(ACTIONS, recipe, "never"))
    bandit = Bandit(ACTIONS, recipe, "periodic:3")
    _play(bandit, range(rounds))
    contexts, right = zip(*map(_context, range(rounds, rounds + 200)), strict=True)
    share = np.mean(np.equal(bandit.assess(np.array(contexts)).best, right))
    _require(share > 0.6, f"the agent does not learn: {share:.0%} right after {rounds} easy rounds")


def check_gate(gate: GateLike) -> None:
    """Raise `AssertionError` unless `gate` keeps to the protocol.

    It must repeat itself for a seed, go on exactly after a save, and cope with changing actions
    and with a single allowed action.

    Args:
        gate: A gate, its class, or a short string.

    >>> check_gate("entropy:0.5")
    """
    settings: dict[str, Any] = {"gate": as_gate(gate), "horizon": 150, "clock": float}
    _check_repeatable(lambda: Bandit(ACTIONS, seed=1, **settings), "gate")
    _check_changing_actions(Bandit(ACTIONS, **settings))
    Bandit(ACTIONS, **settings).decide(_context(0)[0], allowed=[2])
