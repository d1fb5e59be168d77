"""Measures Flakehouse against its speed targets, beside DuckDB on the same files. See bench/run."""

import argparse
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from histories import Bench
from measure import THREADS, Failure, show
from parts import delta, frames, growth, order, pages, queries, replays, uploads

Part = Callable[[Bench], None]

USUAL: list[Part] = [
    queries.sql,
    queries.one_launch,
    queries.named,
    queries.trend,
    queries.aliases,
    queries.verdict_scan,
    replays.recompute,
    replays.uniform_recompute,
    uploads.upload,
    uploads.longer_upload,
    uploads.small_upload,
    uploads.wide,
    pages.cold,
    pages.environments,
    pages.renames,
    pages.requests,
    replays.memory,
    queries.projects,
    replays.cluster,
    uploads.model,
]
FURTHER: list[Part] = [
    uploads.uniform_upload,
    queries.reads,
    order.placed,
    order.shuffled,
    frames.polars,
    pages.http,
    growth.large,
    growth.table,
    uploads.uncompacted,
    delta.delta_requests,
    delta.delta_opening,
]
PARTS = {part.__name__: part for part in USUAL + FURTHER}


def listing(title: str, parts: list[Part]) -> str:
    return "\n".join([title, *(f"  {part.__name__:19} {part.__doc__}" for part in parts)])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"{listing('parts that run by default:', USUAL)}\n\n{listing('further parts:', FURTHER)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("binaries", type=Path, help="the folder with the workspace's binaries, and the wheel")
    parser.add_argument("work", type=Path, help="a folder that keeps histories and stores between runs; it needs 5 GB")
    parser.add_argument("parts", nargs="*", metavar="PART", help="the parts to run, or all")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take each median of")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the cases and projects, for quick trials")
    parser.add_argument("--fresh", action="store_true", help="make histories and stores anew, as a new format needs")
    parser.add_argument("--baseline", type=Path, metavar="PATH", help="the last release's `flakehouse`, for `wide`")
    parser.add_argument(
        "--plain-replay",
        type=float,
        metavar="SECONDS",
        help="DuckDB's plain replay as an earlier run timed it, which skips it and its check of scores and defects",
    )
    options = parser.parse_intermixed_args()
    names = list(PARTS) if options.parts == ["all"] else options.parts or [part.__name__ for part in USUAL]
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    if options.scale <= 0 or options.repeats < 1 or (options.plain_replay is not None and options.plain_replay <= 0):
        parser.error("--scale, --repeats and --plain-replay must be above 0")
    if options.baseline and not options.baseline.is_file():
        parser.error(f"--baseline needs a binary, and {options.baseline} is no file")
    if options.fresh:
        shutil.rmtree(options.work / "histories", ignore_errors=True)
    bench = Bench(options.binaries, options.work, options.repeats, options.scale)
    bench.baseline = options.baseline and options.baseline.absolute()
    if options.plain_replay:
        bench.plain_replay = options.plain_replay

    trial = f", at {options.scale:g} of the size" * (options.scale != 1)
    print(f"| work, on {THREADS} threads{trial} | measured | target | |\n|---|---|---|---|")
    failed = False
    for name in names:
        try:
            PARTS[name](bench)
        except Failure as failure:
            failed = True
            show(name, f"FAILED: {' '.join(str(failure).split())}", met=False)
    sys.exit(failed)


if __name__ == "__main__":
    main()
