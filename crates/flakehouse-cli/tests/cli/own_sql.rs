//! `sql --table` and `sql --set`.

use serde_json::{Value, json};

use crate::support::{Done, Sandbox, finish, gzip, says};

const FLAKY: &str = ".X.X.X.X.X.X";
const JOIN: &str = "SELECT name, team, budget FROM case_scores JOIN owners USING (name) ORDER BY name";

fn sql(sandbox: &Sandbox, flags: &str, text: &str) -> Done {
    finish(sandbox.command(&format!("--output json sql {flags}")).arg(text))
}

fn files(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    let entries = walkdir::WalkDir::new(sandbox.path(".flakehouse")).sort_by_file_name();
    entries.into_iter().map(|entry| entry.unwrap().into_path()).collect()
}

#[test]
fn a_file_joins_the_tables_however_it_was_saved() {
    let sandbox = Sandbox::with_history(&[("pays", FLAKY), ("007", "....")]);
    let clean = "name,team,budget\n007,\"cart, checkout\",1.5\npays,pay,\n";
    let objects =
        [r#"{"name": "007", "team": "cart, checkout", "budget": 1.5}"#, r#"{"name": "pays", "team": "pay"}"#];
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    sandbox.write("clean.csv", clean);
    let mut parquet = sandbox.command("--output parquet sql --table t=clean.csv");
    let parquet = parquet.arg("SELECT * FROM t").output().unwrap().stdout;
    let saved: [(&str, Vec<u8>); 9] = [
        ("owners.csv", clean.into()),
        ("excel.csv", "\u{feff}name;team;budget\r\n007;cart, checkout;1,5\r\n;;\r\npays; pay \r\n".into()),
        ("titled.tsv", "Owners, by test\n\nname\tteam\tbudget\n007\tcart, checkout\t1.5\npays\tpay\t".into()),
        ("wide.txt", utf16),
        ("owners.csv.gz", gzip(clean)),
        ("owners.jsonl", objects.join("\n").into()),
        ("owners.json", format!("\u{feff}[\n{}\n]", objects.join(",\n")).into()),
        ("owners[1]", parquet.clone()),
        ("folder/part.parquet", parquet),
    ];
    for (file, content) in saved {
        sandbox.write(file, content);
        let flags = format!("--table Owners={}", file.trim_end_matches("/part.parquet"));
        let expected = json!([
            {"name": "007", "team": "cart, checkout", "budget": 1.5},
            {"name": "pays", "team": "pay", "budget": null},
        ]);
        assert_eq!(sql(&sandbox, &flags, JOIN).json(), expected, "{file}");
    }
}

#[test]
fn a_column_gets_a_type_only_if_that_loses_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .write("t.csv", "launch_id,size,paged,since,seen,room\n7,2,TRUE,2026-01-31,2026-01-31 09:00,012\n");
    let types = ["launch_id", "size", "paged", "since", "seen", "room"].map(|c| format!("arrow_typeof({c})"));
    let done = sql(&sandbox, "--table t=t.csv", &format!("SELECT [{}] AS types FROM t", types.join(", ")));
    let expected = ["Utf8View", "Int64", "Boolean", "Date32", "Timestamp(µs, \"UTC\")", "Utf8View"];
    assert_eq!(done.json()[0]["types"], json!(expected));
    says(&done.stderr, &["t.csv: the column room is read as text", "012"]);
}

#[test]
fn a_folder_has_the_rows_of_its_subfolders() {
    let sandbox = Sandbox::new();
    for (file, row) in [("a", "1 AS n"), ("2026/01/b", "2 AS n"), ("team=pay/c", "4 AS n, 'x' AS later")] {
        let parquet = sandbox.command("--output parquet sql").arg(format!("SELECT {row}")).output().unwrap();
        sandbox.write(&format!("folder/{file}.parquet"), parquet.stdout);
    }
    let done = sql(&sandbox, "--table t=folder", "SELECT sum(n) AS n, count(later) AS later FROM t");
    assert_eq!(done.json(), json!([{"n": 7, "later": 1}]));
}

#[test]
fn a_key_in_json_is_text_and_every_object_is_a_row() {
    let sandbox = Sandbox::new();
    let objects: Vec<_> = (0..3000).map(|n| json!({"launch_id": n, "cost": n})).collect();
    sandbox.write("t.json", Value::from(objects).to_string());
    let text = "SELECT count(*) AS n, max(launch_id) AS launch_id, max(cost) AS cost FROM t";
    let expected = json!([{"n": 3000, "launch_id": "999", "cost": 2999}]);
    assert_eq!(sql(&sandbox, "--table t=t.json", text).json(), expected);
}

#[test]
fn a_list_of_names_keeps_its_header_and_its_commas() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "name\npays\nadds[1,2]\nships\n");
    let expected = json!([{"name": "pays"}, {"name": "adds[1,2]"}, {"name": "ships"}]);
    assert_eq!(sql(&sandbox, "--table t=t.csv", "SELECT * FROM t").json(), expected);
}

#[test]
fn a_bad_file_is_refused_with_its_place_and_cause() {
    let sandbox = Sandbox::new();
    let bad: [(&[u8], &[&str]); 7] = [
        (b"", &["t.csv", "empty"]),
        (b"a,b\n1,2\n\n1,2,3\n", &["t.csv, line 4", "3 cells where the header has 2"]),
        (b"a,b\r\n1,\"2\r\n3,4\r\n", &["t.csv, line 2", "never closed"]),
        (b"a,b\n1,caf\xe9\n", &["t.csv, line 2", "not UTF-8"]),
        (b"a,b,a\n1,2,3\n", &["t.csv, line 1", "more than one column"]),
        (b"{\"a\": 1}\n{\"a\": ", &["t.csv, line 2", "JSON"]),
        (b"PAR1 and no more", &["t.csv", "Parquet"]),
    ];
    for (content, parts) in bad {
        sandbox.write("t.csv", content);
        sql(&sandbox, "--table t=t.csv", "SELECT 1").refused(3, parts);
    }
    sandbox.write("t.csv", "a\n1\n");
    sql(&sandbox, "--table t=absent.csv", "SELECT 1").refused(3, &["absent.csv"]);
    sql(&sandbox, "--table t=t.csv --table T=t.csv", "SELECT 1").refused(3, &["t twice"]);
    sql(&sandbox, "--table t.csv", "SELECT 1").refused(2, &["NAME=FILE"]);
    sql(&sandbox, "--table t=t.csv", "INSERT INTO t VALUES (2)").refused(3, &["not supported"]);
    sql(&sandbox, "--table t=t.csv", "SELECT * FROM 't.csv'").refused(3, &["not found"]);
}

#[test]
fn other_settings_answer_as_a_recompute_would_and_save_nothing() {
    let sandbox = Sandbox::with_history(&[("pays", FLAKY), ("ships", ".X.X........")]);
    let questions = [
        "SELECT name, flagged, flaky_score FROM case_scores ORDER BY name",
        "SELECT defect_id, status, opened_launch_id, closed_launch_id FROM defects ORDER BY defect_id",
        "SELECT name, count(*) FILTER (WHERE flagged) AS flagged FROM score_history GROUP BY name ORDER BY name",
        "SELECT launch_id, flaky_cases FROM launches ORDER BY launch_time",
        "SELECT \"window\" FROM settings",
    ];
    let answers = |flags| questions.map(|text| sql(&sandbox, flags, text).json());
    let (before, stored) = (answers(""), files(&sandbox));
    let tried: [Value; 5] = answers("--set window=4 --set min_executions=4");
    assert_eq!(files(&sandbox), stored);
    assert!(tried.iter().zip(&before).all(|(tried, before)| tried != before), "{tried:#?}");

    sandbox.run("settings set window=4 min_executions=4").ok();
    sandbox.run("recompute").ok();
    assert_eq!(tried, answers(""));
}

#[test]
fn a_wrong_setting_is_refused_even_on_an_empty_store() {
    let sandbox = Sandbox::new();
    sql(&sandbox, "--set widow=50", "SELECT 1").refused(3, &["no setting \"widow\""]);
    sql(&sandbox, "--project p --set window=1", "SELECT 1").refused(3, &["2 to 1000"]);
    assert!(sandbox.is_empty());
}
