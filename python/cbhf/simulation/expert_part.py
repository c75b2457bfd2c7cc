"""The expert of a simulation, as the core takes it."""

import numpy as np
from numpy.typing import NDArray

from cbhf._parts.recipe import to_json
from cbhf._support.arguments import count
from cbhf.data.dataset import Dataset
from cbhf.experts import (
    ActionNumbers,
    AnyExpert,
    Contextual,
    Expert,
    Panel,
    Question,
    Recorded,
    Simulated,
)


class ExpertAdapter:
    """Asks a callable about a row, and turns its advice into the numbers of actions."""

    def __init__(self, expert: Expert, data: Dataset, rows: NDArray[np.intp]) -> None:
        self.expert, self.data, self.rows = expert, data, rows
        self.numbers = ActionNumbers(data.actions)

    def answer(
        self, round: int, row: int, proposal: int, draw: float
    ) -> tuple[str, list[int]] | None:
        question = Question(
            round, int(self.rows[row]), self.data, self.data.actions[proposal], draw
        )
        advice = self.expert(question)
        return None if advice is None else ("expert", self.numbers(advice))


def expert_part(expert: AnyExpert, data: Dataset, rows: NDArray[np.intp]) -> object:
    """The expert for a run that trains on these rows of `data`."""
    if isinstance(expert, Simulated):
        return expert.for_core()
    if isinstance(expert, Panel):
        return [(name, expert_part(each, data, rows)) for name, each in expert.members().items()]
    if not isinstance(data, Dataset):
        raise ValueError("expert: rounds of candidates take only simulated experts, such as 0.9")
    if isinstance(expert, Contextual):
        settings = Simulated(mistakes=expert.mistakes).settings()
        return Simulated.name, to_json(settings | {"by_row": expert.qualities(data)[rows].tolist()})
    if isinstance(expert, Recorded):
        numbers = ActionNumbers(data.actions)
        answers: list[list[object]] = [[] for _ in range(len(data))]
        for row, name, advice in zip(expert.rows, expert.experts, expert.actions, strict=True):
            answer = {"expert": str(name), "actions": numbers(advice), "rejected": []}
            answers[count("rows", row, 0, len(data) - 1)].append(answer)
        return "recorded", to_json({"answers": [answers[row] for row in rows]})
    return ExpertAdapter(expert, data, rows)
