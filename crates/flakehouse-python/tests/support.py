"""Short ways to write histories and to read answers."""

import shutil
import subprocess
import sysconfig
from datetime import UTC, datetime, timedelta

import pyarrow

COMMAND = shutil.which("flakehouse", path=sysconfig.get_path("scripts"))
START = datetime(2026, 1, 1, tzinfo=UTC)
# Rows without end, of which only the first batches pass the filter.
ENDLESS = "SELECT value FROM generate_series(1, 1000000000000000) WHERE value % 1000000000000000 < 100000"
# The same, with no row before the end.
SILENT = "SELECT max(value % 7) FROM generate_series(1, 1000000000000000)"
# It fails only after many batches.
FAILS_LATE = "SELECT 1 / (500000 - value) AS ratio FROM generate_series(1, 500000)"


def history(first=0, **cases):
    """A launch a day for each letter of each case's results, such as `PPF`."""
    return pyarrow.Table.from_pylist(
        [
            {
                "launch_id": f"run-{day}",
                "launch_time": START + timedelta(days=day),
                "name": name,
                "status": {"P": "passed", "F": "failed"}[letter],
            }
            for name, results in cases.items()
            for day, letter in enumerate(results, first)
        ]
    )


def rows(result):
    return [tuple(row.values()) for row in pyarrow.table(result).to_pylist()]


def command(*arguments, **options):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
