"""Why a bandit refused a request that was well formed. Each error is a `ValueError`.

A refused request changes nothing.

>>> import cbhf
>>> try:
...     cbhf.Bandit(["a", "b"]).reward("T-1", 1.0)
... except cbhf.errors.UnknownDecisionError:
...     print("never heard of it")
never heard of it
"""


class UnknownDecisionError(ValueError):
    """There never was a decision with this id, or it closed too long ago to be remembered."""


class DuplicateIdError(ValueError):
    """Another decision already has this id."""


class AlreadyAnsweredError(ValueError):
    """The decision has had its answer."""


class AlreadyRewardedError(ValueError):
    """The decision has had its reward."""


class DecisionExpiredError(ValueError):
    """The decision has stopped waiting for this reward or answer."""


class OverBudgetError(ValueError):
    """The cost would pass the cap of the `spend` gate."""


class UnknownActionError(ValueError):
    """No action in use has this name."""


class DuplicateActionError(ValueError):
    """An action in use already has this name."""
