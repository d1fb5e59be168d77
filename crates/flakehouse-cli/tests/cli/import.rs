//! `import`: tables in each encoding, and the flags that settle them.

use crate::support::{Sandbox, gzip, history, says};

const ATTEMPTS: &str = "SELECT launch_id, launch_time, commit_sha, suite, name, attempt, status, message \
    FROM attempts ORDER BY launch_time, name";

#[test]
fn flags_alone_read_a_spreadsheets_table() {
    let sandbox = Sandbox::new();
    let table = "\u{feff}Nightly results;;;\r\n\r\nBuild; Test ;Verdict;Seconds\r\n\
        b;pays;1;1,5\r\nb;pays;0;2\r\n;;;\r\na;pays;0;0,25\r\n";
    let flags = "--column launch_id=Build --column name=Test --column status=Verdict \
        --status 0=passed --status 1=failed --column duration_ms=Seconds --duration-unit s";
    says(sandbox.pipe(&format!("import - --no-refresh {flags}"), table).ok(), &["Stored 3 attempts"]);
    // With no time column, launches keep the table's order, and with no attempt column so do repeats.
    assert_eq!(
        sandbox.sql(
            "SELECT launch_id, attempt, status, duration_ms FROM attempts ORDER BY launch_time, attempt"
        ),
        ["b,1,failed,1500", "b,2,passed,2000", "a,1,passed,250"]
    );
}

#[test]
fn an_export_imports_again_as_parquet_and_as_csv() {
    let original = Sandbox::new();
    original.pipe("import - --no-refresh", gzip(history(&[("adds", "..X"), ("pays", "X..")]))).ok();
    let expected = original.sql(ATTEMPTS);
    assert_eq!(expected.len(), 6);
    for format in ["parquet", "csv"] {
        let export =
            original.command(&format!("--output {format} sql")).arg("SELECT * FROM attempts").output();
        let copy = Sandbox::new();
        copy.write("export", export.unwrap().stdout);
        copy.run("import export --no-refresh").ok();
        assert_eq!(copy.sql(ATTEMPTS), expected, "{format}");
    }
}

#[test]
fn a_table_sent_twice_counts_once() {
    let sandbox = Sandbox::new();
    let lines = r#"{"launch_id": 1, "name": "pays", "status": "fail"}"#;
    sandbox.pipe("import - --no-refresh", lines).ok();
    says(sandbox.pipe("import - --no-refresh", lines).ok(), &["stored before"]);
    assert_eq!(sandbox.sql("SELECT launch_id, name, status FROM attempts"), ["1,pays,failed"]);
}

#[test]
fn a_bad_table_names_its_row_and_flag_and_stores_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("good.csv", history(&[("adds", "..X")]));
    for (table, parts) in [
        ("launch_id,name,status\n1,a,pass\n2,a,amber\n", &["line 3", "amber", "--status"][..]),
        (
            "launch_id,name,status,launch_time\n1,a,pass,01/02/2020\n",
            &["line 2", "01/02/2020", "--date-order"],
        ),
        ("launch_id;name;status;duration_ms\n1;a;pass;1,234\n", &["line 2", "1,234", "--decimal"]),
        ("build,name,status\n1,a,pass\n", &["launch_id", "--column"]),
        ("launch_id,name,status\n", &["no "]),
        ("PAR1 and then nothing", &["Parquet"]),
    ] {
        sandbox.write("bad.csv", table);
        sandbox.run("import good.csv bad.csv").refused(3, &[&["bad.csv"], parts].concat());
    }
    sandbox.run("import good.csv --column build=x").refused(2, &["launch_id"]);
    assert!(sandbox.is_empty());
}

#[test]
fn a_column_becomes_a_label_or_is_named_as_left_out() {
    let sandbox = Sandbox::new();
    let table = "launch_id,name,status,tries,browser,region\n1,a,fail,0,firefox,eu\n1,a,pass,1,firefox,eu\n";
    sandbox.pipe("import - --column attempt=tries", table).refused(3, &["--column retry="]);
    let done = sandbox.pipe("import - --column retry=tries --label browser", table);
    says(&done.stderr, &["left out the columns region;"]);
    assert_eq!(
        sandbox.sql("SELECT attempt, labels['browser'] FROM attempts ORDER BY 1"),
        ["1,firefox", "2,firefox"]
    );
}
