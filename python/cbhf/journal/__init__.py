"""The durable record of a served bandit: its events, its history of decisions and its models.

`interface.Journal` is all that the service knows of storage, and `sqlite` implements it. `stores`
opens the journal at a path. Nothing here needs the `serve` extra.
"""
