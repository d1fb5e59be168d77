"""`recompute`, which replays all of history."""

import shutil

import rival
from cluster import STATE, two_executors
from histories import ALL_FLAKY, BUSY, UNIFORM, Bench
from measure import MIB, THREADS, Failure, Store, run, show, show_ratio

SETTINGS = [[], ["branches=main"], ["branches=all"], ["detector=evidence"], ["window=100", "threshold=5"]]


def seconds(bench: Bench, store: Store) -> float:
    return bench.median(lambda: bench.copy(store).run("recompute").seconds)


def recompute(bench: Bench) -> None:
    """recompute under several settings, against DuckDB's plain replay"""
    before = bench.history(BUSY).rows(STATE)
    for settings in SETTINGS:
        store, work, note = bench.copy(bench.history(BUSY), "settings"), "`recompute` with the default settings", ""
        if settings:
            work = f"`recompute` just after setting {' '.join(settings)}"
            note = f"`settings set` took {store.run('settings', 'set', *settings).seconds:.3f} s"
        ours = seconds(bench, store)
        is_changed = bench.store(bench.work / "copy").rows(STATE) != before
        # Under `branches=main` the rule counts what it does by default.
        if is_changed != bool(settings) and settings != ["branches=main"]:
            raise Failure(f"{work} {'kept' if settings else 'changed'} the scores and defects")
        show_ratio(work, ours, "plain replay", bench.plain_replay, 0.25, note)


def uniform_recompute(bench: Bench) -> None:
    """recompute of the uniform history, against the best DuckDB query"""
    ours = seconds(bench, bench.history(UNIFORM))
    theirs = bench.median(rival.replay, bench.store(bench.work / "copy"), "best_recompute")
    show_ratio("`recompute` of the uniform history", ours, "best DuckDB", theirs, 1.5)


def memory(bench: Bench) -> None:
    """the memory of a replay in which all cases are flaky"""
    for shape in ALL_FLAKY, ALL_FLAKY.sized(launches=3_000), ALL_FLAKY.sized(600, 10_000):
        store = bench.copy(bench.history(shape))
        cost = store.run("--memory-limit", "256MiB", "recompute")
        if store.rows(STATE) != bench.history(shape).rows(STATE):
            raise Failure("a replay in little memory changed the scores or defects")
        work = f"a replay of {store.attempts():,} attempts in {shape.launches:,} launches under 256 MiB, all cases flaky"
        figure = f"{cost.peak_bytes / MIB:.0f} MiB, {cost.seconds:.1f} s"
        show(work, figure, "384 MiB at most", cost.peak_bytes <= 384 * MIB)


def cluster(bench: Bench) -> None:
    """recompute on two executors, against one process"""
    history, binary = bench.history(BUSY), str(bench.binaries / "flakehouse-cluster")
    if not shutil.which(binary):
        raise Failure(f"there is no {binary}")
    alone = seconds(bench, history)
    expected = bench.store(bench.work / "copy").rows(STATE)

    def clustered(scheduler: list[str]) -> float:
        store = bench.copy(history)
        cost = run(binary, "--store", store.location, "recompute", *scheduler)
        if store.rows(STATE) != expected:
            raise Failure("the cluster's scores or defects differ")
        return cost.seconds

    with two_executors(binary, max(THREADS // 2, 1)) as scheduler:
        show_ratio("`recompute` on two executors", bench.median(clustered, scheduler), "one process", alone, 2)
