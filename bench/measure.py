"""Ways to run Flakehouse, and to see and show what a run costs."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

THREADS = len(os.sched_getaffinity(0))
MIB, GIB = 2**20, 2**30


class Failure(Exception):
    """A command failed or an answer was wrong, so there is no figure."""


def show(work: str, figure: str, target: str = "", met: bool | None = None) -> None:
    verdict = {True: "met", False: "MISSED", None: ""}[met]
    print(f"| {work} | {figure} | {target} | {verdict} |", flush=True)


def show_ratio(work: str, ours: float, rival: str, theirs: float, most: float, note: str = "") -> None:
    figure = f"{ours:.3f} s; {rival} {theirs:.3f} s: {ours / theirs:.3f} times" + f"; {note}" * bool(note)
    show(work, figure, f"{most:g} at most", ours / theirs <= most)


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    read_bytes: int
    output: str

    @property
    def peak(self) -> str:
        return f"peak {self.peak_bytes / GIB:.2f} GiB"


def run(*command: object, env: dict[str, str] | None = None, codes: tuple[int, ...] = (0,)) -> Cost:
    """Runs a whole process, which must exit with one of `codes`. Linux counts the bytes read, from any file."""
    with tempfile.TemporaryFile("w+") as output, tempfile.NamedTemporaryFile("r") as peak:
        # A direct child would inherit this process's peak memory, which is DuckDB's.
        timed = ["/usr/bin/time", "--quiet", "--format=%M", f"--output={peak.name}", *map(str, command)]
        started = time.perf_counter()
        with subprocess.Popen(timed, stdout=output, env=os.environ | (env or {})) as process:
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            seconds = time.perf_counter() - started
            read_bytes = int(Path(f"/proc/{process.pid}/io").read_text().split()[1])
            _, status, usage = os.wait4(process.pid, 0)
        if (code := os.waitstatus_to_exitcode(status)) not in codes:
            raise Failure(f"exit {code} after {seconds:.1f} s from {' '.join(map(str, command))[:300]}")
        output.seek(0)
        return Cost(seconds, usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024, read_bytes, output.read())


@dataclass
class Store:
    binary: Path
    location: Path | str

    def run(self, *arguments: object, env: dict[str, str] | None = None, codes: tuple[int, ...] = (0,)) -> Cost:
        return run(self.binary, "--store", self.location, "--output", "json", *arguments, env=env, codes=codes)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return rows_of(self.run("sql", sql))

    def attempts(self) -> int:
        return int(self.rows("SELECT count(*) FROM attempts")[0][0])

    def attempt_files(self) -> dict[Path, int]:
        """The size of each file of attempts in a local store, less those that are only kept for readers."""
        manifest = json.loads(max(Path(self.location).glob("state/project=default/manifests/*")).read_text())
        return {Path(self.location, file["path"]): file["bytes"] for file in manifest["results"]}

    def files(self, folder: str) -> dict[Path, int]:
        """The size of each file under a folder of a local store."""
        return {file: file.stat().st_size for file in Path(self.location, folder).rglob("*") if file.is_file()}


def rows_of(cost: Cost) -> list[tuple[Any, ...]]:
    return [tuple(row.values()) for row in json.loads(cost.output)]


@contextmanager
def serving(command: list[str], *flags: str, env: dict[str, str] | None = None) -> Iterator[str]:
    """Yields HOST:PORT. Requests are not logged, since a slower /healthz would flatter the ratios to it."""
    kept = {name: value for name, value in os.environ.items() if name == "PATH" or name.startswith("AWS_")}
    quiet = kept | {"FLAKEHOUSE_TRACE": "warn"} | (env or {})
    arguments = [*command, "serve", "--listen", "127.0.0.1:0", *flags]
    with subprocess.Popen(arguments, env=quiet, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            _, found, address = server.stdout.readline().strip().rpartition("http://")
            if not found:
                raise Failure("the server did not start")
            yield address
        finally:
            server.terminate()
