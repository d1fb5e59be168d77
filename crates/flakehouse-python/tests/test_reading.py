"""`sql`, `query` and their results."""

import warnings
from datetime import date, timedelta
from pathlib import Path

import duckdb
import flakehouse
import pandas
import polars
import pyarrow
import pytest
from support import ENDLESS, FAILS_LATE, START, history, rows

READERS = {
    "pyarrow": lambda result: pyarrow.table(result).to_pylist(),
    "polars": lambda result: polars.DataFrame(result).to_dicts(),
    "pandas": lambda result: pandas.DataFrame.from_arrow(result).to_dict("records"),
    "duckdb": lambda result: duckdb.sql("FROM result").to_arrow_table().to_pylist(),
    "to_pyarrow": lambda result: result.to_pyarrow().to_pylist(),
    "to_polars": lambda result: result.to_polars().to_dicts(),
    "to_pandas": lambda result: result.to_pandas().to_dict("records"),
}


@pytest.mark.parametrize("reader", READERS)
def test_each_library_takes_a_result(shop, reader):
    read = READERS[reader]
    scores = shop.sql("SELECT name, flaky_score, flagged, last_seen_at FROM case_scores ORDER BY name")
    last = START + timedelta(days=11)
    assert read(scores) == [
        {"name": "pays", "flaky_score": 0.5, "flagged": True, "last_seen_at": last},
        {"name": "ships", "flaky_score": 0.0, "flagged": False, "last_seen_at": last},
    ]
    assert len(read(shop.sql("SELECT * FROM attempts"))) == 24
    assert read(shop.sql("SELECT * FROM attempts WHERE name = 'absent'")) == []


@pytest.mark.parametrize("reader", READERS)
def test_a_failure_in_the_stream_is_no_short_answer(house, reader):
    expected = flakehouse.QueryError if reader.startswith("to_") else Exception
    result = house.sql(FAILS_LATE)
    with pytest.raises(expected, match="Divide by zero"):
        READERS[reader](result)


def test_a_failed_stream_stays_failed(house):
    batches = pyarrow.RecordBatchReader.from_stream(house.sql(FAILS_LATE))
    for _ in range(2):
        with pytest.raises(pyarrow.ArrowInvalid, match="Divide by zero"):
            batches.read_all()


def test_rows_come_before_the_query_has_ended(house):
    with pyarrow.RecordBatchReader.from_stream(house.sql(ENDLESS)) as batches:
        assert batches.read_next_batch().num_rows > 0


def test_a_result_reads_the_same_again_and_outlives_a_compaction(house):
    house.import_table(history(pays="PF"))
    result = house.sql("SELECT count(*) FROM attempts WHERE status = 'failed'")
    house.import_table(history(2, pays="PF"))
    assert rows(result) == rows(result) == [(1,)]
    assert house.compact().files_merged == 2
    assert rows(house.sql("SELECT count(*) FROM attempts WHERE status = 'failed'")) == [(2,)]
    assert rows(result) in ([(1,)], [(2,)])


def test_an_order_that_the_files_give_is_kept(shop):
    cases = rows(shop.sql("SELECT case_id FROM attempts ORDER BY case_id"))
    assert cases == sorted(rows(shop.sql("SELECT case_id FROM attempts")))
    assert len(set(cases)) == 2


def test_parameters_are_python_values_and_text_stays_text(shop, shop_store):
    assert shop.query("defects", status="open").to_pyarrow()["name"].to_pylist() == ["pays"]
    Path("own").mkdir()
    Path("own/since.sql").write_text(
        "-- @param name text\n-- @param since timestamp\n-- @param red boolean = false\n-- @param most integer = 99\n"
        "SELECT launch_id FROM case_runs WHERE name = $name AND launch_time >= $since AND (outcome = 'fail') = $red\n"
        "ORDER BY launch_time LIMIT $most"
    )
    own = flakehouse.connect(shop_store, queries="own")
    assert rows(own.query("since", name="pays", since=date(2026, 1, 10), red=True, most=1)) == [("run-9",)]
    assert rows(own.query("since", name="pays", since=START + timedelta(days=9), red=None)) == [("run-10",)]
    assert rows(own.query("since", name="other' OR 'a' = 'a", since=START)) == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda house: house.sql("SELECT nothing FROM attempts"), "nothing"),
        (lambda house: house.sql("SELEC 1"), "SELEC"),
        (lambda house: house.sql("SELECT 1 / 0"), "Divide by zero"),
        (lambda house: house.sql("COPY attempts TO 'out.csv'"), "not supported"),
        (lambda house: house.query("nothing"), "there is no query"),
        (lambda house: house.query("defects", state="open"), "no parameter"),
        (lambda house: house.query("defects", state=None), "no parameter"),
        (lambda house: house.query("case_history"), "needs a value"),
    ],
)
def test_a_wrong_query_raises_at_once(shop, call, message):
    with pytest.raises(flakehouse.QueryError, match=message):
        call(shop)


def test_other_failures_have_their_types(house):
    with pytest.raises(flakehouse.InputError, match="not a folder"):
        flakehouse.connect("ftp://host/path")
    with pytest.raises(flakehouse.InputError, match="memory_limit"):
        flakehouse.connect("store", memory_limit="plenty")
    with pytest.raises(TypeError, match="status must be"):
        house.query("defects", status=["open"])
    house.import_table(history(pays="PF"))
    next(Path("store/results").rglob("*.parquet")).write_text("no Parquet")
    with pytest.raises(flakehouse.StoreError, match="check --repair"):
        house.sql("SELECT * FROM attempts")


def test_sql_sees_every_project_unless_one_is_named(house, monkeypatch):
    flakehouse.connect("store", project="web").import_table(history(clicks="PP"))
    house.import_table(history(pays="P"))
    counts = "SELECT project, count(*) FROM attempts GROUP BY project ORDER BY project"
    assert rows(house.sql(counts)) == [("default", 1), ("web", 2)]
    assert house.query("cases").to_pyarrow()["name"].to_pylist() == ["pays"]
    monkeypatch.setenv("FLAKEHOUSE_STORE", "store")
    monkeypatch.setenv("FLAKEHOUSE_PROJECT", "web")
    assert rows(flakehouse.connect().sql(counts)) == [("web", 2)]


@pytest.mark.parametrize("call", ["sql", "query", "refresh", "recompute", "compact"])
def test_a_mistyped_store_or_project_warns(call):
    def run(store, project):
        arguments = {"sql": ["SELECT * FROM defects"], "query": ["defects"]}.get(call, [])
        getattr(flakehouse.connect(store, project=project), call)(*arguments)

    flakehouse.connect("store", project="web").import_table(history(clicks="P"), refresh=False)
    with pytest.warns(flakehouse.FlakehouseWarning, match="stor has no results yet"):
        run("stor", "web")
    with pytest.warns(flakehouse.FlakehouseWarning, match='no project "wbe"; it has web'):
        run("store", "wbe")
    with warnings.catch_warnings(record=True) as issued:
        warnings.simplefilter("always")
        run("store", "web")
        run("store", None)
    # Only SQL sees beyond the project `default`.
    assert ['no project "default"' in str(warning.message) for warning in issued] == [True] * (call != "sql")


def test_other_settings_change_one_answer(shop):
    flagged = "SELECT count(*) FROM case_scores WHERE flagged"
    assert rows(shop.sql(flagged, settings={"window": 50, "min_executions": 20})) == [(0,)]
    assert rows(shop.sql(flagged)) == [(1,)]
    with pytest.raises(flakehouse.InputError, match="no setting"):
        shop.sql(flagged, settings={"widow": 50})


def test_parameters_are_bound_and_stay_values(shop):
    failed = "SELECT count(*) FROM case_runs WHERE name = $name AND launch_time >= $since AND (outcome = 'fail') = $fail"
    assert rows(shop.sql(failed, {"name": "pays", "since": date(2026, 1, 7), "fail": True})) == [(3,)]
    assert rows(shop.sql(failed, {"name": "x' OR '' = '", "since": START, "fail": True})) == [(0,)]
    scored = "SELECT name FROM case_scores WHERE flaky_score > $1 AND ($2 IS NULL OR suite = $2) LIMIT $3"
    assert rows(shop.sql(scored, [0.25, None, 5])) == [("pays",)]
    with pytest.raises(flakehouse.QueryError, match="since"):
        shop.sql(failed, {"name": "pays", "fail": True})
    with pytest.raises(TypeError, match="not one text"):
        shop.sql("SELECT $1", "pays")
