"""A bandit with real experts: a durable engine, an HTTP service, and its pages.

Only the `http` package and `demo` need the `serve` extra.
"""
