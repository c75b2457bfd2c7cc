"""A gate of your own: ask when the two likeliest actions are close.

From this folder: cbhf run --gate margin_gate:Margin:0.05
"""

from dataclasses import dataclass

import numpy as np

import cbhf
from cbhf.gates import Moment


@dataclass(frozen=True)
class Margin:
    """Asks when the best belief leads the second by less than `margin`."""

    margin: float = 0.1

    def ask(self, moment: Moment) -> bool:
        second, best = np.sort(np.pad(moment.belief, (0, 1)))[-2:]
        return bool(best - second < self.margin)


if __name__ == "__main__":
    cbhf.check_gate(Margin())
    print(cbhf.simulate(cbhf.load("demo"), gate=Margin()).summary)
