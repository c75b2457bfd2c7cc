"""Who may do what. A store keeps only the hash of each token."""

import hashlib
import re
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, get_args

from cbhf._support.arguments import choice
from cbhf.journal.interface import Journal, Token
from cbhf.journal.stores import BANDIT_NAME
from cbhf.service.errors import ConflictError

Role = Literal["expert", "app", "monitor", "owner"]
"""An expert answers, an app decides and rewards, a monitor reads figures, an owner does all."""
SHORTEST_PUBLIC_TOKEN = 16
FROM_ENVIRONMENT = Token("owner", "owner", 0, None)
"""What is known of the token in CBHF_TOKEN."""


def digest(token: str) -> bytes:
    """A token's hash. Tokens hold 192 random bits, so a fast hash with no salt is enough."""
    return hashlib.sha256(token.encode()).digest()


def add(journal: Journal, name: str, role: Role = "expert", bandits: Sequence[str] = ()) -> str:
    """Make a token and return it. It can never be read again.

    Args:
        journal: That of the store's default bandit.
        name: Whose token it is.
        role: What they may do.
        bandits: The bandits that it is limited to, which need not exist yet. By default, all.

    Raises:
        ValueError: An argument is wrong, or the name has a token in force.
    """
    choice("role", role, get_args(Role))
    if not (name == name.strip() and 0 < len(name) <= 64 and name.isprintable()):
        raise ValueError(f"name must be 1 to 64 printable characters, not {name!r}")
    for bandit in bandits:
        if not re.fullmatch(BANDIT_NAME, bandit):
            raise ValueError(f"bandit: {bandit!r} is not a name that a bandit can have")
    token = f"cbhf_{secrets.token_urlsafe(24)}"
    limited_to = tuple(dict.fromkeys(bandits)) or None
    added = journal.add_token(digest(token), Token(name, role, time.time(), None, limited_to))
    journal.commit()
    if not added:
        raise ConflictError(f"{name!r} has a token already; revoke it to make another")
    return token


def add_missing(journal: Journal, has_owner: bool) -> dict[str, str]:
    """Make the tokens that a server needs at its start, and return them by name.

    A store that has never had a token gets one for the `team`. It gets one for the `owner` unless
    there is one, or the server `has_owner` from its environment.
    """
    known = journal.tokens()
    missing: dict[str, Role] = {} if known else {"team": "expert"}
    in_force = (token for token in known if token.revoked is None)
    owners = (token for token in in_force if token.role == "owner" and token.bandits is None)
    if not has_owner and not any(owners):
        missing["owner"] = "owner"
    made = {}
    for name, role in missing.items():
        with suppress(ConflictError):  # The name is in use, as when another replica came first.
            made[name] = add(journal, name, role)
    return made


def check_from_environment(token: str, is_public: bool) -> None:
    """Refuse an owner's token from CBHF_TOKEN that cannot be sent, or could be guessed."""
    if not (token.isascii() and token.isprintable()):
        raise ValueError("CBHF_TOKEN must be printable ASCII, since it is sent in a header")
    if is_public and len(token) < SHORTEST_PUBLIC_TOKEN:
        raise ValueError(f"CBHF_TOKEN needs {SHORTEST_PUBLIC_TOKEN} characters beyond loopback")


def revoke(journal: Journal, name: str) -> None:
    """End a token at once, also on a running server."""
    revoked = journal.revoke_token(name, time.time())
    journal.commit()
    if not revoked:
        raise ValueError(f"there is no token named {name!r}")
