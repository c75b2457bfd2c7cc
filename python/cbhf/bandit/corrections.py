"""Taking things back: retracting and changing answers, erasing decisions, and merging actions."""

from datetime import datetime
from typing import Any

from cbhf import events
from cbhf._support.arguments import number
from cbhf.bandit.changes import Changes
from cbhf.bandit.handle import Names, as_name, as_names
from cbhf.bandit.rounds import id_of
from cbhf.decision import Decision, Name
from cbhf.encoding.candidates import Candidates, with_features

Decisions = Decision | Name | list[Decision | Name]


class Corrections(Changes):
    """The changes after which the agent is derived again from its stored examples."""

    def retract(
        self,
        id: Decisions | None = None,
        expert: str | None = None,
        since: float | datetime | None = None,
        until: float | datetime | None = None,
        *,
        by: str | None = None,
    ) -> int:
        """Unlearn the answers that meet all the given conditions.

        The rewards of their decisions stay, and the decisions can be answered again.

        Args:
            id: The answer is to this decision, or to one in this list. Unknown ids are ignored.
            expert: This expert gave it.
            since: It came at this time or later: a `datetime`, or seconds on the bandit's clock.
            until: It came before this time.
            by: Who makes the change, for the event.

        Returns:
            How many answers were retracted.

        Raises:
            ValueError: No condition is given, or the agent cannot unlearn.
        """
        if all(condition is None for condition in (id, expert, since, until)):
            raise ValueError("say which answers to retract: give id, expert, since or until")
        if not isinstance(expert, str | None):
            raise TypeError(f"expert must be a name, not {expert!r}")
        times = {"since": _seconds("since", since), "until": _seconds("until", until)}
        ids = None if id is None else _ids(id)
        return self._change(events.Retracted, by, ids=ids, expert=expert, **times)

    def change_answer(
        self,
        id: Decision | Name,
        actions: Names = (),
        *,
        rejected: Names = (),
        expert: str = "expert",
        context: Any = None,
        candidates: Candidates | None = None,
        by: str | None = None,
    ) -> None:
        """Give a decision this answer, in place of any that it has. No action changes.

        Args:
            id: The decision, or its id.
            actions: The actions that the expert recommends.
            rejected: The actions that the expert rules out.
            expert: The expert's name.
            context: The decision's context. It is needed only if the bandit no longer has either
                the decision or an example of it.
            candidates: Its candidates, which are needed wherever its context is.
            by: Who makes the change, for the event.

        Raises:
            UnknownDecisionError: The context is needed, and not given.
            UnknownActionError: An action is not in use.
            ValueError: The agent cannot unlearn the earlier answer.
        """
        if not isinstance(expert, str):
            raise TypeError(f"expert must be a name, not {expert!r}")
        self._change(
            events.AnswerChanged,
            by,
            id=as_name(id_of(id), "id"),
            actions=as_names(actions, "actions"),
            rejected=as_names(rejected, "rejected"),
            expert=expert,
            context=context,
            **events.offered_fields(None if candidates is None else with_features(candidates)),
        )

    def erase(self, id: Decisions, *, by: str | None = None) -> bool:
        """Remove a decision's context and features, and unlearn its answer and its reward.

        An open decision is closed. An agent that cannot unlearn keeps its weights as they are.

        Args:
            id: A decision, its id, or a list of them. Unknown ids are ignored.
            by: Who makes the change, for the event.

        Returns:
            Whether the bandit still held anything of these decisions.
        """
        if id is None:
            raise TypeError("id must be a decision, its id or a list of them, not None")
        return self._change(events.Erased, by, ids=_ids(id)) > 0

    def merge_actions(self, actions: Names, into: Name, *, by: str | None = None) -> None:
        """Make several actions one, which gets all that was learned about them.

        Args:
            actions: The actions to merge. Late answers and rewards may go on using their names.
            into: One of them, another action in use, or a new name.
            by: Who makes the change, for the event.

        Raises:
            UnknownActionError: One of `actions` is not in use.
            ValueError: The agent cannot be derived again from its examples.
        """
        names = {"actions": as_names(actions, "actions"), "into": as_name(into, "into")}
        self._change(events.ActionsMerged, by, **names)


def _ids(decisions: Decisions) -> list[Name]:
    # A `Decision` is a tuple too, so it is told apart first.
    several = isinstance(decisions, list | tuple | set) and not isinstance(decisions, Decision)
    listed: Any = decisions
    return as_names(map(id_of, listed) if several else id_of(listed), "id")


def _seconds(argument: str, time: float | datetime | None) -> float | None:
    if isinstance(time, datetime):
        return time.timestamp()
    return None if time is None else number(argument, time)
