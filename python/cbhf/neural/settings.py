"""The settings that all the neural agents share. This module does not import PyTorch."""

import re
from dataclasses import dataclass
from typing import Literal

from cbhf._support.arguments import choice, count, number
from cbhf.agents.recipe import AgentRecipe


def check_device(device: object) -> None:
    """Refuse anything but the name of the processor or of a CUDA device."""
    if not isinstance(device, str) or not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise ValueError(f"device must be cpu, cuda or cuda:N, not {device!r}")


@dataclass(frozen=True, kw_only=True)
class NeuralRecipe(AgentRecipe):
    """The settings that all the neural agents share.

    Attributes:
        hidden: The number of ReLU units in the hidden layer.
        rate: The size of the first steps.
        anneal: Steps shrink as 1/√(1 + steps / anneal). None keeps their size.
        batch: The number of rounds between updates. The network is frozen meanwhile.
        epochs: The number of steps on each batch.
        passes: How many times `fit` goes through its rows.
        scaling: How contexts are scaled: "running", "unit" or "none".
        device: "cpu", "cuda" or "cuda:N".
        dtype: "float32" or "float64".
    """

    hidden: int = 256
    rate: float = 0.01
    anneal: float | None = 10.0
    batch: int = 32
    epochs: int = 1
    passes: int = 4
    scaling: Literal["running", "unit", "none"] = "running"
    device: str = "cpu"
    dtype: Literal["float32", "float64"] = "float32"

    def __post_init__(self) -> None:
        for name in ("hidden", "batch", "epochs", "passes"):
            count(name, getattr(self, name), 1, 2**16)
        number("rate", self.rate, 0, above=True)
        if self.anneal is not None:
            number("anneal", self.anneal, 0, above=True)
        choice("scaling", self.scaling, ["running", "unit", "none"])
        choice("dtype", self.dtype, ["float32", "float64"])
        check_device(self.device)
