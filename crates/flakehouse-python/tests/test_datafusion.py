"""`register`, in a session of datafusion-python."""

import gc
import random
from pathlib import Path

import datafusion
import flakehouse
import pyarrow
import pytest
from support import command, history, rows


@pytest.fixture
def ctx(shop_store):
    ctx = datafusion.SessionContext()
    ctx.from_pydict({"name": ["pays", "ships"], "team": ["pay", "post"]}, name="teams")
    flakehouse.register(ctx, shop_store)
    gc.collect()
    return ctx


def test_the_tables_join_the_sessions_own(ctx):
    failures = "SELECT team, count(*) FROM case_runs JOIN teams USING (name) WHERE outcome = 'fail' GROUP BY team"
    assert rows(ctx.sql(failures)) == [("pay", 6)]
    assert ctx.table("attempts").filter(datafusion.col("name") == "ships").count() == 12


def test_random_joins_give_the_rows_of_our_own_sql(ctx, shop):
    ctx.from_arrow(shop.sql("SELECT case_id, failures AS n FROM case_scores"), name="own")
    tables = ["own", "(SELECT case_id, failures AS n FROM case_scores WHERE failures > 0)"]
    tables += ["(SELECT case_id, retries AS n FROM case_runs WHERE outcome IS NOT NULL)"]
    tables += ["(SELECT * FROM own WHERE n > 0)"]
    chosen = random.Random(1)
    for _ in range(60):
        source, joined = f"{chosen.choice(tables)} t0", chosen.choice([2, 3])
        for n in range(1, joined):
            kind, other = chosen.choice(["INNER", "LEFT", "RIGHT", "FULL"]), chosen.randrange(n)
            source += f" {kind} JOIN {chosen.choice(tables)} t{n} ON t{other}.case_id = t{n}.case_id"
        condition = chosen.choice(["t{}.case_id IS NULL", "coalesce(t{}.n, 0) = 0"]).format(chosen.randrange(joined))
        text = f"SELECT count(*), count(t0.case_id) FROM {source} WHERE {condition}"
        ours = f"WITH own AS (SELECT case_id, failures AS n FROM case_scores) {text}"
        assert rows(ctx.sql(text)) == rows(shop.sql(ours)), text


def test_every_table_has_the_rows_of_our_own_sql(ctx, shop):
    names = rows(shop.sql("SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'"))
    assert len(names) > 20
    for (name,) in names:
        text = f"SELECT * FROM {name}"
        assert sorted(map(str, rows(ctx.sql(text)))) == sorted(map(str, rows(shop.sql(text)))), name


@pytest.mark.parametrize(
    "condition",
    [
        "name = 'pays' AND launch_time >= '2026-01-05'",
        "r.name LIKE 'p%' OR launch_id IN ('run-1', 'run-2', 'run-3', 'run-4')",
        "upper(name) = 'PAYS' AND outcome IS DISTINCT FROM 'pass'",
        "labels['runner'] IS NULL AND date_part('day', launch_time) = 3",
        "launch_time = (SELECT max(launch_time) FROM launches)",
        "case_id IN (SELECT case_id FROM defects)",
        "project = 'absent'",
    ],
)
def test_a_filter_means_what_it_does_in_our_own_sql(ctx, shop, condition):
    text = f"SELECT name, launch_id FROM case_runs r WHERE {condition} ORDER BY name, launch_id"
    assert rows(ctx.sql(text)) == rows(shop.sql(text))


def test_a_filter_spares_what_it_rules_out(house):
    house.import_table(history(pays="PF"))
    flakehouse.connect("store", project="web").import_table(history(clicks="P"))
    ctx = datafusion.SessionContext()
    flakehouse.register(ctx, "store")
    next(Path("store/results/project=web").rglob("*.parquet")).write_text("no Parquet")
    assert rows(ctx.sql("SELECT count(status) FROM case_runs WHERE project = 'default'")) == [(2,)]
    with pytest.raises(Exception, match="check --repair"):
        ctx.sql("SELECT count(status) FROM case_runs").collect()


@pytest.mark.parametrize("name", ["is_long", "isnan"])
def test_a_function_in_a_filter_is_the_sessions(ctx, name):
    def is_long(names):
        return pyarrow.array(len(name) > 4 for name in names.to_pylist())

    ctx.register_udf(datafusion.udf(is_long, [pyarrow.string_view()], pyarrow.bool_(), "immutable", name))
    assert rows(ctx.sql(f"SELECT name FROM case_scores WHERE {name}(name)")) == [("ships",)]


def test_a_recursive_query_reads_a_table_again(ctx):
    steps = "SELECT 0 AS n UNION ALL SELECT n + cases FROM steps, daily_cases WHERE n < 6"
    ctx.sql("CREATE VIEW daily_cases AS SELECT max(cases) AS cases FROM launches")
    assert rows(ctx.sql(f"WITH RECURSIVE steps AS ({steps}) SELECT n FROM steps")) == [(0,), (2,), (4,), (6,)]


def test_each_query_sees_the_store_as_it_then_is(house):
    everything, one = datafusion.SessionContext(), datafusion.SessionContext()
    with pytest.warns(flakehouse.FlakehouseWarning, match="no results yet"):
        flakehouse.register(everything, "store")
        flakehouse.register(one, "store", project="web")
    house.import_table(history(pays="PF"))
    flakehouse.connect("store", project="web").import_table(history(clicks="P"))
    names = "SELECT name FROM case_scores ORDER BY name"
    assert (rows(everything.sql(names)), rows(one.sql(names))) == ([("clicks",), ("pays",)], [("clicks",)])


def test_a_teams_model_is_a_table_until_its_columns_change(house):
    def add(column):
        Path("sizes.sql").write_text(f"SELECT {column} AS size FROM case_scores")
        command("--store=store", "model", "add", "sizes.sql", check=True)

    house.import_table(history(pays="PF"))
    flakehouse.connect("store", project="web").import_table(history(clicks="P"))
    add("length(name)")
    ctx = datafusion.SessionContext()
    flakehouse.register(ctx, "store")
    assert rows(ctx.sql("SELECT size FROM sizes")) == [(4,)]
    add("flaky_score")
    with pytest.raises(Exception, match="sizes.size has changed"):
        ctx.sql("SELECT size FROM sizes").collect()


def test_a_name_that_the_session_has_stays_its_own(shop_store):
    ctx = datafusion.SessionContext()
    ctx.from_pydict({"kind": ["mine"]}, name="attempts")
    flakehouse.register(ctx, shop_store)
    assert rows(ctx.sql("SELECT * FROM attempts")) == [("mine",)]
    assert rows(ctx.sql("SELECT count(*) > 1 FROM case_runs")) == [(True,)]


def test_another_major_version_is_refused(shop_store, monkeypatch):
    monkeypatch.setattr(datafusion, "__version__", "54.0.0")
    with pytest.raises(flakehouse.InputError, match="needs datafusion 55"):
        flakehouse.register(datafusion.SessionContext(), shop_store)
