"""SQL that reads a store."""

import json
import statistics
from functools import partial
from pathlib import Path

import rival
from histories import BUSY, LIMIT, UNIFORM, Bench
from measure import GIB, Failure, Store, rows_of, show, show_ratio
from relay import Relay

CLAIMS = 20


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
    met = mean <= 0.21 and max(ratios) <= 1
    show(f"users' SQL over {store.attempts():,} attempts", figure, "0.21, and none above 1", met)


def one_launch(bench: Bench) -> None:
    """a count of one launch's runs, against DuckDB"""
    store = bench.history(BUSY)
    launches = store.rows("SELECT launch_id FROM main_launches ORDER BY launch_time")
    text = f"SELECT count(*) FROM case_runs WHERE launch_id = '{launches[len(launches) // 2][0]}'"
    [ours] = bench.in_turns(partial(store.run, "sql", text), times=3)
    if rows_of(ours) == [(0,)]:
        raise Failure("the launch has no runs")
    theirs = bench.median(rival.query, store, text, rows_of(ours), times=3)
    show_ratio("`count(*) FROM case_runs WHERE launch_id = …`", ours.seconds, "DuckDB", theirs, 1)


def claim_fixes(store: Store) -> None:
    """Of the cases that failed most, half way through history, so that each has runs on both sides."""
    commits = store.rows("SELECT commit_sha FROM main_launches ORDER BY launch_time")
    worst = f"SELECT case_id FROM case_verdicts ORDER BY failures DESC NULLS LAST, case_id LIMIT {CLAIMS}"
    for (case_id,) in store.rows(worst):
        store.run("case", "fixed", case_id, "--commit", commits[len(commits) // 2][0])


def named(bench: Bench) -> None:
    """the queries slower, fix_checks and likely_causes, against DuckDB's plain replay"""
    store = bench.changed(BUSY, "claimed", claim_fixes)
    for query, finding in ("slower", "first_slow_commit"), ("fix_checks", "decided_at"), ("likely_causes", "cause"):
        [cost] = bench.in_turns(partial(store.run, "query", query))
        rows = json.loads(cost.output)
        if not any(row[finding] for row in rows):
            raise Failure(f"no row of {query} has a {finding}")
        show_ratio(f"`query {query}`", cost.seconds, "plain replay", bench.plain_replay, 0.03, f"{len(rows):,} rows")


def trend(bench: Bench) -> None:
    """the trend and the costs over all history, against DuckDB's plain replay"""

    def give_owners(store: Store) -> None:
        areas = store.rows("SELECT DISTINCT split_part(path, '/', 2) FROM case_paths")
        (bench.work / "CODEOWNERS").write_text("".join(f"/tests/{area}/ @{area}\n" for (area,) in areas))
        store.run("owners", "set", bench.work / "CODEOWNERS")
        claim_fixes(store)

    store = bench.changed(BUSY, "owned", give_owners)
    for query in ["trend"], ["trend", "by=owner"], ["trend", "owner=@checkout"], ["flaky_cost", "since=2020-01-01"]:
        [cost] = bench.in_turns(partial(store.run, "query", *query), times=3)
        if not any(row["ci_ms"] for row in json.loads(cost.output)):
            raise Failure(f"no row of {query} has a cost")
        show_ratio(f"`query {' '.join(query)}`", cost.seconds, "plain replay", bench.plain_replay, 0.03, cost.peak)


def aliases(bench: Bench) -> None:
    """a scan of history with an alias for each case, against none"""
    report, *launch = bench.next_launch(BUSY)

    def rename(store: Store) -> None:
        # A script's file becomes part of the suite, and the upload then adds the aliases itself.
        finer = bench.work / "finer.xml"
        finer.write_text(Path(report).read_text().replace("<testcase ", '<testcase file="shop.test.ts" '))
        store.run("ingest", finer, *launch)

    plain = bench.changed(BUSY, "unaliased", lambda store: store.run("ingest", report, *launch))
    aliased = bench.changed(BUSY, "aliased", rename)
    if aliased.rows("SELECT count(*) FROM case_aliases") != [(bench.cases(BUSY),)]:
        raise Failure("not every case has an alias")
    for source, column in ("the outcome index", "retries"), ("attempts", "duration_ms"):
        by_case = f"SELECT count(*) AS runs, sum({column}) AS total FROM case_runs GROUP BY case_id"
        scan = f"SELECT count(*), sum(runs), sum(total) FROM ({by_case})"
        without, ours = bench.in_turns(*(partial(store.run, "sql", scan) for store in (plain, aliased)), times=3)
        if ours.output != without.output:
            raise Failure(f"{rows_of(ours)} with aliases, and {rows_of(without)} without")
        show_ratio(f"a scan of {source} with an alias for each case", ours.seconds, "with none", without.seconds, 1.5)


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
    share = max(cost.read_bytes for cost in costs) / sum(store.attempt_files().values())
    figure = f"{max(cost.seconds for cost in costs):.2f} s, {share:.1%} of the bytes"
    show("one case's history, the worst of ten", figure, "under 5%", share < 0.05)

    relay, remote = Relay(), bench.on_s3(store)
    for query in ["overview", "trend", "flake_rate_by_day", "retry_burden_by_day"]:
        remote.run("query", query, env=relay.env)
    if not relay.requests:
        raise Failure("the relay saw no request")
    files = sum(b"/results/" in request.line.split(b"?")[0] for request in relay.requests)
    show("overview and daily trends", f"{files} reads of attempts", "none", files == 0)

    show_size("size", store)


def show_size(work: str, store: Store) -> None:
    attempts = store.attempts()
    each = sum(store.attempt_files().values()) / attempts
    show(work, f"{each:.2f} bytes for each of {attempts:,} attempts, messages included", "under 4 bytes", each < 4)
