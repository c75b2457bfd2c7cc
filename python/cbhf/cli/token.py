"""`cbhf token`"""

import sys
from datetime import datetime
from typing import Annotated

from cyclopts import App, Parameter

from cbhf.journal.stores import open_for_tokens
from cbhf.service import tokens

token = App(name="token", help="Add, list and revoke a store's tokens. A server may be running.")


@token.command
def add(
    store: str,
    name: str,
    /,
    *,
    role: tokens.Role = "expert",
    bandit: Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)] = (),
) -> None:
    """Make a token and print it, this once.

    Parameters
    ----------
    store
        The file or the postgresql:// address of `cbhf serve`.
    name
        Whose it is. An expert's reliability is kept under this name.
    role
        An expert only answers, an app decides and rewards, a monitor reads the figures.
    bandit
        Limit the token to this bandit, or to several with commas between them. By default, all.
    """
    bandits = [name.strip() for names in bandit for name in names.split(",")]
    with open_for_tokens(store) as journal:
        made, url = tokens.add(journal, name, role, bandits), journal.note("url")
    print(made, flush=True)
    if url and role != "app":
        page = "" if role == "expert" else "dashboard"
        print(f"The link for {name}: {url}/{page}#token={made}", file=sys.stderr)


@token.command
def revoke(store: str, name: str, /) -> None:
    """End a token at once."""
    with open_for_tokens(store) as journal:
        tokens.revoke(journal, name)
    print(f"The token of {name} is revoked.")


@token.command(name="list")
def list_(store: str, /) -> None:
    """Show the names, roles and bandits. The tokens themselves are not stored."""
    with open_for_tokens(store) as journal:
        listed = journal.tokens()
    width = max((len(name) for name, *_ in listed), default=0)
    for name, role, created, revoked, bandits in listed:
        state, since = ("added", created) if revoked is None else ("revoked", revoked)
        when = f"{datetime.fromtimestamp(since):%Y-%m-%d %H:%M}"
        limit = f"  only {', '.join(bandits)}" if bandits else ""
        print(f"{name:<{width}}  {role:<7}  {state} {when}{limit}")
