"""Simulated histories, and stores that hold them. Both are kept between runs."""

import os
import shutil
import statistics
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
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
BUSY = Shape("busy", 20_000, 1_800, ("--busy",))
UNIFORM = Shape("uniform", 20_000, 1_000, ("--retries=1", "--retried=0.3"))
ALL_FLAKY = Shape("flaky", 2_000, 1_000, ("--flaky=1", "--mended-flakes=0", "--regressed=0", "--mended=0"))


def tables(folder: Path) -> list[Path]:
    """In a tiny history, some shards have no suite."""
    return [file for file in sorted(folder.glob("*.parquet")) if parquet.read_metadata(file).num_rows]


def last_launch_time(folder: Path) -> datetime:
    times = parquet.read_table(tables(folder)[-1], columns=["launch_time"])["launch_time"]
    last: datetime = compute.max(times).as_py()
    return last


class Bench:
    def __init__(self, binaries: Path, work: Path, repeats: int, scale: float) -> None:
        self.binaries, self.work, self.repeats, self.scale = binaries, work, repeats, scale

    def median(self, measure: Callable[..., float], *arguments: object, times: int = 1) -> float:
        """Short work asks for several `times` the runs."""
        return statistics.median(measure(*arguments) for _ in range(times * self.repeats))

    def cases(self, shape: Shape) -> int:
        return max(round(shape.cases * self.scale), 10)

    def store(self, location: Path | str) -> Store:
        return Store(self.binaries / "flakehouse", location)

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

    def history(self, shape: Shape) -> Store:
        """A compacted store with that history. Change only a copy of it."""

        def make(folder: Path) -> None:
            self.load(shape, self.store(folder))
            self.store(folder).run(*LIMIT, "compact")

        return self.store(self.kept(self.simulate(shape) / "store", make))

    def empty(self, name: str = "copy") -> Store:
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.store(self.work / name)

    def copy(self, store: Store, name: str = "copy") -> Store:
        """Stored files never change, so links will do."""
        return self.store(shutil.copytree(store.location, self.empty(name).location, copy_function=os.link))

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
