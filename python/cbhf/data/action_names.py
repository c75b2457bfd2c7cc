"""The spellings of an action's name."""

import re
import unicodedata

_WHOLE = re.compile(r"([-+]?\d+)\.0+")
_TYPESET = str.maketrans("‘’“”‐–—", "''\"\"---", "\u00ad\u200b\u200e\u200f\u2060\ufeff")


def spelled(label: object) -> str:
    """A label as the name of an action: trimmed, and 3.0 as 3."""
    name = unicodedata.normalize("NFC", str(label)).strip()
    return whole[1] if (whole := _WHOLE.fullmatch(name)) else name


def folded(label: object) -> str:
    """What the spellings of one label share: all but case, spacing, a closing full stop, and the
    forms that word processors give to apostrophes and dashes."""
    if not (name := spelled(label)).isascii():
        name = unicodedata.normalize("NFKC", name).translate(_TYPESET)
    name = " ".join(name.casefold().split())
    return name.removesuffix(".") or name
