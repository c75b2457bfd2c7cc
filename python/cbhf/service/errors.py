"""The refusals that rest on a store's history. The bandit's own are in `cbhf.errors`."""


class NotFoundError(ValueError):
    """The store has no such decision, action or version."""


class ConflictError(ValueError):
    """The request contradicts an earlier one."""


class GoneError(ValueError):
    """The decision has been erased, or no longer takes this."""
