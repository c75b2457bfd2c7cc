"""`cbhf move`"""

from cbhf._support.messages import counted


def move(store: str, url: str, /) -> None:
    """Move a SQLite store, with all its bandits and tokens, to PostgreSQL. Stop its server first.

    Parameters
    ----------
    store
        The file of `cbhf serve`. It stays as it is.
    url
        A database with no store yet, as postgresql://USER@HOST/DATABASE. The password may be in
        PGPASSWORD.
    """
    from cbhf.journal import moving
    from cbhf.journal.locations import shown

    for name, decisions in moving.move(store, url).items():
        print(f"Moved the bandit {name}, with {counted(decisions, 'decision')}.")
    print(f"Serve it with: cbhf serve {shown(url)}")
    print(f"Then delete {store} and any files beside it whose names begin so. Erasures miss them.")
