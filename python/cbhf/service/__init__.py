"""A bandit with real experts: a durable store, an HTTP service, and a review in the terminal.

Only `server` and what it imports need the `serve` extra.
"""
