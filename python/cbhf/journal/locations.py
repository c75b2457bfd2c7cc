"""Where a store is: the path of a SQLite file, or the URL of a PostgreSQL database."""

import os
import re

Location = str | os.PathLike[str]

_SCHEME = r"(?i:postgres(?:ql)?(?:\+\w+)?):/"
_HOST = r"(?:\[[\w:.%]*\]|[^@/?:,]*)(?::\d*)?"
# An @, / or ? in a password must be escaped. Otherwise nobody can tell where the password ends,
# and a part of it would be shown as the host or the database.
_URL = re.compile(
    rf"{_SCHEME}/(?P<rest>(?:(?P<user>[^:@/?]*)(?::[^@/?]*)?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^@?]*)?)(?:\?[^@]*)?)"
)
MALFORMED_URL = (
    "the database's URL must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40, "
    "%2F, %3F, %26 and %25 for any @, /, ?, & and % in the password"
)


def is_url(location: object) -> bool:
    """Whether this is meant as the URL of a PostgreSQL database, well formed or not."""
    return isinstance(location, str | os.PathLike) and bool(re.match(_SCHEME, os.fspath(location)))


def shown(location: Location) -> str:
    """What messages call a store. A URL loses its password and its parameters.

    >>> shown("postgresql://ann:secret@db:5432/router?sslmode=require")
    'postgresql://ann@db:5432/router'
    """
    if not is_url(location):
        return os.fspath(location)
    if not (url := _URL.fullmatch(os.fspath(location))):
        return "postgresql://..."
    user = f"{url['user']}@" if url["user"] else ""
    return f"postgresql://{user}{url['place']}"


def without_passwords(message: str) -> str:
    """A message in which any database URL or `password=` setting has lost its secret.

    >>> without_passwords("Unused tokens: ['postgresql://ann:secret@db/router']")
    "Unused tokens: ['postgresql://***@db/router']"
    """
    message = re.sub(rf"({_SCHEME}/?)(?!USER:PASSWORD@)[^\s:@]*:\S*@", r"\1***@", message)
    return re.sub(r"(password\s*=\s*)[^\s&]+", r"\1***", message)


def checked_url(location: Location) -> str:
    """The URL as libpq takes it, which is without the name of a driver.

    Raises:
        ValueError: It is malformed. The message does not repeat it.
    """
    if not (url := _URL.fullmatch(os.fspath(location))):
        raise ValueError(MALFORMED_URL)
    return f"postgresql://{url['rest']}"
