"""What batch work returns."""

import json
import warnings
from dataclasses import dataclass, fields
from typing import TypedDict, TypeVar

from .errors import FlakehouseWarning


class Defect(TypedDict):
    """A row of `defects`. Times are RFC 3339 text."""

    defect_id: str
    case_id: str
    suite: str
    name: str
    title: str
    severity: str
    category: str
    status: str
    opened_at: str
    opened_launch_id: str
    closed_at: str | None
    closed_launch_id: str | None
    close_reason: str | None
    last_launch_at: str | None


@dataclass(frozen=True)
class Changes:
    """What a refresh or a recompute changed."""

    uploads: int
    """The uploads that were taken in."""
    repeats: int
    """The uploads that were passed over, because they had been taken before."""
    opened: list[Defect]
    """The defects that opened, as they stand now."""
    closed: list[Defect]
    """The defects that closed."""
    warnings: list[str]
    """Each is also issued as a `FlakehouseWarning`."""


@dataclass(frozen=True)
class Ingested(Changes):
    """A launch that was stored, and what its refresh changed."""

    launch_id: str
    """As given, or else the CI run's, or a hash of the reports."""
    attempts: int
    """The attempts in the reports."""
    created: bool
    """False if the very same upload had been stored before. It counts once."""
    notes: list[str]
    """What the readers say of the reports, such as files that were passed over."""


@dataclass(frozen=True)
class Imported(Changes):
    """A table that was stored, and what its refresh changed."""

    attempts: int
    """The table's rows."""
    created: bool
    """False if the table has no rows, or the very same table had been stored before. It counts once."""
    left_out: list[str]
    """The columns that were not stored. `labels=` keeps them."""


@dataclass(frozen=True)
class Compacted(Changes):
    """What a compaction did, and what the refresh before it changed."""

    files_merged: int
    """The files of attempts that were merged or dropped."""
    files_written: int
    """The files that took their place."""
    attempts_dropped: int
    """The attempts that `drop_before` expired."""
    objects_removed: int
    """The objects that were removed from the store, old state included."""


Outcome = TypeVar("Outcome", bound=Changes)


def parse(kind: type[Outcome], answer: str) -> Outcome:
    """Also issues the warnings, at the line that called the connection."""
    found = json.loads(answer)
    outcome = kind(**{field.name: found[field.name] for field in fields(kind)})
    for warning in outcome.warnings:
        warnings.warn(warning, FlakehouseWarning, stacklevel=3)
    return outcome
