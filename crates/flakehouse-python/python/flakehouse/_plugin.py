"""Flakehouse's tables in a datafusion-python session."""

from importlib import import_module
from typing import Any, Protocol

from . import _native
from ._connection import connect
from ._values import Path
from .errors import InputError


class SessionContext(Protocol):
    """What `register` uses of `datafusion.SessionContext`."""

    def sql(self, query: str) -> Any: ...

    def table_exist(self, name: str) -> bool: ...

    def register_table(self, name: str, table: Any) -> None: ...


def register(
    ctx: SessionContext,
    store: Path | None = None,
    *,
    project: str | None = None,
    memory_limit: str | int | None = None,
) -> None:
    """Adds the store's tables and models to a `datafusion.SessionContext`, beside its own.

    Each query reads the store as it then is. The other arguments are those of `connect`. A name that the
    session has already stays the session's.
    """
    # Across major versions the two libraries would misread each other's memory.
    found, needed = import_module("datafusion").__version__, _native.DATAFUSION_VERSION.split(".")[0]
    if found.split(".")[0] != needed:
        raise InputError(f"register needs datafusion {needed}, and {found} is installed")

    house = connect(store, project=project, memory_limit=memory_limit)
    house._warn_if_empty(for_sql=True)
    # DataFusion 55 finds a filter's columns by name. Where a join's sides share one, as ours do, it can pick
    # the wrong side after swapping them, and rows go missing. Python cannot take that rule out.
    for option in ("join_reordering", "enable_dynamic_filter_pushdown"):
        ctx.sql(f"SET datafusion.optimizer.{option} = false")
    for table in house._native.tables():
        if not ctx.table_exist(table.name):
            ctx.register_table(table.name, table)
