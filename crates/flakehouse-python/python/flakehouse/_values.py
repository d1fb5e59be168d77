"""Python's values, spelled as the command takes them."""

import os
from collections.abc import Mapping, Sequence
from datetime import date
from numbers import Integral, Real
from typing import Any

from .errors import InputError

Path = str | os.PathLike[str]
Value = str | int | float | bool | date
Parameters = Mapping[str, Value | None] | Sequence[Value | None]

_TYPES = {bool: "boolean", Integral: "integer", Real: "float", date: "timestamp"}


def text(name: str, value: Value | Path) -> str:
    """`name` is for the error."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, Real):
        return str(value)
    raise TypeError(f"{name} must be text, a number, a bool, a date or a datetime, not {type(value).__name__}")


def typed(params: Parameters) -> list[tuple[str, str, str | None]]:
    """The name, type and text of each. Those of a sequence are named by their place."""
    if isinstance(params, str):
        raise TypeError("params must be a mapping or a sequence of values, not one text")
    named = params if isinstance(params, Mapping) else {str(place): value for place, value in enumerate(params, 1)}
    return [
        (name, _type_of(value), None if value is None else text(name, value)) for name, value in named.items()
    ]


def _type_of(value: Value | None) -> str:
    return next((name for kind, name in _TYPES.items() if isinstance(value, kind)), "text")


def flags(**values: Value | Path | None) -> list[str]:
    """A flag for each value that is not None."""
    given = {name: text(name, value) for name, value in values.items() if value is not None}
    return [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]


def pair_flags(flag: str, pairs: Mapping[Any, Value] | None) -> list[str]:
    """`--flag=KEY=VALUE` for each pair."""
    return [f"--{flag}={text(flag, key)}={text(f'{flag} {key}', value)}" for key, value in (pairs or {}).items()]


def label_flags(labels: Mapping[str, Value] | None) -> list[str]:
    """Like `pair_flags`. A label's key ends at the first `=`."""
    for key in labels or {}:
        if "=" in key:
            raise InputError(f"a label's key may not contain '=': {key!r}")
    return pair_flags("label", labels)
