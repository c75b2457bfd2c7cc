"""An operator's changes to a running bandit. Each is an event that says who made it."""

import json
from typing import Any

from cbhf import events
from cbhf._support.arguments import Duration
from cbhf.bandit.handle import as_name
from cbhf.bandit.journal import Journal
from cbhf.bandit.settings import Limits
from cbhf.decision import Name
from cbhf.gates import GateLike, Spend, as_gate


class Changes(Journal):
    """Changes to a bandit's actions, gate and limits."""

    def _change(self, kind: type[events.OperatorEvent], by: str | None, **fields: Any) -> int:
        if not isinstance(by, str | None):
            raise TypeError(f"by must be a name, not {by!r}")
        with self._lock:
            return self._submit(kind(time=self._now(), by=by, **fields))

    def add_action(
        self,
        action: Name,
        description: str | None = None,
        *,
        features: Any = None,
        by: str | None = None,
    ) -> None:
        """Add an action.

        Args:
            action: Its name.
            description: A text that the action starts from, in place of its name.
            features: Its dict, text or vector, if the bandit was made with `features`.
            by: Who makes the change, for the event.

        Raises:
            DuplicateActionError: An action in use has this name.
        """
        name = as_name(action, "action")
        self._change(
            events.ActionAdded, by, action=name, description=description, features=features
        )

    def remove_action(self, action: Name, *, by: str | None = None) -> None:
        """Never choose an action again. A late reward for it is counted, and teaches nothing.

        Args:
            action: Its name, which becomes free again.
            by: Who makes the change, for the event.

        Raises:
            UnknownActionError: There is no such action.
            ValueError: It is the last action.
        """
        self._change(events.ActionRemoved, by, action=as_name(action, "action"))

    def rename_action(self, action: Name, to: Name, *, by: str | None = None) -> None:
        """Give an action another name. It keeps its place and all that was learned about it.

        Args:
            action: Its present name. Late answers and rewards may go on using it.
            to: Its new name.
            by: Who makes the change, for the event.

        Raises:
            UnknownActionError: There is no such action.
            DuplicateActionError: The new name is taken.
        """
        names = {"action": as_name(action, "action"), "to": as_name(to, "to")}
        self._change(events.ActionRenamed, by, **names)

    def set_gate(
        self, gate: GateLike, horizon: int | None = None, *, by: str | None = None
    ) -> None:
        """Put a fresh gate in place, whose budget counts from now.

        Only a `spend` rate goes on from an earlier one with the same period.

        Args:
            gate: A gate, or a short string such as "budget:60/day".
            horizon: The number of rounds still to come, if it is known.
            by: Who makes the change, for the event.
        """
        self._check_prices(as_gate(gate))
        self._change(events.GateSet, by, gate=gate, horizon=horizon)

    def _check_prices(self, gate: object) -> None:
        with self._lock:
            if isinstance(gate, Spend) and not json.loads(self._core.experts()):
                raise ValueError(f'gate {gate} needs prices, such as experts={{"team": 1.5}}')

    def set_limits(
        self,
        *,
        reward_after: Duration | None = None,
        default_reward: float | None = None,
        answer_within: Duration | None = None,
        max_open: int | None = None,
        by: str | None = None,
    ) -> None:
        """Replace all the deadlines. One that is left out is lifted.

        Args:
            reward_after: How long a decision waits for its reward.
            default_reward: The reward that it is then given.
            answer_within: How long a question waits for its answer; by default `reward_after`.
            max_open: The most decisions that may be open. It stays as it is unless given.
            by: Who makes the change, for the event.
        """
        with self._lock:
            most = self.settings.limits.max_open if max_open is None else max_open
            limits = Limits.checked(most, reward_after, default_reward, answer_within)
            self._change(events.LimitsSet, by, **vars(limits))

    @property
    def learning(self) -> bool:
        """Whether answers and rewards are learned. Assigning to it calls `set_learning`."""
        with self._lock:
            return self._core.is_learning()

    @learning.setter
    def learning(self, enabled: bool) -> None:
        self.set_learning(enabled)

    def set_learning(self, enabled: bool, *, by: str | None = None) -> None:
        """Switch learning off or on.

        While it is off the bandit decides, asks and counts as usual, but its model stays as it is.
        The answers and rewards that come in that time are not learned afterwards either.

        Args:
            enabled: Whether to learn.
            by: Who makes the change, for the event.
        """
        if not isinstance(enabled, bool):
            raise TypeError(f"learning must be True or False, not {enabled!r}")
        self._change(events.LearningSet, by, enabled=enabled)

    def forget_open(self, *, by: str | None = None) -> None:
        """Close every open decision with no default reward, and forget all ids and the time.

        This readies a bandit for a service that has a history of its own.

        Args:
            by: Who makes the change, for the event.
        """
        self._change(events.OpenForgotten, by)
