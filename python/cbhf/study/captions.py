"""The words around a figure's panels, which let it be read without its report."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_GLOSSARY = {
    "ar": "Under ar, the expert's action is played.",
    "rm": "Under rm, the expert penalises the agent's own action.",
    "teach": "Under teach, the expert's answer is played and learned.",
    "budget": "The gate budget:s asks in at most a share s of the rounds, where it is least sure.",
    "periodic": "The gate periodic:n asks in every nth round.",
    "entropy|λ": "The gate entropy:λ asks when the agent's entropy exceeds λ.",
    "best λ": "The best λ is picked on the other seeds.",
    "q": "The expert is right with probability q.",
}
"""A pattern for each of a study's terms, and the sentence that explains it."""


@dataclass(frozen=True)
class FigureText:
    """The words around a figure's panels.

    Attributes:
        title: Stands above the panels.
        caption: Stands below the legend, and says what is drawn.
        x, y: The labels of the axes.
        colour_bar: What the colours of the panels' dots measure, if there are any.
    """

    title: str
    caption: str
    x: str
    y: str
    colour_bar: str | None = None

    def full_caption(self, labels: Iterable[str]) -> str:
        """The caption, and a sentence on each term that it, the axes or these labels use."""
        words = " ".join([self.caption, self.x, self.y, *labels])
        used = [text for term, text in _GLOSSARY.items() if re.search(rf"\b({term})\b", words)]
        return " ".join([*self.caption.split(), *used])
