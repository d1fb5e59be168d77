"""One more launch: its upload, check and defects."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import rival
from histories import BUSY, UNIFORM, Bench, Shape
from measure import THREADS, Cost, Failure, Store, show, show_ratio

MODEL = """\
-- Each case's longest duration over its last 50 runs.
-- @materialize per_case
-- @last 50
SELECT case_id, max(duration_ms) AS longest_ms FROM case_runs GROUP BY case_id
"""


def require_checked(bench: Bench, shape: Shape, store: Store, number: int) -> None:
    """An upload that left cases unchecked would look quick."""
    if store.rows(f"SELECT count(*) FROM case_scores WHERE last_launch_id = 'next-{number}'") != [(bench.cases(shape),)]:
        raise Failure("the upload did not check every case")


def next_upload(bench: Bench, shape: Shape, store: Store) -> Cost:
    """The next launch, into a copy of `store`."""
    copy = bench.copy(store)
    cost = copy.run("ingest", *bench.next_launch(shape))
    require_checked(bench, shape, copy, 1)
    return cost


def plain_upload(bench: Bench, shape: Shape) -> Cost:
    return next_upload(bench, shape, bench.history(shape))


def seconds(bench: Bench, shape: Shape) -> float:
    return bench.median(lambda: plain_upload(bench, shape).seconds, times=3)


def modelled_upload(bench: Bench, shape: Shape) -> Cost:
    def add_model(store: Store) -> None:
        file = bench.work / "longest_runs.sql"
        file.write_text(MODEL)
        store.run("model", "add", file)

    cost = next_upload(bench, shape, bench.changed(shape, "modelled", add_model))
    # A model that fails blocks no upload, and would make it look quick.
    uploaded = bench.store(bench.work / "copy")
    errors = uploaded.rows("SELECT error FROM models WHERE error IS NOT NULL")
    if errors or uploaded.rows("SELECT count(*) FROM longest_runs") != [(bench.cases(shape),)]:
        raise Failure(f"the model was not kept up: {errors}")
    return cost


def upload(bench: Bench) -> None:
    """one upload of every case, against DuckDB's plain replay"""
    show_ratio("one upload", seconds(bench, BUSY), "plain replay", bench.plain_replay, 0.03)


def longer_upload(bench: Bench) -> None:
    """an upload at ten times the history against itself, without and with a 50-run model"""
    shapes = BUSY.sized(5_000, 300), BUSY.sized(5_000, 3_000)
    for models, measure in ("no model", plain_upload), ("one 50-run model", modelled_upload):
        short, long = bench.in_turns(*(partial(measure, bench, shape) for shape in shapes), times=3)
        work = f"an upload of {bench.cases(shapes[0]):,} cases at ten times the history, with {models}"
        show_ratio(work, long.seconds, f"after {shapes[0].launches} launches", short.seconds, 1.2)


def uniform_upload(bench: Bench) -> None:
    """one upload into the uniform history, against DuckDB's plain scores"""
    ours = seconds(bench, UNIFORM)
    plain = bench.median(rival.replay, bench.store(bench.work / "copy"), "plain_scores")
    show_ratio("one upload into the uniform history", ours, "plain scores", plain, 1 / 8)


def small_upload(bench: Bench) -> None:
    """an upload of 10 cases into 200,000, against one into 2,000"""
    few, many = UNIFORM.sized(2_000, 30), UNIFORM.sized(200_000, 30)
    # Histories name their first cases alike, so both stores know these ten.
    ten, costs = bench.simulate(UNIFORM.sized(10, 30)) / "next.xml", []
    for shape in few, many:
        store, cpu, written = bench.copy(bench.history(shape)), [], []
        for number in range(1, 5 * bench.repeats + 1):
            earlier = store.files("state")
            cpu.append(store.run("ingest", ten, *bench.next_launch(shape, number)[1:]).cpu_seconds)
            written.append(sum(size for file, size in store.files("state").items() if file not in earlier))
        costs.append((statistics.mean(cpu), statistics.mean(written) / 1000))
    (little, little_kb), (much, much_kb) = costs
    figure = (
        f"{much:.3f} s of CPU and {much_kb:,.0f} kB of state; into {bench.cases(few):,} cases "
        f"{little:.3f} s and {little_kb:,.0f} kB: {much / little:.2f} times the CPU"
    )
    show(f"a 10-case upload into {bench.cases(many):,} cases", figure)


def model(bench: Bench) -> None:
    """an upload with one 50-run model, against none"""
    plain, modelled = bench.in_turns(partial(plain_upload, bench, BUSY), partial(modelled_upload, bench, BUSY), times=3)
    show_ratio("an upload with one 50-run model", modelled.seconds, "with none", plain.seconds, 2)


def wide(bench: Bench) -> None:
    """launches of 50,000 and 500,000 cases, the larger against --baseline"""
    for cases, most in (50_000, None), (500_000, 0.4):
        shape = UNIFORM.sized(cases, 30)
        stores = [bench.history(shape)]
        if most and bench.baseline:
            stores.append(bench.history_by(bench.baseline, shape))
        ours, *last = bench.in_turns(*(partial(next_upload, bench, shape, store) for store in stores))
        work = f"a launch of {bench.cases(shape):,} cases, after 30"
        if most and last:
            show_ratio(work, ours.seconds, "the last release", last[0].seconds, most, ours.peak)
        else:
            show(work, f"{ours.seconds:.2f} s; {ours.peak}", f"{most} of --baseline's time" if most else "")


def uncompacted(bench: Bench) -> None:
    """500 and 5,000 small uploads on MinIO, with no compaction"""
    shape = UNIFORM.sized(200, 1)
    report = bench.simulate(shape) / "next.xml"
    steps: dict[str, list[object]] = {
        "refresh": ["refresh"],
        "one more launch": ["ingest", report, "--launch=next"],
        "scan": ["sql", "SELECT count(status) FROM attempts"],
        "recompute": ["recompute"],
        "compact": ["compact"],
    }
    for count in (max(round(full * bench.scale), 1) for full in (500, 5_000)):
        store = bench.empty_on_s3()
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(partial(store.run, "ingest", report, "--no-refresh", "--launch"), range(count)))
        figure = ", ".join(f"{name} {store.run(*step).seconds:.2f} s" for name, step in steps.items())
        show(f"{count:,} uncompacted uploads of {bench.cases(shape)} cases on MinIO", figure)
