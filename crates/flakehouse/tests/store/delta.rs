//! The Delta logs, through a reader of the test's own. The Python tests have readers that others wrote.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::{DataType, TimeUnit};
use bytes::Bytes;
use flakehouse::{Decision, Project, Store};
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

use crate::support::{
    add_model, assert_same, cells, decide, dump, import, launch, parquet, paths, read, report, rows,
    signature, time_of, unretained, upload, write,
};

const TABLES: &[&str] = &["attempts", "case_scores", "case_verdicts", "defects", "launches", "daily_metrics"];

/// A table as its log has it.
struct Delta {
    columns: Vec<String>,
    /// Each file's statistics, by its path in the store.
    files: BTreeMap<String, Value>,
}

fn root(table: &str) -> String {
    match table {
        "attempts" => "results/project=shop".into(),
        built_in if TABLES.contains(&built_in) => format!("state/project=shop/tables/{table}"),
        model => format!("state/project=shop/tables/models/{model}"),
    }
}

async fn log(store: &Store, table: &str) -> Vec<String> {
    paths(store, &format!("{}/_delta_log", root(table))).await
}

async fn batches(store: &Store, path: &str) -> Vec<RecordBatch> {
    let file = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(read(store, path).await)).unwrap();
    file.build().unwrap().map(Result::unwrap).collect()
}

impl Delta {
    async fn open(store: &Store, table: &str) -> Self {
        let (log, mut found) =
            (log(store, table).await, Self { columns: Vec::new(), files: BTreeMap::new() });
        let number = |path: &str| path.rsplit('/').next()?.get(..20)?.parse::<u64>().ok();
        let checkpoint = log.iter().rfind(|path| path.ends_with(".checkpoint.parquet"));
        let (mut next, mut actions) = (0, Vec::<Value>::new());
        if let Some(path) = checkpoint {
            next = number(path).unwrap() + 1;
            for rows in batches(store, path).await {
                actions.extend(serde_arrow::from_record_batch::<Vec<Value>>(&rows).unwrap());
            }
        }
        let commits = log.iter().filter(|path| path.ends_with(".json") && number(path) >= Some(next));
        for (path, version) in commits.zip(next..) {
            assert_eq!(number(path), Some(version), "a gap in {log:?}");
            let text = String::from_utf8(read(store, path).await).unwrap();
            actions.extend(text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
        }
        for action in actions {
            let path = |kind: &str| Some(format!("{}/{}", root(table), action[kind]["path"].as_str()?));
            let parsed = |text: &Value| serde_json::from_str::<Value>(text.as_str()?).ok();
            found.files.extend(path("add").zip(parsed(&action["add"]["stats"])));
            path("remove").map(|path| found.files.remove(&path).expect("it was added"));
            if let Some(schema) = parsed(&action["metaData"]["schemaString"]) {
                let fields = schema["fields"].as_array().unwrap().iter();
                found.columns = fields.map(|field| field["name"].as_str().unwrap().into()).collect();
            }
        }
        found
    }

    async fn rows(&self, store: &Store, table: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for path in self.files.keys() {
            for rows in batches(store, path).await {
                let absent = || new_null_array(&DataType::Utf8, rows.num_rows());
                let column = |name| (name, rows.column_by_name(name).cloned().unwrap_or_else(absent));
                let rows =
                    RecordBatch::try_from_iter(self.columns[1..].iter().map(String::as_str).map(column));
                lines.extend(
                    cells(&[rows.unwrap()]).iter().map(|row| format!("{table}: shop {}", row.join(" "))),
                );
            }
        }
        lines.sort();
        lines
    }
}

pub(crate) async fn assert_published(project: &Project, tables: &[&str]) {
    for table in tables {
        let theirs = Delta::open(project.store(), table).await.rows(project.store(), table).await;
        assert_same(&theirs, &dump(project, &[table]).await, table);
    }
}

/// It keeps superseded files for as long as a real store does.
async fn shop() -> (Arc<InMemory>, Project) {
    let objects = Arc::new(InMemory::new());
    let project = Store::new(objects.clone()).project("shop").unwrap();
    upload(&project, 1, &[("a", "PFPFPFPFPFPF"), ("b", "PPPPPPPPPPPP"), ("old", "PRP")]).await;
    project.refresh().await.unwrap();
    (objects, project)
}

#[tokio::test]
async fn a_reader_gets_the_rows_of_sql_after_each_kind_of_change() {
    let (_, project) = shop().await;
    assert_published(&project, TABLES).await;

    // A shard that began before its launch's other one, an upload sent again, and another program's file.
    let mut shard = launch(12);
    shard.time = Some(time_of(11));
    project.upload(&shard, &report(&[("c", 'R')])).await.unwrap();
    upload(&project, 1, &[("a", "P"), ("b", "P"), ("old", "P")]).await;
    let foreign =
        "SELECT 'x' AS launch_id, TIMESTAMP '2026-01-02' AS launch_time, 'd' AS name, 'failed' AS status";
    let foreign = project.session().await.unwrap().sql(foreign).await.unwrap().collect().await.unwrap();
    write(project.store(), "results/project=shop/their folder/x.parquet", parquet(&foreign)).await;
    project.refresh().await.unwrap();
    assert_published(&project, TABLES).await;

    for decision in [
        Decision::Archive { case: "a".into() },
        Decision::Alias { old: "old".into(), new: "b".into() },
        Decision::DeleteLaunch { launch_id: "4".into(), environment: None },
    ] {
        decide(&project, decision).await.unwrap();
        assert_published(&project, TABLES).await;
    }
    for horizon in [None, Some(time_of(6))] {
        project.compact(horizon).await.unwrap();
        assert_published(&project, TABLES).await;
    }
    project.recompute().await.unwrap();
    assert_published(&project, TABLES).await;
    assert_eq!(project.check().await.unwrap().findings.iter().filter(|found| found.is_damage).count(), 0);
}

#[tokio::test]
async fn a_models_log_follows_its_columns_and_goes_with_it() {
    let (_, project) = shop().await;
    let model =
        |column| format!("-- @materialize per_case\n-- @last 3\nSELECT case_id, {column} FROM case_runs");
    for column in ["status", "row_number() OVER (PARTITION BY case_id ORDER BY launch_time) AS place"] {
        add_model(&project, "last", &model(column)).await.unwrap();
        assert_published(&project, &["last"]).await;
    }
    add_model(&project, "spans", &model("launch_time - launch_time AS span")).await.unwrap();
    assert_eq!(log(project.store(), "spans").await, [""; 0], "Delta has no such type");
    add_model(&project, "twins", &model(r#"status, status || '' AS "Status""#)).await.unwrap();
    assert_eq!(log(project.store(), "twins").await, [""; 0], "Delta's names have no case");
    project.remove_model("last", &signature()).await.unwrap();
    assert_eq!(log(project.store(), "last").await, [""; 0]);

    // A reader that has kept versions 0 and 1 must not add to those.
    add_model(&project, "last", &model("CAST(launch_time AS TIMESTAMP) AS ran_at")).await.unwrap();
    assert_published(&project, &["last"]).await;
    assert!(log(project.store(), "last").await[0] > format!("{}/_delta_log/{:020}", root("last"), 3));
    let file = Delta::open(project.store(), "last").await.files.into_keys().next().unwrap();
    let stored = batches(project.store(), &file).await[0]["ran_at"].data_type().clone();
    assert_eq!(stored, DataType::Timestamp(TimeUnit::Microsecond, None));
}

#[tokio::test]
async fn a_small_upload_changes_the_verdicts_of_the_cases_that_it_makes_gone() {
    let project = shop().await.1;
    let cases: String = (0..9_000).map(|case| format!("13,{},other,{case},passed\n", time_of(13))).collect();
    import(&project, format!("launch_id,launch_time,suite,name,status\n{cases}").as_bytes()).await.unwrap();
    project.refresh().await.unwrap();
    for (first, letters, gone) in [(14, "F", "0"), (100, "PPPPPPPPPPPP", "9000")] {
        upload(&project, first, &[("b", letters)]).await;
        project.refresh().await.unwrap();
        assert_eq!(
            rows(&project, "SELECT count(*) FROM case_verdicts WHERE gone AND suite = 'other'").await,
            [gone]
        );
        assert_eq!(project.check().await.unwrap().findings, []);
    }
}

#[tokio::test]
async fn a_reader_that_began_before_a_compaction_ends() {
    let (objects, project) = shop().await;
    let (store, mut begun) = (project.store(), Vec::new());
    for table in ["attempts", "case_scores"] {
        begun.push((table, Delta::open(store, table).await, dump(&project, &[table]).await));
    }
    upload(&project, 13, &[("a", "P")]).await;
    project.compact(None).await.unwrap();
    project.compact(None).await.unwrap();
    for (table, delta, expected) in &begun {
        assert_same(&delta.rows(store, table).await, expected, table);
    }
    unretained(Store::new(objects)).project("shop").unwrap().compact(None).await.unwrap();
    for (table, ..) in begun {
        assert_eq!(paths(store, &root(table)).await.len(), 1, "{table}");
    }
}

#[tokio::test]
async fn each_file_has_its_bounds() {
    let (_, project) = shop().await;
    project.compact(None).await.unwrap();
    let found = Delta::open(project.store(), "attempts").await.files.into_values().next().unwrap();
    let shown = |bounds: &str, column: &str| found[bounds][column].as_str().unwrap().to_owned();
    let cases = format!(
        "{} {} {}",
        found["numRecords"],
        shown("minValues", "case_id"),
        shown("maxValues", "case_id")
    );
    assert_eq!(rows(&project, "SELECT count(*), min(case_id), max(case_id) FROM attempts").await, [cases]);
    let times = ["minValues", "maxValues"].map(|bounds| shown(bounds, "launch_time"));
    assert_eq!(times, ["2026-01-01T00:00:00.000Z", "2026-01-03T18:00:00.000Z"]);
    assert_eq!(found["nullCount"], serde_json::json!({"case_id": 0, "launch_time": 0}));
}

#[tokio::test]
async fn a_long_log_is_trimmed() {
    let (_, project) = shop().await;
    for number in 13..75 {
        upload(&project, number, &[("b", "P")]).await;
        project.refresh().await.unwrap();
    }
    let objects = log(project.store(), "launches").await;
    assert!(objects.len() < 30 && objects[0].ends_with("040.checkpoint.parquet"), "{objects:?}");
    assert_published(&project, TABLES).await;
    assert_eq!(project.check().await.unwrap().findings, []);

    // Files that each upload replaces would otherwise make every manifest longer than the last.
    let manifests = paths(project.store(), "state/project=shop/manifests").await;
    let manifest: Value =
        serde_json::from_slice(&read(project.store(), manifests.iter().max().unwrap()).await).unwrap();
    assert!(manifest["retired"].as_object().map_or(0, |files| files.len()) < 20, "{}", manifest["retired"]);

    // Some readers look for no checkpoint but the one that the pointer names.
    let pointer = format!("{}/_delta_log/_last_checkpoint", root("launches"));
    let [named, commit] = [objects[0].clone(), objects[0].replace("checkpoint.parquet", "json")];
    let newest = objects.iter().rfind(|path| path.ends_with(".checkpoint.parquet")).unwrap();
    let (unnamed, content) = (newest.replace("060.", "100."), read(project.store(), newest).await);
    write(project.store(), &unnamed, content).await;
    write(project.store(), &pointer, br#"{"version": 40, "size": 3}"#.to_vec()).await;
    project.compact(None).await.unwrap();
    let left = log(project.store(), "launches").await;
    assert!(left.contains(&named) && left.contains(&commit), "{left:?}");
}

#[tokio::test]
async fn a_damaged_log_is_found_and_written_again() {
    let (objects, project) = shop().await;
    upload(&project, 13, &[("a", "P")]).await;
    project.refresh().await.unwrap();
    let [first, last] = &log(project.store(), "attempts").await[..] else { panic!("there are two versions") };
    let (ahead, copy) = (last.replace("1.json", "2.json"), read(project.store(), first).await);
    for (path, content) in [
        (first, None),
        (last, None),
        (first, Some(b"{".to_vec())),
        (last, Some(copy.clone())),
        (&ahead, Some(copy)),
    ] {
        let project = Store::new(Arc::new(objects.fork())).project("shop").unwrap();
        match content {
            Some(content) => write(project.store(), path, content).await,
            None => project.store().objects().delete(&path.as_str().into()).await.unwrap(),
        }
        let repaired = project.repair().await.unwrap();
        let subjects: Vec<_> = repaired.repaired.iter().map(|found| &found.subject).collect();
        assert!(
            repaired.is_sound() && subjects == ["results/project=shop/_delta_log"],
            "{path}: {repaired:?}"
        );
        assert_published(&project, &["attempts"]).await;
    }
}

#[tokio::test]
async fn a_log_that_is_ahead_of_restored_state_begins_again() {
    let (objects, project) = shop().await;
    let backup = Store::new(Arc::new(objects.fork()));
    for number in 13..16 {
        upload(&project, number, &[("a", "P")]).await;
        project.refresh().await.unwrap();
    }
    for path in
        paths(project.store(), "results").await.into_iter().chain(log(project.store(), "attempts").await)
    {
        write(&backup, &path, read(project.store(), &path).await).await;
    }
    let restored = backup.project("shop").unwrap();
    assert_eq!(restored.refresh().await.unwrap().uploads, 3);
    assert_published(&restored, TABLES).await;
}
