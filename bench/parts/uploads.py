"""One more launch: its upload, check and defects."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import rival
from histories import BUSY, UNIFORM, Bench, Shape
from measure import GIB, THREADS, Failure, Store, show, show_ratio

MODEL = """\
-- Each case's longest duration over its last 50 runs.
-- @materialize per_case
-- @last 50
SELECT case_id, max(duration_ms) AS longest_ms FROM case_runs GROUP BY case_id
"""


def seconds(bench: Bench, shape: Shape, store: Store | None = None) -> float:
    """The next launch, into a copy of `store`, which is the history itself by default."""
    store, launch = store or bench.history(shape), bench.next_launch(shape)
    return bench.median(lambda: bench.copy(store).run("ingest", *launch).seconds, times=3)


def upload(bench: Bench) -> None:
    """one upload of every case, against DuckDB's plain replay"""
    show_ratio("one upload", seconds(bench, BUSY), "plain replay", bench.plain_replay, 0.03)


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
    show(f"a 10-case upload into {bench.cases(many):,} cases", figure, "2 at most", much / little <= 2)


def model(bench: Bench) -> None:
    """an upload with one 50-run model, against none and against ten times the history"""
    short, long = BUSY.sized(5_000, 300), BUSY.sized(5_000, 3_000)
    file = bench.work / "longest_runs.sql"
    file.write_text(MODEL)

    def with_model(shape: Shape) -> float:
        store = bench.copy(bench.history(shape), "modelled")
        store.run("model", "add", file)
        taken, uploaded = seconds(bench, shape, store), bench.store(bench.work / "copy")
        # A model that fails blocks no upload, and would make it look quick.
        errors = uploaded.rows("SELECT error FROM models WHERE error IS NOT NULL")
        if errors or uploaded.rows("SELECT count(*) FROM longest_runs") != [(bench.cases(shape),)]:
            raise Failure(f"the model was not kept up: {errors}")
        return taken

    show_ratio("an upload with one 50-run model", with_model(BUSY), "with none", seconds(bench, BUSY), 2)
    work = f"that upload at ten times the history, with {bench.cases(long):,} cases"
    show_ratio(work, with_model(long), f"after {short.launches} launches", with_model(short), 1.3)


def wide(bench: Bench) -> None:
    """launches of 50,000 and 500,000 cases"""
    for shape in UNIFORM.sized(50_000, 30), UNIFORM.sized(500_000, 30):
        cost = bench.copy(bench.history(shape)).run("ingest", *bench.next_launch(shape))
        figure = f"{cost.seconds:.2f} s; peak {cost.peak_bytes / GIB:.2f} GiB"
        show(f"a launch of {bench.cases(shape):,} cases, after 30", figure)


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
