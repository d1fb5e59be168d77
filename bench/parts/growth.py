"""Ten times the uniform history: 200 million attempts."""

from dataclasses import replace
from functools import partial

from histories import LIMIT, UNIFORM, Bench, Shape
from measure import GIB, Cost, Store, show
from relay import Relay

from parts.queries import show_size
from parts.uploads import require_checked

SHAPES = UNIFORM, UNIFORM.sized(launches=10 * UNIFORM.launches)


def show_growth(work: str, before: Cost, after: Cost) -> None:
    ratio, peak = after.seconds / before.seconds, after.peak_bytes / GIB
    figure = f"{after.seconds:.1f} s, {ratio:.1f} times the {before.seconds:.1f} s; peak {peak:.2f} GiB"
    show(f"ten times the history: {work}", figure, "12 times; 3 GiB", ratio <= 12 and peak < 3)


def two_uploads(bench: Bench, shape: Shape, store: Store, env: dict[str, str] | None = None) -> Cost:
    """With their mean time, since every other upload merges files of the index."""
    first, second = (store.run("ingest", *bench.next_launch(shape, number), env=env) for number in (1, 2))
    return replace(second, seconds=(first.seconds + second.seconds) / 2)


def on_disk(bench: Bench, shape: Shape, store: Store) -> Cost:
    copy = bench.copy(store)
    cost = two_uploads(bench, shape, copy)
    require_checked(bench, shape, copy, 2)
    return cost


def requests(bench: Bench, shape: Shape, store: Store) -> int:
    """Those to a bucket, listings aside."""
    relay = Relay()
    two_uploads(bench, shape, bench.on_s3(store), relay.env)
    return sum(b"list-type" not in request.line for request in relay.requests)


def large(bench: Bench) -> None:
    """import, compaction, recompute, size and one upload at ten times the history"""
    stores = bench.empty("short"), bench.empty("long")
    show_growth("`import` of tables of 100 launches", *map(bench.load, SHAPES, stores))
    show_growth("`compact`", *(store.run(*LIMIT, "compact") for store in stores))

    def recompute(store: Store) -> Cost:
        return bench.copy(store).run(*LIMIT, "recompute")

    show_growth("`recompute`", *bench.in_turns(*(partial(recompute, store) for store in stores)))
    show_size("ten times the history: size", stores[1])
    pairs = list(zip(SHAPES, stores, strict=True))
    few, many = (requests(bench, *pair) for pair in pairs)
    costs = bench.in_turns(*(partial(on_disk, bench, *pair) for pair in pairs), times=3)
    before, after = (cost.seconds for cost in costs)
    figure = f"{after:.2f} s, {after / before:.2f} times the {before:.2f} s; {many} requests for two, against {few}"
    show("ten times the history: one new launch", figure, "1.2 times; no more", after / before <= 1.2 and many <= few)


def table(bench: Bench) -> None:
    """import of one long table at ten times the history"""
    whole = (replace(shape, launches_a_file=shape.launches) for shape in SHAPES)
    show_growth("`import` of one table", *(bench.load(shape, bench.empty()) for shape in whole))
