"""How good a bandit is on labelled rows that it has not learned from, and how much it can do alone.

>>> import cbhf
>>> data = cbhf.load("demo")
>>> card = Scorecard.of(cross_validate(data, lambda: cbhf.Bandit(data.actions)))
>>> [target.target for target in card.targets]
[0.9, 0.95, 0.99]
"""

from cbhf.scorecard.measures import Scorecard
from cbhf.scorecard.predictions import Predictions, cross_validate, predict

__all__ = ["Predictions", "Scorecard", "cross_validate", "predict"]
