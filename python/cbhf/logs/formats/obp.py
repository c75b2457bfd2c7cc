"""The Open Bandit Dataset's files, and Open Bandit Pipeline's dict (Saito et al. 2020)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cbhf.data.source import Source
from cbhf.data.tables import Table
from cbhf.encoding.action_names import declared_actions
from cbhf.encoding.cells import checked_numbers, only
from cbhf.logs.candidates import Offer, Offers
from cbhf.logs.contexts import Columns, LoggedContexts, Rounds
from cbhf.logs.formats.items import features_of, read_items
from cbhf.logs.formats.table import ColumnOptions, read_table
from cbhf.logs.log import Log

_ROLES = {
    "action": "item_id",
    "position": "position",
    "reward": "click",
    "probability": "propensity_score",
}
_USER, _AFFINITY = "user_feature_", "user-item_affinity_"
_ITEM_FILE = "item_context.csv"


def is_open_bandit(table: Table, options: ColumnOptions) -> bool:
    """Whether it has the data set's columns, and is not to be read as an ordinary table."""
    names = set(table.frame.columns)
    return options.action is None and "action" not in names and names >= set(_ROLES.values())


def read_open_bandit(table: Table, options: ColumnOptions, source: Any) -> Log:
    """A row is an item at one of three positions, with its marginal probability of standing there.

    There is a column of the user's affinity to each item. For a bandit with fixed actions these
    are context. For one that takes candidates, each is a feature of its own item.
    """
    columns = [name for name in table.frame.columns if name not in options.ignore]
    user = [name for name in columns if name.startswith(_USER)]
    affinities = [name for name in columns if name.startswith(_AFFINITY)]
    items, notes = options.items, ["It is read as a log of the Open Bandit Dataset."]
    beside = source.siblings() if items is None and isinstance(source, Source) else []
    if file := next((one for one in beside if one.name == _ITEM_FILE), None):
        items = read_items(file, _ROLES["action"])
        notes.append(f"The items' features are from {file.name}.")
    count = len(items or [name for name in table.frame.columns if name.startswith(_AFFINITY)])
    given: dict[str, Any] = {role: getattr(options, role) or name for role, name in _ROLES.items()}
    given["actions"] = (count or None) if options.actions is None else options.actions
    given["context"] = options.context or [*user, *affinities]
    log = read_table(table, replace(options, items=items, **given))
    log.notes += notes

    own = [f"{_AFFINITY}{name}" for name in log.actions]
    if not options.context and set(own) <= set(affinities):
        values = np.column_stack([checked_numbers(table, name, ".") for name in own])
        features = log.features or features_of(log.actions, {})

        def offers(rounds: Rounds) -> list[Offer]:
            return [
                {
                    name: {**features[name], "affinity": value} if value else features[name]
                    for name, value in zip(features, row, strict=True)
                }
                for row in np.nan_to_num(values[rounds]).tolist()
            ]

        shared = Columns(replace(table, frame=only(table.frame, user)), options.choices)
        log.offers = Offers(shared if user else LoggedContexts(len(log)), offers)
    return log


def is_bandit_feedback(source: Any) -> bool:
    """A dict of a table's columns has no entries for the numbers of rounds and actions."""
    return isinstance(source, Mapping) and not source.keys().isdisjoint({"n_rounds", "n_actions"})


def read_bandit_feedback(
    feedback: Mapping[str, Any], actions: Any, floor: float | None, retired: Any
) -> Log:
    """Actions and positions count from 0."""
    for key in ("action", "reward", "pscore"):
        if feedback.get(key) is None:
            raise ValueError(f"bandit_feedback: has no {key!r}")
    played, contexts = np.asarray(feedback["action"]), feedback.get("context")
    if actions is None:
        actions = feedback.get("n_actions") or int(played.max(initial=0)) + 1
    names = declared_actions(actions)
    if floor is None and (logger := feedback.get("pi_b")) is not None:
        # It has a probability for each round, action and position.
        floor = np.atleast_3d(logger).min(axis=(1, 2))
    position = feedback.get("position")
    if position is not None and len(position) != len(played):
        raise ValueError(f"position has {len(position):,} entries for {len(played):,} rounds")
    fields = {"actions": len(names), "floor": floor, "retired": retired, "slots": position}
    log = Log(contexts, played, feedback["reward"], feedback["pscore"], **fields)
    log.name_actions(names, first=0)
    if len(described := np.atleast_1d(feedback.get("action_context", ()))) == len(names) > 1:
        log.features = dict(zip(log.actions, described, strict=True))
    return log
