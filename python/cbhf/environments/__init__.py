"""Environments: endless streams of contexts in which every action's mean reward is known.

Because the means are known, a simulation can report pseudo-regret, which leaves out the noise.
"""

import re
from pathlib import Path

from cbhf._parts.recipe import resolve
from cbhf.environments.protocol import Environment
from cbhf.environments.synthetic import Bilinear, Linear, Logistic, Nonlinear

__all__ = ["Bilinear", "Environment", "Linear", "Logistic", "Nonlinear", "as_environment"]

ENVIRONMENTS = {
    recipe.name: f"{recipe.__module__}:{recipe.__name__}"
    for recipe in (Linear, Logistic, Nonlinear, Bilinear)
}


def as_environment(environment: object) -> Environment:
    """The environment that a string such as "linear:noise=0.1" or a class stands for."""
    found = resolve("environment", environment, ENVIRONMENTS)
    if not isinstance(found, Environment):
        raise TypeError(f"an environment needs a sample method, and {found!r:.60} has none")
    return found


def names_an_environment(text: str, folder: Path = Path()) -> bool:
    """Whether a command's or a study's `data` means an environment. A file of that name wins."""
    built_in = text.partition(":")[0].strip().lower() in ENVIRONMENTS
    own = re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*(:.*)?", text)
    return bool(built_in or own) and not (folder / text).exists()
