"""How the rewards of a simulation reach its bandit."""

from dataclasses import dataclass

from cbhf._parts.recipe import resolve
from cbhf._support.arguments import count, number


@dataclass(frozen=True, kw_only=True)
class Rewards:
    """How rewards reach the bandit. The reported reward and regret are always the true ones.

    Attributes:
        delay: A reward arrives this many rounds late.
        arrive: The share of rewards that arrive at all.
        pays: The probability that a reward is paid. Otherwise the bandit is told of a failure.
        low: What the bandit is given for a reward of 0.
        high: What it is given for a reward of 1. Other rewards are scaled in the same way.
    """

    delay: int = 0
    arrive: float = 1.0
    pays: float = 1.0
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        count("delay", self.delay, 0)
        number("arrive", self.arrive, 0, 1)
        number("pays", self.pays, 0, 1)
        number("high", self.high, number("low", self.low), above=True)

    def __str__(self) -> str:
        """The settings that differ from the defaults, as `as_rewards` reads them."""
        default = vars(Rewards())
        return ",".join(f"{name}={x}" for name, x in vars(self).items() if x != default[name])

    def in_words(self) -> str:
        """What a simulation assumes about rewards, for its reader.

        >>> Rewards(arrive=0.5, delay=20).in_words()
        'a reward for 50% of the rounds, 20 rounds late'
        """
        if not self.arrive:
            return "no rewards"
        share = "every round" if self.arrive == 1 else f"{100 * self.arrive:g}% of the rounds"
        parts = [
            f"a reward for {share}",
            f"{self.delay:,} rounds late" if self.delay else "at once",
        ]
        if self.pays < 1:
            parts.append(f"with {100 * self.pays:g}% of the successes paid")
        if (self.low, self.high) != (0, 1):
            parts.append(f"on a scale from {self.low:g} to {self.high:g}")
        return ", ".join(parts)


RewardsLike = Rewards | str | None


def as_rewards(rewards: RewardsLike) -> Rewards:
    """The rewards that "all", "none" or settings such as "delay=500,arrive=0.5" stand for."""
    if not isinstance(rewards, RewardsLike):
        raise TypeError(f'rewards must be a cbhf.Rewards, "all" or "none", not {rewards!r:.60}')
    if not isinstance(rewards, str):
        return rewards or Rewards()
    text = {"all": "", "none": "arrive=0"}.get(rewards.strip().lower(), rewards)
    if text and "=" not in text:
        raise ValueError(f"rewards must be all, none, or settings such as delay=500, not {text!r}")
    found: Rewards = resolve("rewards", f"with:{text}", {"with": f"{__name__}:Rewards"})
    return found
