"""Queries and batch work on one store."""

import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, Literal, Protocol

from . import _native
from ._outcomes import Changes, Compacted, Imported, Ingested, parse
from ._result import Result
from ._values import Parameters, Path, Value, flags, label_flags, pair_flags, text, typed
from .errors import FlakehouseWarning, InputError


class ArrowStream(Protocol):
    """A table or a stream of batches, such as pyarrow's, polars', pandas' or DuckDB's."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowBatch(Protocol):
    """One batch of rows."""

    def __arrow_c_array__(self, requested_schema: Any = None) -> object: ...


def _with_typed_nulls(table: Any) -> Any:
    """polars exports a column of only None with a buffer too many, which Arrow's reader refuses."""
    polars = sys.modules.get("polars")
    if polars and isinstance(table, polars.DataFrame):
        return table.cast({polars.Null: polars.String, polars.List(polars.Null): polars.List(polars.String)})
    return table


def connect(
    store: Path | None = None,
    *,
    project: str | None = None,
    queries: Path | None = None,
    memory_limit: str | int | None = None,
) -> "Connection":
    """Opens a store. Nothing is created until something is stored.

    An argument that is left out comes from its variable, such as `FLAKEHOUSE_STORE`, as for the command.

    Args:
        store: A folder, or an `s3://`, `gs://` or `az://` URL. The default is `.flakehouse`.
        project: Without one, `sql` sees every project, and all else works on `default`.
        queries: A folder of your own named queries.
        memory_limit: What queries and batch work may use, in bytes or as `"2GiB"`.
    """

    def option(name: str, value: Value | Path | None) -> str | None:
        return (os.environ.get(f"FLAKEHOUSE_{name.upper()}") or None) if value is None else text(name, value)

    def fixed(place: str | None) -> str | None:
        """The same place after a change of directory."""
        return os.path.join(os.getcwd(), place) if place and "://" not in place else place

    location = fixed(option("store", store))
    return Connection(
        os.path.abspath(".flakehouse") if location is None else location,
        option("project", project),
        fixed(option("queries", queries)),
        option("memory_limit", memory_limit),
    )


class Connection:
    """A store, from `connect`. Each call sees it as it then is, so there is nothing to commit or close.

    Threads may share a connection, and it survives a fork and pickling. Every call releases the GIL.
    Ctrl-C stops a call and leaves the store sound; making the call again finishes the work.
    """

    def __init__(self, store: str, project: str | None, queries: str | None, memory_limit: str | None) -> None:
        self._arguments = (store, project, queries, memory_limit)
        self._native = _native.Connection(*self._arguments)
        self._found: set[bool] = set()

    def __repr__(self) -> str:
        store, project, *_ = self._arguments
        return f"flakehouse.connect({store!r}, project={project!r})"

    def __reduce__(self) -> tuple[type["Connection"], tuple[str | None, ...]]:
        return Connection, self._arguments

    def sql(
        self, text: str, params: Parameters | None = None, *, settings: Mapping[str, Value] | None = None
    ) -> Result:
        """Runs one read-only statement.

        `params` are bound, and never become part of the text: a mapping gives `$name` its value, and a
        sequence `$1`, `$2` and so on.

        With `settings`, such as `{"window": 50}`, it answers as if they had been set and history
        recomputed. That takes as long as `recompute`, and saves nothing.
        """
        self._warn_if_empty(for_sql=True)
        return Result(self._native.sql(text, typed(params or {}), _pairs(settings or {})))

    def query(self, name: str, /, **params: Value | None) -> Result:
        """Runs a named query. A parameter that is None keeps its default."""
        arguments = [(key, None if value is None else text(key, value)) for key, value in params.items()]
        self._warn_if_empty()
        return Result(self._native.query(name, arguments))

    def tables(self) -> Result:
        """Each table's `name`, and the `location` at which other engines read it as a Delta table, if it has one."""
        return self.query("tables")

    def ingest(
        self,
        paths: Path | Iterable[Path],
        *,
        launch: str | int | None = None,
        time: date | str | None = None,
        commit: str | None = None,
        branch: str | None = None,
        environment: str | None = None,
        run_attempt: int | None = None,
        url: str | None = None,
        labels: Mapping[str, Value] | None = None,
        format: str | None = None,
        root: Path | None = None,
        refresh: bool = True,
    ) -> Ingested:
        """Stores the test reports of one launch, as `flakehouse ingest` does.

        What is not given comes from the CI system's variables, or from git.

        Args:
            paths: Report files, folders or globs.
            launch: The launch's id, shared by its shards and re-runs.
            time: When it ran; without a zone, in UTC. The default is now.
            commit: The commit that was tested.
            branch: The branch that was tested.
            environment: What tells matrix jobs of one launch apart.
            run_attempt: Which re-run of the CI job this is, from 1.
            url: A link to the CI job.
            labels: Dimensions of your own for every result.
            format: The reports' format, if their content does not tell.
            root: Where the repository was checked out when the tests ran.
            refresh: False only stores the upload, for a later `refresh` to take.
        """
        files = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        if not files:
            raise InputError("paths is empty, so there is no report to store")
        stated = flags(launch=launch, time=time, commit=commit, branch=branch, environment=environment)
        stated += flags(run_attempt=run_attempt, url=url, format=format, root=root) + label_flags(labels)
        return parse(Ingested, self._native.ingest([*stated, "--", *files], refresh))

    def import_table(
        self,
        table: ArrowStream | ArrowBatch | Path,
        *,
        columns: Mapping[str, str] | None = None,
        statuses: Mapping[Any, str] | None = None,
        labels: str | Iterable[str] = (),
        date_order: Literal["dmy", "mdy"] | None = None,
        duration_unit: Literal["s", "ms", "us", "ns"] | None = None,
        decimal: Literal["point", "comma"] | None = None,
        refresh: bool = True,
    ) -> Imported:
        """Stores a table with one row an attempt, as `flakehouse import` does: all of it, or nothing.

        A table with no rows changes nothing.

        Args:
            table: Any Arrow object, or the path of a CSV, JSON Lines or Parquet file. It needs the columns
                `launch_id`, `name` and `status`.
            columns: Which of your columns each of ours is, such as `{"launch_id": "build"}`.
            statuses: What your statuses mean, such as `{0: "passed", 1: "failed"}`.
            labels: Columns to keep as labels.
            date_order: How to read a date such as `01/02/2026`.
            duration_unit: The unit of durations that name none. The default is milliseconds.
            decimal: The decimal mark, for a duration such as `1,234` in a CSV file.
            refresh: False only stores the table, for a later `refresh` to take.
        """
        stated = flags(date_order=date_order, duration_unit=duration_unit, decimal=decimal)
        stated += pair_flags("column", columns) + pair_flags("status", statuses)
        stated += [f"--label={column}" for column in ([labels] if isinstance(labels, str) else labels)]
        if isinstance(table, str | os.PathLike):
            return parse(Imported, self._native.import_path(os.fspath(table), stated, refresh))
        if not hasattr(table, "__arrow_c_stream__") and not hasattr(table, "__arrow_c_array__"):
            raise TypeError(f"table must be an Arrow object or a path, not {type(table).__name__}")
        return parse(Imported, self._native.import_arrow(_with_typed_nulls(table), stated, refresh))

    def refresh(self) -> Changes:
        """Takes new uploads into scores and defects."""
        self._warn_if_empty()
        return parse(Changes, self._native.refresh())

    def recompute(self) -> Changes:
        """Rebuilds every table and defect from all attempts, under the present settings."""
        self._warn_if_empty()
        return parse(Changes, self._native.recompute())

    def compact(self, *, drop_before: date | str | None = None, drop_all: bool = False) -> Compacted:
        """Refreshes, merges small files and removes superseded ones.

        With `drop_before`, it also removes the attempts from before then, for good. Scores, defects and
        the trend stay. A date that would leave no attempt needs `drop_all`.
        """
        horizon = None if drop_before is None else text("drop_before", drop_before)
        self._warn_if_empty()
        return parse(Compacted, self._native.compact(horizon, drop_all))

    def _warn_if_empty(self, *, for_sql: bool = False) -> None:
        """An empty answer must not pass for good news when the store or the project is mistyped."""
        if for_sql in self._found:
            return
        if message := self._native.emptiness(for_sql):
            warnings.warn(message, FlakehouseWarning, stacklevel=3)
        else:
            self._found.add(for_sql)


def _pairs(values: Mapping[str, Value]) -> list[tuple[str, str]]:
    return [(key, text(key, value)) for key, value in values.items()]
