"""Delta readers that others wrote get the rows that SQL gives."""

import os
import uuid
from datetime import timedelta

import flakehouse
import polars
import pyarrow.dataset
import pytest
from deltalake import DeltaTable, write_deltalake
from polars.testing import assert_frame_equal
from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession
from support import START, command, history, rows

PUBLISHED = {"attempts", "case_scores", "case_verdicts", "daily_metrics", "defects", "launches"}


def locations(house):
    return {name: location for name, location in rows(house.tables()) if location}


def assert_same(house):
    for name, location in locations(house).items():
        ours = polars.DataFrame(house.sql(f"SELECT * FROM {name}"))
        order = [column for column, kind in ours.schema.items() if not kind.is_nested()]
        for theirs in polars.read_delta(location), polars.DataFrame(DeltaTable(location).to_pyarrow_table()):
            assert_frame_equal(theirs.sort(order), ours.sort(order), check_dtypes=False)


@pytest.fixture(params=["folder", "bucket"])
def store(request):
    if request.param == "folder":
        return "store"
    if "FLAKEHOUSE_TEST_S3" not in os.environ:
        pytest.skip("needs .ci/with-minio")
    return f"{os.environ['FLAKEHOUSE_TEST_S3']}/{uuid.uuid4()}"


def test_readers_agree_through_changes_and_checkpoints(store, tmp_path):
    house = flakehouse.connect(store)
    house.import_table(history(pays="PF" * 6, ships="P" * 12))
    assert set(locations(house)) == PUBLISHED
    assert_same(house)

    labelled = history(12, pays="F").append_column("runner", [["spot"]])
    house.import_table(labelled, labels="runner")
    model = tmp_path / "places.sql"
    model.write_text(
        "-- @materialize per_case\n-- @last 3\n"
        "SELECT case_id, row_number() OVER (PARTITION BY case_id ORDER BY launch_time) AS place FROM case_runs"
    )
    for change in ["model", "add", model], ["case", "archive", "pays"], ["launch", "delete", "run-3"], ["compact"]:
        assert command("--store", store, *change).returncode == 0
        assert_same(house)
    assert set(locations(house)) == PUBLISHED | {"places"}

    for day in range(13, 55):
        house.import_table(history(day, ships="P"))
    assert DeltaTable(locations(house)["attempts"]).version() > 40
    assert_same(house)


def test_readers_open_a_project_whose_name_is_escaped(store):
    house = flakehouse.connect(store, project="org/café 100%")
    house.import_table(history(pays="PF" * 6))
    assert set(locations(house)) == PUBLISHED
    assert_same(house)


def test_sail_reads_from_a_checkpoint_and_does_not_write(house):
    for day in range(22):
        house.import_table(history(day, pays="PF"[day % 2]))
    server = SparkConnectServer()
    server.start()
    spark = SparkSession.builder.remote(f"sc://127.0.0.1:{server.listening_address[1]}").getOrCreate()
    try:
        for name, location in locations(house).items():
            theirs = spark.read.format("delta").load(location)
            ours = pyarrow.table(house.sql(f"SELECT * FROM {name}"))
            assert sorted(map(str, theirs.toArrow().select(ours.column_names).cast(ours.schema).to_pylist())) == sorted(
                map(str, ours.to_pylist())
            )
            with pytest.raises(Exception, match=r"(?i)feature"):
                theirs.write.format("delta").mode("append").save(location)
    finally:
        spark.stop()
        server.stop()


def test_a_reader_skips_files_by_time(house):
    for first in 0, 10:
        house.import_table(history(first, pays="P" * 10))
    files = DeltaTable(locations(house)["attempts"]).to_pyarrow_dataset()
    late = pyarrow.dataset.field("launch_time") >= START + timedelta(days=10)
    assert (len(list(files.get_fragments(late))), files.count_rows(filter=late)) == (1, 10)


def test_another_engine_neither_writes_nor_vacuums(house):
    house.import_table(history(pays="PF"))
    house.import_table(history(2, pays="P"), refresh=False)
    table = DeltaTable(locations(house)["attempts"])
    for change in (
        lambda: write_deltalake(table, table.to_pyarrow_table(), mode="append"),
        table.delete,
        lambda: table.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True),
    ):
        with pytest.raises(Exception, match="readOnlyExceptForFlakehouse"):
            change()
    assert house.refresh().uploads == 1
    assert_same(house)
