"""Flaky-test analytics over Parquet in your own bucket.

    import flakehouse, polars

    house = flakehouse.connect("s3://bucket/ci")
    house.ingest("reports/")
    polars.DataFrame(house.sql("SELECT name, flaky_score FROM case_scores WHERE flagged"))

`register` adds the same tables to a datafusion-python session.
"""

from ._connection import Connection, connect
from ._native import VERSION
from ._outcomes import Changes, Compacted, Defect, Imported, Ingested
from ._plugin import register
from ._result import Result
from .errors import Error, FlakehouseWarning, InputError, QueryError, StoreError

__version__: str = VERSION

__all__ = [
    "Changes",
    "Compacted",
    "Connection",
    "Defect",
    "Error",
    "FlakehouseWarning",
    "Imported",
    "Ingested",
    "InputError",
    "QueryError",
    "Result",
    "StoreError",
    "connect",
    "register",
]
