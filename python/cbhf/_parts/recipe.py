"""Recipes and their short strings.

A recipe is the frozen settings of an agent, gate, feedback or expert. It holds no learned state, so
every bandit builds a fresh part from it. A short string such as "linucb:alpha=0.5" stands for one.
"""

import contextlib
import inspect
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from cbhf._support.faults import own_line, reason


@dataclass(frozen=True)
class Recipe:
    """The settings of a built-in part. `str()` gives the short string that stands for it."""

    name: ClassVar[str]

    def settings(self) -> dict[str, Any]:
        """Every setting, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def named_in(self, spec: object) -> dict[str, Any]:
        """The settings that the short string `spec` sets by name; none if `spec` is no string."""
        names = re.findall(r"(\w+)\s*=", spec.replace("-", "_")) if isinstance(spec, str) else []
        return {name: value for name, value in self.settings().items() if name in names}

    def for_core(self) -> tuple[str, str]:
        """The name and the settings, as the core's table of parts takes them."""
        return self.name, to_json(self.settings())

    def __str__(self) -> str:
        parts = [
            f"{field.name}={value}" if field.kw_only else str(value)
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default
            or not (field.kw_only or field.default is None)
        ]
        return f"{self.name}:{','.join(parts)}" if parts else self.name


def to_json(value: object) -> str:
    """JSON, in which NumPy's scalars count as numbers."""
    return json.dumps(value, default=np.generic.item, allow_nan=False)


def describe(part: object) -> str:
    """A part's short string, or the name of the user's class."""
    return str(part) if isinstance(part, Recipe) else type(part).__name__


def imported(path: str) -> Any:
    """The object that `module:name` stands for."""
    module, _, name = path.partition(":")
    return getattr(import_module(module), name)


def resolve(kind: str, spec: object, table: Mapping[str, str]) -> Any:
    """The part that `spec` stands for: itself, an instance if it is a class, or a string's recipe.

    A string is `name`, `name:value,key=value`, or `module:Class` with the same optional tail.
    `table` gives the `module:Class` of each built-in name.
    """
    if not isinstance(spec, str):
        return spec() if isinstance(spec, type) else spec
    name, _, tail = spec.strip().partition(":")
    if built_in := table.get(name.strip().lower().replace("_", "-")):
        maker = imported(built_in)
    elif own := re.fullmatch(r"([A-Za-z_][\w.]*:[A-Za-z_]\w*)(?::(.*))?", spec.strip()):
        maker, tail = _own_class(kind, own[1]), own[2] or ""
    else:
        raise ValueError(f"{kind}: there is no {spec!r}; choose {', '.join(table)} or module:Class")
    if kind == "expert" and inspect.isfunction(maker) and not tail:
        return maker
    items = [*_items(tail)]
    positional = [_value(text) for key, text in items if not key]
    named = {key: _value(text) for key, text in items if key}
    signature = inspect.signature(maker)
    try:
        signature.bind(*positional, **named)
    except TypeError as error:
        settings = signature.parameters.values()
        known = ", ".join(x.name + "=…" * (x.kind is x.KEYWORD_ONLY) for x in settings) or "none"
        raise ValueError(f"{kind} {spec!r}: {error} (its settings: {known})") from None
    try:
        return maker(*positional, **named)
    except Exception as error:
        fault = reason(error) if own_line(error) else error
        raise ValueError(f"{kind} {spec!r}: {fault}") from error


def with_settings(spec: str, settings: Mapping[str, Any]) -> str:
    """The string of a part, with more settings.

    >>> with_settings("mine:Agent", {"rate": 0.5, "tag": "a,b"})
    'mine:Agent:rate=0.5,tag="a,b"'
    """
    texts = [f"{key}={_spelled(value)}" for key, value in settings.items()]
    tail = spec.partition(":")[2]
    has_settings = tail and not tail.isidentifier()
    return f"{spec}{',' if has_settings else ':'}{','.join(texts)}" if texts else spec


def _spelled(value: object) -> str:
    """A value as a short string holds it: as JSON if it would otherwise be split at a comma."""
    whole = [*_items(f"key={value},")] == [("key", str(value))]
    plain = whole and not isinstance(value, list | tuple | Mapping)
    return str(value) if plain else json.dumps(value, default=str, ensure_ascii=False)


def _own_class(kind: str, path: str) -> Any:
    # Unlike `python`, an installed command does not look for modules in the working folder.
    if (folder := os.getcwd()) not in sys.path:  # noqa: PTH109
        sys.path.append(folder)
    try:
        return imported(path)
    except Exception as error:
        raise ValueError(f"{kind}: cannot import {path}: {reason(error)}") from error


def _items(tail: str) -> Iterator[tuple[str, str]]:
    """Each setting of a short string: its name ("" if it is positional), and its value's text.

    Settings are separated by commas, except within quotes or brackets.
    """
    items, depth = [""], 0
    for token in re.findall(r'"(?:\\.|[^"\\])*"|.', tail, re.DOTALL):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    for item in filter(str.strip, items):
        named = re.match(r"\s*([\w-]+)\s*=", item)
        yield (named[1].replace("-", "_"), item[named.end() :]) if named else ("", item)


def _value(text: str) -> Any:
    """The number, JSON value, percentage or None that `text` spells; otherwise the text itself."""
    text = text.strip()
    for parse in (int, float, json.loads, lambda text: json.loads(text.lower())):
        with contextlib.suppress(ValueError):
            return parse(text)
    if re.fullmatch(r"\d+\.?\d* ?%", text):
        return float(text[:-1]) / 100
    return None if text.lower() == "none" else text
