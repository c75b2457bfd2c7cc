"""The `bandit_feedback` dict of Open Bandit Pipeline (Saito et al. 2020)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbhf.encoding.action_names import declared_actions
from cbhf.logs.log import Log


def is_bandit_feedback(source: Any) -> bool:
    """A dict of a table's columns has no entries for the numbers of rounds and actions."""
    return isinstance(source, Mapping) and not source.keys().isdisjoint({"n_rounds", "n_actions"})


def read_bandit_feedback(
    feedback: Mapping[str, Any], actions: Any, floor: float | None, retired: Any
) -> Log:
    """Actions count from 0. Each position of a list of recommendations is a round of its own."""
    for key in ("action", "reward", "pscore"):
        if feedback.get(key) is None:
            raise ValueError(f"bandit_feedback: has no {key!r}")
    played, contexts = np.asarray(feedback["action"]), feedback.get("context")
    if actions is None:
        actions = feedback.get("n_actions") or int(played.max(initial=0)) + 1
    names, notes = declared_actions(actions), []
    position = feedback.get("position")
    slots = np.zeros(len(played), int) if position is None else np.asarray(position)
    if len(slots) != len(played):
        raise ValueError(f"position has {len(slots):,} entries for {len(played):,} rounds")
    if slots.any():
        notes.append("Each position in a list counts as a round, and all positions are pooled.")
    if floor is None and (logger := feedback.get("pi_b")) is not None:
        # It has a probability for each round, action and position.
        floor = np.atleast_3d(logger).min(axis=(1, 2))
    fields = {"actions": len(names), "floor": floor, "retired": retired, "notes": notes}
    log = Log(contexts, played, feedback["reward"], feedback["pscore"], **fields)
    log.name_actions(names, first=0)
    return log
