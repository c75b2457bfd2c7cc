"""The `--actions` option."""

import csv
from collections import Counter
from pathlib import Path

from cbhf.encoding.action_names import action_key


def action_names(given: str, option: str = "--actions", least: int = 2) -> list[str | int]:
    """The names in `a,b,c`, or on the lines of the file `@path`.

    >>> action_names('billing, "cards, lost",fraud,')
    ['billing', 'cards, lost', 'fraud']
    """
    if given.startswith("@"):
        spelled = Path(given[1:]).read_text(encoding="utf-8-sig").splitlines()
    else:
        spelled = [
            name for row in csv.reader(given.splitlines(), skipinitialspace=True) for name in row
        ]
    names = [name.strip() for name in spelled if name.strip()]
    if len(names) < least:
        wanted = "two names or more" if least > 1 else "a name or more"
        raise ValueError(f"{option} needs {wanted}, as a,b,c or @FILE; not {given!r}")
    uses = Counter(map(action_key, names))
    if twice := [name for name in names if uses[action_key(name)] > 1]:
        raise ValueError(f"{option}: {twice[0]!r} stands twice")
    return list(names)
