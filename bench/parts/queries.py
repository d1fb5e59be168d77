"""SQL that reads a store."""

import statistics
from pathlib import Path

import rival
from histories import BUSY, LIMIT, UNIFORM, Bench
from measure import GIB, Failure, Store, rows_of, show, show_ratio
from relay import Relay


def sql(bench: Bench) -> None:
    """users' own SQL, against DuckDB with the same views"""
    store, ratios = bench.history(BUSY), []
    for file in sorted(Path(__file__).parents[1].glob("user_sql/*.sql")):
        title, _, text = file.read_text().partition("\n")
        costs = [store.run("sql", text) for _ in range(bench.repeats)]
        ours = statistics.median(cost.seconds for cost in costs)
        theirs = bench.median(rival.query, store, f"{title}\n{text}", rows_of(costs[0]))
        show_ratio(f"SQL, {title.removeprefix('-- ')}", ours, "DuckDB", theirs, 1)
        ratios.append(ours / theirs)
    mean = statistics.geometric_mean(ratios)
    figure = f"{mean:.2f} times DuckDB's time as a geometric mean, {max(ratios):.2f} at worst"
    met = mean <= 0.5 and max(ratios) <= 1
    show(f"users' SQL over {store.attempts():,} attempts", figure, "0.5, and none above 1", met)


def verdict_scan(bench: Bench) -> None:
    """the memory of a scan of verdict_history, at two lengths of history"""
    scan = "SELECT verdict, count(*) FROM verdict_history GROUP BY verdict"
    shapes = BUSY.sized(launches=BUSY.launches // 4), BUSY
    short, long = (bench.history(shape).run(*LIMIT, "sql", scan) for shape in shapes)
    figure = (
        f"{long.seconds:.1f} s and {long.peak_bytes / GIB:.2f} GiB; "
        f"{short.peak_bytes / GIB:.2f} GiB at a quarter of the history"
    )
    met = long.peak_bytes <= min(1.25 * short.peak_bytes, 2 * GIB)
    show("a scan of `verdict_history` under 2 GiB", figure, "runs, in flat memory: within 1.25 times", met)


def projects(bench: Bench) -> None:
    """WHERE project = ... among 100 projects, against --project"""
    count, shape = max(round(100 * bench.scale), 3), BUSY.sized(500, 60)

    def make(folder: Path) -> None:
        for number in range(count):
            bench.load(shape, bench.store(folder), f"--project=p{number}")

    store = bench.store(bench.kept(bench.simulate(shape) / f"{count}-projects", make))
    text = "SELECT count(*), sum(retries) FROM case_runs"
    filtered, named = ["sql", f"{text} WHERE project = 'p1'"], ["--project=p1", "sql", text]
    if store.run(*filtered).output != store.run(*named).output:
        raise Failure("the filter and --project give different answers")
    ours, alone = (bench.median(lambda each: store.run(*each).seconds, each, times=5) for each in (filtered, named))
    figure = f"{ours:.3f} s; `--project` {alone:.3f} s: {ours / alone:.2f} times"
    show(f"`WHERE project = 'p'` among {count} projects", figure, "the same: within 1.2 times", ours / alone <= 1.2)


def reads(bench: Bench) -> None:
    """the bytes that one case's history and the overview read, and the size of the uniform history"""
    store = bench.history(UNIFORM)
    cases = store.rows("SELECT case_id FROM case_scores ORDER BY name LIMIT 10")
    costs = [store.run("query", "case_history", f"case_id={case_id}") for (case_id,) in cases]
    if any(len(rows_of(cost)) != UNIFORM.launches for cost in costs):
        raise Failure("a case's history lacks runs")
    share = max(cost.read_bytes for cost in costs) / sum(store.files("results").values())
    figure = f"{max(cost.seconds for cost in costs):.2f} s, {share:.1%} of the bytes"
    show("one case's history, the worst of ten", figure, "under 5%", share < 0.05)

    relay, remote = Relay(), bench.on_s3(store)
    for query in ["overview", "flake_rate_by_day", "retry_burden_by_day"]:
        remote.run("query", query, env=relay.env)
    if not relay.requests:
        raise Failure("the relay saw no request")
    files = sum(b"/results/" in request.line.split(b"?")[0] for request in relay.requests)
    show("overview and daily trends", f"{files} reads of attempts", "none", files == 0)

    show_size("size", store)


def show_size(work: str, store: Store) -> None:
    attempts = store.attempts()
    each = sum(store.files("results").values()) / attempts
    show(work, f"{each:.2f} bytes for each of {attempts:,} attempts, messages included", "under 4 bytes", each < 4)
