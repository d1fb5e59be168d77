"""`ingest`, `import_table` and upkeep."""

import os
import sqlite3
import uuid
from datetime import date, timedelta
from pathlib import Path

import duckdb
import flakehouse
import polars
import pyarrow
import pytest
from support import START, command, history, rows

REPORT = '<testsuite name="cart"><testcase name="adds"><flakyFailure message="timed out"/></testcase></testsuite>'
SOURCES = {
    "table": lambda table: table,
    "batch": lambda table: table.to_batches()[0],
    "struct array": lambda table: table.to_batches()[0].to_struct_array(),
    "reader": lambda table: table.to_reader(max_chunksize=5),
    "slice": lambda table: pyarrow.concat_tables([history(gone="FF"), table]).combine_chunks().slice(2),
    "polars": lambda table: polars.DataFrame(table).with_columns(
        polars.col("name").cast(polars.Categorical), message=None, tags=[]
    ),
    "pandas": lambda table: table.to_pandas().astype({"status": "category"}),
    "duckdb": lambda table: duckdb.from_arrow(table),
}


@pytest.mark.parametrize("source", SOURCES)
def test_any_arrow_object_is_imported(house, source):
    done = house.import_table(SOURCES[source](history(pays="PF" * 6)))
    assert (done.attempts, done.created, [defect["name"] for defect in done.opened]) == (12, True, ["pays"])
    assert rows(house.sql("SELECT name, flaky_score, last_launch_id FROM case_scores")) == [("pays", 0.5, "run-11")]


def test_a_result_is_imported_with_its_labels(house):
    table = history(pays="PF").append_column("runner", pyarrow.array(["spot", "metal"]))
    house.import_table(table, labels="runner")
    copy = flakehouse.connect("copy")
    assert copy.import_table(house.sql("SELECT * FROM attempts")).left_out == ["project", "case_id"]
    assert rows(copy.sql("SELECT labels['runner'] FROM attempts ORDER BY launch_time")) == [("spot",), ("metal",)]


def test_a_table_counts_once_however_it_is_cut(house):
    table = history(pays="PF" * 6)
    house.import_table(table)
    assert not house.import_table(table.to_reader(max_chunksize=5)).created
    assert rows(house.sql("SELECT count(*) FROM attempts")) == [(12,)]


def test_columns_and_values_are_mapped(house):
    table = pyarrow.table({"build": [7], "name": ["pays"], "code": [1], "day": ["01/02/2026"], "took": [1.5]})
    table = table.append_column("rest", pyarrow.array([{"any": [1]}]))
    columns = {"launch_id": "build", "status": "code", "launch_time": "day", "duration_ms": "took"}
    done = house.import_table(table, columns=columns, statuses={1: "failed"}, date_order="dmy", duration_unit="s")
    assert done.left_out == ["rest"]
    found = rows(house.sql("SELECT launch_id, status, launch_time, duration_ms FROM attempts"))
    assert found == [("7", "failed", START + timedelta(days=31), 1500)]


def test_a_timedelta_has_its_own_unit(house):
    house.import_table(history(pays="P").append_column("duration_ms", pyarrow.array([timedelta(seconds=2)])))
    assert rows(house.sql("SELECT duration_ms FROM attempts")) == [(2000,)]


def test_a_file_is_imported(house):
    Path("runs.csv").write_text("launch_id;name;status\n1;pays;ok\n")
    assert house.import_table(Path("runs.csv")).attempts == 1


def test_a_generator_runs_on_the_callers_thread(house):
    cursor = sqlite3.connect(":memory:").execute("SELECT '1', 'pays', 'passed'")
    schema = pyarrow.schema(dict.fromkeys(["launch_id", "name", "status"], pyarrow.string()))
    batches = (pyarrow.record_batch([[cell] for cell in row], schema) for row in cursor)
    assert house.import_table(pyarrow.RecordBatchReader.from_batches(schema, batches)).attempts == 1


def broken_off():
    def batches():
        yield from history(pays="PF").to_batches()
        raise RuntimeError("the source went away")

    return pyarrow.RecordBatchReader.from_batches(history(pays="P").schema, batches())


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (lambda: history(pays="PF").set_column(3, "status", [["passed", "eh"]]), {}, "the table, row 2, column status"),
        (lambda: history(pays="PF").set_column(2, "name", [[["a"], ["b"]]]), {}, "name has the nested type"),
        (lambda: history(pays="PF").drop_columns("name"), {}, "no name column"),
        (lambda: history(pays="PF"), {"labels": ["runner"]}, "no such header"),
        (lambda: history(pays="PF"), {"duration_unit": "days"}, "days"),
        (lambda: pyarrow.chunked_array([[1]]), {}, "the table"),
        (lambda: "absent.csv", {}, "absent.csv"),
        (broken_off, {}, "the source went away"),
    ],
)
def test_a_bad_table_stores_nothing(house, table, options, message):
    with pytest.raises(flakehouse.InputError, match=message):
        house.import_table(table(), **options)
    assert not Path("store").exists()


def test_rows_that_are_not_arrow_are_refused(house):
    with pytest.raises(TypeError, match="Arrow object or a path, not list"):
        house.import_table([{"name": "pays"}])


def test_ingest_stores_what_the_command_would(house):
    Path("-report.xml").write_text(REPORT)
    stated = {"launch": 7, "commit": "abc", "branch": "--main", "environment": "linux", "run_attempt": 2}
    done = house.ingest("-report.xml", time=START, url="https://ci/7", labels={"shard": 3}, **stated)
    assert (done.launch_id, done.attempts, done.created, done.uploads) == ("7", 2, True, 1)
    columns = "launch_id, commit_sha, branch, environment, run_attempt, launch_time, url, labels['shard']"
    expected = ("7", "abc", "--main", "linux", 2, START, "https://ci/7", "3")
    assert rows(house.sql(f"SELECT DISTINCT {columns} FROM attempts")) == [expected]

    flags = [f"--{name.replace('_', '-')}={value}" for name, value in stated.items()]
    again = command("--store=store", "ingest", *flags, "--time=2026-01-01", "--label=shard=3", "--", "-report.xml")
    assert "Already stored" in again.stdout


def test_ingest_takes_the_launch_from_the_ci_job(house, monkeypatch):
    Path("report.xml").write_text(REPORT)
    for name, value in {"GITLAB_CI": "true", "CI_PIPELINE_ID": "41", "FLAKEHOUSE_SERVER": "unused"}.items():
        monkeypatch.setenv(name, value)
    assert house.ingest(Path().glob("*.xml")).launch_id == "41"


@pytest.mark.parametrize(
    ("paths", "options", "message"),
    [
        ([], {}, "no report"),
        ("absent.xml", {}, "absent.xml"),
        (["report.xml", "cut.xml"], {}, "cut.xml.*truncated"),
        ("report.xml", {"time": "yesterday"}, "expected a date"),
        ("report.xml", {"format": "tap"}, "report.xml"),
        ("report.xml", {"labels": {"a=b": "c"}}, "may not contain"),
    ],
)
def test_a_bad_launch_stores_nothing(house, paths, options, message):
    Path("report.xml").write_text(REPORT)
    Path("cut.xml").write_text(REPORT[:-12])
    with pytest.raises(flakehouse.InputError, match=message):
        house.ingest(paths, **options)
    assert not Path("store").exists()


def test_a_batch_job_refreshes_recomputes_and_compacts(house):
    house.import_table(history(pays="PF" * 3), refresh=False)
    house.import_table(history(6, pays="PF" * 3), refresh=False)
    assert rows(house.sql("SELECT * FROM case_scores")) == []
    changes = house.refresh()
    assert (changes.uploads, len(changes.opened), house.refresh().uploads) == (2, 1, 0)
    assert set(changes.opened[0]) == set(flakehouse.Defect.__annotations__)

    command("--store=store", "settings", "set", "min_executions=20", check=True)
    assert [defect["close_reason"] for defect in house.recompute().closed] == ["recomputed"]

    with pytest.raises(flakehouse.InputError, match="drop_before"):
        house.compact(drop_before="long ago")
    done = house.compact(drop_before=date(2026, 1, 5))
    assert (done.attempts_dropped, rows(house.sql("SELECT count(*) FROM attempts"))) == (4, [(8,)])


def test_a_file_that_is_set_aside_warns(house):
    house.import_table(history(pays="P"))
    (next(Path("store/results").rglob("*.parquet")).parent / "stray.parquet").write_text("no Parquet")
    with pytest.warns(flakehouse.FlakehouseWarning, match="stray.parquet"):
        assert len(house.refresh().warnings) == 1


@pytest.mark.skipif("FLAKEHOUSE_TEST_S3" not in os.environ, reason="needs .ci/with-minio")
def test_a_bucket_serves_as_a_folder_does():
    house = flakehouse.connect(f"{os.environ['FLAKEHOUSE_TEST_S3']}/{uuid.uuid4()}")
    house.import_table(history(pays="PF" * 6))
    assert rows(house.sql("SELECT flaky_score FROM case_scores")) == [(0.5,)]


def test_a_table_with_no_rows_changes_nothing(house, tmp_path):
    (tmp_path / "night.csv").write_text("launch_id,launch_time,name,status\n")
    for table in history(pays="PF").slice(0, 0), pyarrow.table({}), tmp_path / "night.csv":
        imported = house.import_table(table)
        assert (imported.attempts, imported.created) == (0, False)
    assert not (tmp_path / "store" / "results").exists()
