"""The rows of a query."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from . import _native


class Result:
    """Rows as a stream of Arrow batches, which pyarrow, polars, pandas and DuckDB take as it is.

    The query has run up to its first rows, and goes on as they are read. Each further reader runs it
    again. A failure later in the stream reaches a reader as an error of its own library; the `to_`
    methods raise Flakehouse's.
    """

    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return self._rows.columns()

    def __repr__(self) -> str:
        return f"<flakehouse.Result of {', '.join(self.columns)}>"

    def __arrow_c_schema__(self) -> object:
        """The columns, by Arrow's PyCapsule interface."""
        return self._rows.schema()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """The rows, by Arrow's PyCapsule interface. That leaves any cast to `requested_schema` to the reader."""
        return self._rows.stream()

    def to_pyarrow(self) -> Any:
        """All rows as a `pyarrow.Table`."""
        return self._read(import_module("pyarrow").table)

    def to_polars(self) -> Any:
        """All rows as a `polars.DataFrame`."""
        return self._read(import_module("polars").DataFrame)

    def to_pandas(self) -> Any:
        """All rows as a `pandas.DataFrame`. It needs pyarrow too."""
        return self.to_pyarrow().to_pandas()

    def _read(self, reader: Callable[["Result"], object]) -> object:
        try:
            return reader(self)
        except Exception:
            self._rows.raise_failure()
            raise
