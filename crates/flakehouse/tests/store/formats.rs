//! A store that an earlier release wrote opens whole, and work goes on in it.

use std::path::Path;

use flakehouse::{Decision, Project, Store};

use crate::slt::run_file;
use crate::support::{assert_same, decide, dump, pairs, parquet, rows, unretained, write};

const SCORES: &str =
    "SELECT name, executions, failures, flagged, archived, critical FROM case_scores ORDER BY name";
const DEFECTS: &str =
    "SELECT defect_id, status, opened_launch_id, close_reason FROM defects ORDER BY defect_id";
const STORED_DEFECTS: [&str; 6] = [
    "17e67f6d28c3d119-1 closed 4 cleared",
    "17e67f6d28c3d119-2 closed 6 cleared",
    "17e67f6d28c3d119-3 false_positive 8 false_positive",
    "370b77a381734e81-1 closed 4 archived",
    "83f7db40bd8f185d-1 closed 4 cleared",
    "9f2529bebccca3b8-1 open 4 NULL",
];

fn copy_into(folder: &Path, format: u32) -> Project {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/format-{format}/store"));
    for entry in walkdir::WalkDir::new(&fixture).min_depth(1) {
        let source = entry.unwrap().into_path();
        let target = folder.join(source.strip_prefix(&fixture).unwrap());
        if source.is_dir() { std::fs::create_dir(target) } else { std::fs::copy(source, target).map(drop) }
            .unwrap();
    }
    Store::open(folder.to_str().unwrap()).unwrap().project("shop").unwrap()
}

#[tokio::test]
async fn format_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let project = copy_into(folder.path(), 1);
    let scores = [
        "archived 4 2 false true false",
        "closed 4 2 true false false",
        "flaky 4 2 true false true",
        "new name 4 0 false false false",
    ];
    assert_eq!(rows(&project, SCORES).await, scores);
    assert_eq!(rows(&project, DEFECTS).await, STORED_DEFECTS);
    assert_eq!(
        rows(&project, "SELECT concat_ws(': ', action, note) FROM triage ORDER BY sequence").await,
        [
            "settings",
            "alias",
            "false_positive: a broken runner",
            "archive",
            "critical",
            "manual_result",
            "delete_launch"
        ]
    );
    assert_eq!(rows(&project, "SELECT \"window\", min_executions FROM settings").await, ["4 4"]);
    assert_eq!(
        rows(&project, "SELECT verdict, count(*) FROM case_verdicts GROUP BY verdict").await,
        ["flaky 4"]
    );
    for (table, count) in [("attempts", 34), ("launches", 10), ("defect_events", 11), ("case_aliases", 1)] {
        assert_eq!(dump(&project, &[table]).await.len(), count, "{table}");
    }
}

#[tokio::test]
async fn work_goes_on_in_format_1() {
    let folder = tempfile::tempdir().unwrap();
    let project = copy_into(folder.path(), 1);
    assert_eq!(project.refresh().await.unwrap().uploads, 1);
    let flaky = "SELECT executions, failures, last_launch_id FROM case_scores WHERE name = 'flaky'";
    assert_eq!(rows(&project, flaky).await, ["4 2 10"]);

    let scores = rows(&project, SCORES).await;
    assert_eq!(project.compact(None).await.unwrap().files_merged, 3);
    project.recompute().await.unwrap();
    assert_eq!(rows(&project, SCORES).await, scores);
    assert_eq!(rows(&project, DEFECTS).await, STORED_DEFECTS);
}

#[tokio::test(flavor = "multi_thread")]
async fn format_2_opens_whole_and_work_goes_on_in_it() {
    let folder = tempfile::tempdir().unwrap();
    let project = copy_into(folder.path(), 2);
    assert_eq!(rows(&project, "SELECT branches FROM settings").await, ["auto"]);
    // That release's answers are those of its own default.
    edit_manifest(folder.path(), |manifest| manifest["settings"]["branches"] = serde_json::json!(["all"]));
    // Launch 123 waits for a refresh, and changes none of these.
    let refreshed = [
        "(SELECT * FROM launches WHERE launch_id <> '123')",
        "(SELECT * FROM case_verdicts WHERE name = 'faxes the cart')",
        "(SELECT * FROM case_scores WHERE name IN ('faxes the cart', 'prints the cart'))",
        "(SELECT * FROM runner_flakes WHERE CAST(launch_id AS INT) < 120)",
        "(SELECT * FROM time_limits WHERE case_id NOT IN (SELECT case_id FROM case_runs WHERE launch_id = '123'))",
        "incidents",
        "case_paths",
    ];
    let (before, checked) = (dump(&project, &refreshed).await, project.check().await.unwrap());
    assert!(checked.is_sound(), "{checked:?}");
    assert!(before.len() > 1_000, "{}", before.len());
    assert_eq!(project.refresh().await.unwrap().uploads, 1);
    assert_same(&dump(&project, &refreshed).await, &before, "refreshed");

    let answers = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-2/opens.slt");
    run_file(&project, &answers).await.unwrap_or_else(|failure| panic!("{failure}"));
    project.compact(None).await.unwrap();
    let checked = project.check().await.unwrap();
    assert!(checked.is_sound(), "{checked:?}");
}

#[tokio::test]
async fn files_leave_the_percent_encoded_folder_that_delta_readers_cannot_open() {
    let folder = tempfile::tempdir().unwrap();
    let store = unretained(copy_into(folder.path(), 1).store().clone());
    let tables = ["attempts", "case_scores", "defects", "triage"]
        .map(|name| format!("(SELECT * EXCLUDE (project) FROM {name})"));
    let tables = tables.each_ref().map(String::as_str);
    let plain = tempfile::tempdir().unwrap();
    let plain = copy_into(plain.path(), 1);
    edit_manifest(folder.path(), |manifest| {
        *manifest = manifest.to_string().replace("project=shop", "project=org%2Fshop").parse().unwrap();
    });
    let old = |root: &str| folder.path().join(root).join("project=org%2Fshop");
    for root in ["results", "state"] {
        std::fs::rename(folder.path().join(root).join("project=shop"), old(root)).unwrap();
    }
    let files = |folder| {
        walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.path().is_file()).count()
    };

    // A Hive-style writer goes on using that folder.
    let project = store.project("org/shop").unwrap();
    let foreign =
        "SELECT 'x' AS launch_id, TIMESTAMP '2026-01-02' AS launch_time, 'd' AS name, 'failed' AS status";
    let foreign =
        parquet(&plain.session().await.unwrap().sql(foreign).await.unwrap().collect().await.unwrap());
    std::fs::write(old("results").join("x.parquet"), &foreign).unwrap();
    write(plain.store(), "results/project=shop/x.parquet", foreign).await;
    for each in [&project, &plain] {
        assert_eq!(each.refresh().await.unwrap().uploads, 2);
    }
    let expected = dump(&plain, &tables).await;
    assert_same(&dump(&project, &tables).await, &expected, "refreshed");
    let locations = rows(&project, "SELECT location FROM tables WHERE location IS NOT NULL").await;
    assert!(
        locations.len() == 6 && locations.iter().all(|at| at.contains("/project=org=2Fshop")),
        "{locations:?}"
    );
    assert_eq!(store.projects().await.unwrap(), ["org/shop"]);

    project.compact(None).await.unwrap();
    assert_eq!([old("results"), old("state").join("tables")].map(files), [0, 0]);
    assert_same(&dump(&project, &tables).await, &expected, "compacted");
    assert!(project.check().await.unwrap().is_sound());
    project.delete().await.unwrap();
    assert_eq!(store.projects().await.unwrap(), [""; 0]);
}

/// Changes the newest manifest of the project `shop`.
fn edit_manifest(folder: &Path, edit: impl Fn(&mut serde_json::Value)) {
    let manifests = std::fs::read_dir(folder.join("state/project=shop/manifests")).unwrap();
    let path = manifests.map(|entry| entry.unwrap().path()).max().unwrap();
    let mut manifest = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    edit(&mut manifest);
    std::fs::write(path, manifest.to_string()).unwrap();
}

#[tokio::test]
async fn a_stored_launch_from_the_future_gets_the_time_of_the_last_commit() {
    let folder = tempfile::tempdir().unwrap();
    let project = copy_into(folder.path(), 1);
    let first = rows(&project, "SELECT to_char(min(launch_time), '%FT%TZ') FROM attempts").await.concat();
    edit_manifest(folder.path(), |manifest| manifest["committed_at"] = first.as_str().into());
    let counts = format!(
        "SELECT count(*), count(*) FILTER (WHERE launch_id <> '10' AND launch_time > TIMESTAMP '{first}' + INTERVAL '1 day') FROM attempts"
    );
    assert_eq!(rows(&project, &counts).await, ["34 0"]);
    project.compact(None).await.unwrap();
    assert_eq!(rows(&project, &counts).await, ["34 0"]);
    assert!(project.check().await.unwrap().is_sound());
}

#[tokio::test]
async fn all_branches_stay_only_where_someone_chose_them() {
    for (change, after) in [("main_branches=main", "auto"), ("window=30 branches=all", "all")] {
        let folder = tempfile::tempdir().unwrap();
        let project = Store::open(folder.path().to_str().unwrap()).unwrap().project("shop").unwrap();
        decide(&project, Decision::Settings(pairs(change))).await.unwrap();
        edit_manifest(folder.path(), |manifest| {
            (manifest["format"], manifest["settings"]["branches"]) = (2.into(), serde_json::json!([]));
        });
        assert_eq!(rows(&project, "SELECT branches FROM settings").await, [after]);
        assert_eq!(project.settings().await.unwrap().branches.is_empty(), after == "auto");
    }
}
