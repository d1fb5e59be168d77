"""Reads all of a store's attempts into polars in one way, and prints the seconds and a digest of the rows."""

import json
import sys
import time

import flakehouse
import polars


def main() -> None:
    way, store, *files = sys.argv[1:]
    started = time.perf_counter()
    if way == "flakehouse":
        frame = polars.DataFrame(flakehouse.connect(store).sql("SELECT * FROM attempts"))
    else:
        frame = polars.read_parquet(files, hive_partitioning=False)
    seconds = time.perf_counter() - started
    # The files have neither of these columns.
    stored = frame.drop("project", "labels", strict=False)
    digest = {column.name: column.hash().sum() for column in stored}
    print(json.dumps({"seconds": seconds, "rows": frame.height, "digest": digest}))


if __name__ == "__main__":
    main()
