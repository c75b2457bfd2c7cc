"""Recipes: frozen settings from which every run builds fresh state, and their short strings."""

import contextlib
import inspect
import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any, ClassVar

import numpy as np


@dataclass(frozen=True)
class Recipe:
    """The settings of a built-in part. `str()` gives the short string that stands for it."""

    name: ClassVar[str]

    def settings(self) -> dict[str, Any]:
        """Every setting, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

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
    items = [item.rpartition("=") for item in re.split(r",(?![^[(]*[])])", tail) if item.strip()]
    positional = [_value(value) for key, _, value in items if not key]
    named = {key.strip().replace("-", "_"): _value(value) for key, _, value in items if key}
    signature = inspect.signature(maker)
    try:
        signature.bind(*positional, **named)
    except TypeError as error:
        known = ", ".join(signature.parameters) or "none"
        raise ValueError(f"{kind} {spec!r}: {error} (its settings: {known})") from None
    try:
        return maker(*positional, **named)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{kind} {spec!r}: {error}") from error


def _own_class(kind: str, path: str) -> Any:
    # Unlike `python`, an installed command does not look for modules in the working folder.
    if (folder := os.getcwd()) not in sys.path:  # noqa: PTH109
        sys.path.append(folder)
    try:
        return imported(path)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"{kind}: cannot import {path}: {error}") from None


def _value(text: str) -> Any:
    text = text.strip()
    for parse in (int, float, lambda text: json.loads(text.lower())):
        with contextlib.suppress(ValueError):
            return parse(text)
    if re.fullmatch(r"\d+\.?\d* ?%", text):
        return float(text[:-1]) / 100
    return None if text.lower() == "none" else text
