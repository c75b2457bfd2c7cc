"""Which questions a person is shown, where a bandit addresses each question to an expert."""

from collections.abc import Callable

from cbhf.questions import Question
from cbhf.service.engine import Engine
from cbhf.service.http.callers import Visitor


def meant_for(engine: Engine, caller: Visitor) -> Callable[[Question], bool] | None:
    """The test of whether a question is for this caller, or None if every question is.

    Someone who is listed among the bandit's experts gets the questions addressed to them. Other
    experts count as members of any team that is not limited to some actions. An owner or an
    application stands in for every person. Nobody gets the questions of the server's own models.
    """
    if not (experts := engine.bandit.experts):
        return None
    others = set(engine.models)
    if caller.role == "expert" and caller.name in experts:
        others |= experts.keys() - {caller.name}
    elif caller.role == "expert":
        others |= {name for name, profile in experts.items() if profile.actions is not None}
    return lambda question: question.expert not in others


def count_waiting(engine: Engine, caller: Visitor) -> int:
    """How many open questions are for this caller."""
    is_wanted = meant_for(engine, caller)
    questions = engine.queue.open.values()
    return len(questions) if is_wanted is None else sum(map(is_wanted, questions))
