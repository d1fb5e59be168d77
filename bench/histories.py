"""Simulated histories, and stores that hold them. Both are kept between runs."""

import csv
import hashlib
import os
import shutil
import statistics
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from pathlib import Path

import rival
from measure import Cost, Store, run
from pyarrow import compute, fs, parquet

LIMIT = ["--memory-limit", "2GiB"]


@dataclass(frozen=True)
class Shape:
    """What flakehouse-sim is asked for. `--scale` applies to the cases."""

    name: str
    cases: int
    launches: int
    flags: tuple[str, ...]
    launches_a_file: int = 100

    def sized(self, cases: int | None = None, launches: int | None = None) -> "Shape":
        return replace(self, cases=cases or self.cases, launches=launches or self.launches)


# Each of these two has about 20 million attempts.
BUSY = Shape("busy", 20_000, 1_800, ("--busy", "--slowed=0.02"))
UNIFORM = Shape("uniform", 20_000, 1_000, ("--retries=1", "--retried=0.3"))
ALL_FLAKY = Shape("flaky", 2_000, 1_000, ("--flaky=1", "--fixed-flakes=0", "--regressed=0", "--fixed=0"))


def tables(folder: Path) -> list[Path]:
    """In a tiny history, some shards have no suite."""
    return [file for file in sorted(folder.glob("*.parquet")) if parquet.read_metadata(file).num_rows]


@cache
def last_launch_time(folder: Path) -> datetime:
    """Over every table, since a shard may have no part in the last launches."""
    times = (parquet.read_table(file, columns=["launch_time"])["launch_time"] for file in tables(folder))
    last: datetime = max(compute.max(each).as_py() for each in times)
    return last


class Bench:
    def __init__(self, binaries: Path, work: Path, repeats: int, scale: float) -> None:
        self.binaries, self.work, self.repeats, self.scale = binaries, work, repeats, scale
        self.binary = binaries / "flakehouse"
        self.baseline: Path | None = None
        self.refreshed: set[Path] = set()

    def median(self, measure: Callable[..., float], *arguments: object, times: int = 1) -> float:
        """Short work asks for several `times` the runs."""
        return statistics.median(measure(*arguments) for _ in range(times * self.repeats))

    def in_turns(self, *measures: Callable[[], Cost], times: int = 1) -> list[Cost]:
        """The median run of each. They take turns, so that a slow minute falls on all."""
        turns = [[measure() for measure in measures] for _ in range(times * self.repeats)]
        return [sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2] for costs in zip(*turns, strict=True)]

    def scaled(self, cases: int) -> int:
        return max(round(cases * self.scale), 10)

    def cases(self, shape: Shape) -> int:
        return self.scaled(shape.cases)

    def store(self, location: Path | str) -> Store:
        return Store(self.binary, location)

    @staticmethod
    def kept(folder: Path, make: Callable[[Path], object]) -> Path:
        """`folder`, which `make` fills unless an earlier run has."""
        if not folder.exists():
            unfinished = folder.with_name(f"{folder.name}.unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir(parents=True)
            make(unfinished)
            unfinished.rename(folder)
        return folder

    def kept_store(self, folder: Path, make: Callable[[Path], object]) -> Store:
        """Refreshed once, or tables that an earlier build left would be built again in the timed work."""
        store = self.store(self.kept(folder, make))
        if folder not in self.refreshed:
            store.run("refresh")
            self.refreshed.add(folder)
        return store

    def simulate(self, shape: Shape) -> Path:
        """A folder with the history as Parquet tables, and the next launch as JUnit XML."""
        cases, split = self.cases(shape), shape.launches_a_file
        command = [self.binaries / "flakehouse-sim", f"--cases={cases}", f"--launches={shape.launches}", *shape.flags]
        return self.kept(
            self.work / "histories" / f"{shape.name}-{cases}x{shape.launches}by{split}",
            lambda into: run(*command, f"--split={split}", "--out", into / "t.parquet", "--junit", into / "next.xml"),
        )

    def load(self, shape: Shape, into: Store, *flags: str) -> Cost:
        return into.run(*LIMIT, *flags, "import", *tables(self.simulate(shape)))

    def fill(self, shape: Shape, store: Store) -> None:
        self.load(shape, store)
        store.run(*LIMIT, "compact")

    def history(self, shape: Shape) -> Store:
        """A compacted store with that history. Change only a copy of it."""
        return self.kept_store(self.simulate(shape) / "store", lambda folder: self.fill(shape, self.store(folder)))

    def history_by(self, binary: Path, shape: Shape) -> Store:
        """The same as another release stores it, since it may not read our format."""
        with binary.open("rb") as file:
            folder = self.simulate(shape) / f"store-{hashlib.file_digest(file, 'sha256').hexdigest()[:8]}"
        return Store(binary, self.kept(folder, lambda into: self.fill(shape, Store(binary, into))))

    def changed(self, shape: Shape, name: str, change: Callable[[Store], object]) -> Store:
        """That history after `change`, kept under `name`."""

        def make(folder: Path) -> None:
            store = self.copy(self.history(shape))
            change(store)
            Path(store.location).replace(folder)

        return self.kept_store(self.simulate(shape) / name, make)

    def written(self, name: str, runs: Iterable[tuple[int, str, str, str]]) -> Store:
        """A compacted store of one suite on main. Each run has its launch's number, environment, name and status."""

        def make(folder: Path) -> None:
            source = self.work / "runs.csv"
            with source.open("w") as file:
                table = csv.writer(file)
                table.writerow("launch_id launch_time commit_sha branch suite environment name status".split())
                for launch, *result in runs:
                    time = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=launch)
                    table.writerow([launch, time.isoformat(), f"c{launch}", "main", "cart", *result])
            self.store(folder).run("import", source)
            self.store(folder).run("compact")

        return self.kept_store(self.work / "histories" / name, make)

    def empty(self, name: str = "copy") -> Store:
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.store(self.work / name)

    def copy(self, store: Store, name: str = "copy") -> Store:
        """Stored files never change, so links will do."""
        return Store(store.binary, shutil.copytree(store.location, self.empty(name).location, copy_function=os.link))

    def empty_on_s3(self) -> Store:
        return self.store(f"{os.environ['FLAKEHOUSE_TEST_S3']}/{uuid.uuid4()}")

    def on_s3(self, store: Store) -> Store:
        remote = self.empty_on_s3()
        s3 = fs.S3FileSystem(
            access_key=os.environ["AWS_ACCESS_KEY_ID"],
            secret_key=os.environ["AWS_SECRET_ACCESS_KEY"],
            region=os.environ["AWS_REGION"],
            endpoint_override=os.environ["AWS_ENDPOINT"],
        )
        prefix = str(remote.location).removeprefix("s3://")
        for file in store.files("."):
            with s3.open_output_stream(f"{prefix}/{file.relative_to(store.location)}") as out:
                out.write(file.read_bytes())
        return remote

    def next_launch(self, shape: Shape, number: int = 1) -> list[str]:
        """The arguments of `ingest` or `gate` for a launch of every case, `number` hours after the history."""
        folder = self.simulate(shape)
        time = last_launch_time(folder) + timedelta(hours=number)
        identity = [f"--launch=next-{number}", f"--commit=next{number}", "--branch=main", "--environment=linux"]
        return [str(folder / "next.xml"), *identity, f"--time={time.isoformat()}"]

    @cached_property
    def plain_replay(self) -> float:
        """The seconds of DuckDB's plain replay of the busy history, which several targets are shares of."""
        return self.median(rival.replay, self.history(BUSY), "plain_recompute")
