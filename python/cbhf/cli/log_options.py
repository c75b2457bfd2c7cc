"""The options of every command that reads a log."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cyclopts import Parameter

from cbhf.cli.action_names import action_names
from cbhf.cli.table_options import Columns


@Parameter(name="*", group="Logs")
@dataclass(frozen=True, kw_only=True)
class LogOptions:
    """What a log's columns are.

    Parameters
    ----------
    action
        The column of the action played, if it is not "action".
    reward
        The column of the reward, if it is not "reward". An empty cell never got one.
    cost
        The column of a cost, if there is no reward and it is not "cost". Less is better.
    probability
        The column of the action's probability. An empty cell means that an expert chose.
    context
        The columns that were known before the action. By default, all the others.
    asked
        The column that marks the rounds in which an expert was asked.
    allowed
        The column that lists, as JSON, the actions that were allowed.
    position
        For rankings, the column of the place at which each item was shown.
    floor
        The least probability that any action had, or its column.
    actions
        The actions that the logging policy had: a,b,c, @FILE or a count. By default, those played.
    retired
        Actions in the log that the bandit lacks on purpose: a,b.
    items
        A table with a row for each action: its id, and its features.
    name
        Which bandit's log to read, from a store that has several.
    """

    action: str | None = None
    reward: str | None = None
    cost: str | None = None
    probability: str | None = None
    context: Columns = ()
    asked: str | None = None
    allowed: str | None = None
    position: str | None = None
    floor: str | None = None
    actions: str | None = None
    retired: str | None = None
    items: str | None = None
    name: str | None = None

    def given(self) -> dict[str, Any]:
        """The options that were set, as arguments of `cbhf.logs.read`."""
        options = {name: value for name, value in vars(self).items() if value}
        for name in options.keys() & {"actions", "retired"}:
            options[name] = action_names(options[name], f"--{name}", least=1)
        if self.actions and self.actions.isdecimal():
            options["actions"] = int(self.actions)
        with suppress(KeyError, ValueError):
            options["floor"] = float(options["floor"])
        return options


NO_LOG_OPTIONS = LogOptions()
