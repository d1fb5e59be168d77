//! Labels last through every rewrite.

use flakehouse::reports::{Labels, Reader};

use crate::support::{import, launch, parquet, project, rows, upload};

const REPORT: &str = r#"<testsuite name="cart"><testcase name="a"><properties>
    <property name="team" value="pay"/><property name="runner" value="unknown"/></properties></testcase></testsuite>"#;
const LABELS: &str = "SELECT launch_id, labels['runner'], labels['team'] FROM case_runs ORDER BY 1";

#[tokio::test]
async fn a_launchs_labels_and_a_reports_last_through_compaction_and_export() {
    let (copy, project) = (project(), project());
    let mut labelled = launch(2);
    labelled.labels = Labels::parse(["runner=it's spot"]).unwrap();
    let report = Reader::default().read("junit.xml", REPORT.as_bytes()).unwrap();
    project.upload(&labelled, &report).await.unwrap();

    upload(&project, 1, &[("a", "P")]).await;
    assert_eq!(project.compact(None).await.unwrap().files_written, 1);
    let expected = ["1 NULL NULL", "2 it's spot pay"];
    assert_eq!(rows(&project, LABELS).await, expected);

    let all = project.session().await.unwrap().sql("SELECT * FROM attempts").await.unwrap();
    let uploads = import(&copy, &parquet(&all.collect().await.unwrap())).await.unwrap();
    assert_eq!(rows(&copy, LABELS).await, expected);
    assert_eq!(uploads[0].left_out, ["project", "case_id"]);
}
