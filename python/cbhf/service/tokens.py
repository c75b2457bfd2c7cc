"""Who may do what. A store keeps only the hash of each token."""

import hashlib
import secrets
import time
from typing import Literal, NamedTuple, get_args

from cbhf._support.arguments import choice
from cbhf.service.store import Store

Role = Literal["expert", "app", "monitor", "owner"]
"""An expert answers, an app decides and rewards, a monitor reads figures, an owner does all."""
LEAST_PUBLIC = 16


class Caller(NamedTuple):
    """The holder of a token."""

    name: str
    role: Role


def digest(token: str) -> bytes:
    """A token holds 192 random bits, so a fast hash with no salt is enough."""
    return hashlib.sha256(token.encode()).digest()


def add(store: Store, name: str, role: Role = "expert") -> str:
    """Make a token, which can never be read again."""
    choice("role", role, get_args(Role))
    if not (name == name.strip() and 0 < len(name) <= 64 and name.isprintable()):
        raise ValueError(f"name must be 1 to 64 printable characters, not {name!r}")
    token = f"cbhf_{secrets.token_urlsafe(24)}"
    added = store.write(
        "INSERT INTO tokens SELECT ?, ?, ?, ?, NULL WHERE NOT EXISTS"
        " (SELECT * FROM tokens WHERE name = ? AND revoked IS NULL)",
        *(digest(token), name, role, time.time(), name),
    )
    store.commit()
    if not added:
        raise ValueError(f"{name!r} has a token already; revoke it to make another")
    return token


def add_missing(store: Store, has_owner: bool) -> dict[str, str]:
    """At a start, by name: a token for the `team` if the store has never had any, and one for the
    `owner` unless there is one, or the server `has_owner` from elsewhere."""
    known = listed(store)
    in_force = [(name, role) for name, role, _, revoked in known if revoked is None]
    made = {} if known else {"team": add(store, "team")}
    if not has_owner and not any("owner" in pair for pair in in_force):
        made["owner"] = add(store, "owner", "owner")
    return made


def check_own(token: str, is_public: bool) -> None:
    """Refuse an owner's token from CBHF_TOKEN that cannot be sent, or could be guessed."""
    if not (token.isascii() and token.isprintable()):
        raise ValueError("CBHF_TOKEN must be printable ASCII, since it is sent in a header")
    if is_public and len(token) < LEAST_PUBLIC:
        raise ValueError(f"CBHF_TOKEN needs {LEAST_PUBLIC} characters beyond loopback")


def revoke(store: Store, name: str) -> None:
    """End a token at once, also on a running server."""
    statement = "UPDATE tokens SET revoked = ? WHERE name = ? AND revoked IS NULL"
    revoked = store.write(statement, time.time(), name)
    store.commit()
    if not revoked:
        raise ValueError(f"there is no token named {name!r}")


def listed(store: Store) -> list[tuple[str, Role, float, float | None]]:
    """Each token's name and role, and when it was made and revoked."""
    query = "SELECT name, role, created, revoked FROM tokens ORDER BY created"
    return store.db.execute(query).fetchall()


def holder(store: Store, hashed: bytes) -> Caller | None:
    """Whose token has this digest, if it is in force."""
    query = "SELECT name, role FROM tokens WHERE hash = ? AND revoked IS NULL"
    found = store.db.execute(query, (hashed,)).fetchone()
    return None if found is None else Caller(*found)
