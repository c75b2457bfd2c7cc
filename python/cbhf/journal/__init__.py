"""The durable record of a served bandit: its events, its history of decisions and its models.

`interface.Journal` is all that the service knows of storage. `sql` implements it, and `sqlite` and
`postgres` add what differs between the two databases. `stores` opens the journal at a path or a
URL. Nothing here needs the `serve` extra.
"""
