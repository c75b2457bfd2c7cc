"""A bandit with real experts: a durable store, an HTTP service, and its pages.

Only `server` and what it imports need the `serve` extra.
"""
