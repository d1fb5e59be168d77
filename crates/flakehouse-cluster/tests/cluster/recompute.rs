//! A cluster's recompute commits what a local one commits, or nothing.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flakehouse::{Decision, Project};
use flakehouse_sim::Simulator;
use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStoreExt};

use crate::history::{decide, eventful, fill, fresh_bucket, local, project, upload};
use crate::processes::{Cluster, errors};
use crate::rows::Rows;

const RECEIVED: &str = "Received task";
const FINISHED: &str = "Finished task";
/// A defect that a replay does not find is closed at the time of the replay.
const DEFECTS: &str = "* REPLACE (CASE WHEN close_reason <> 'recomputed' THEN closed_at END AS closed_at)";

async fn objects(project: &Project) -> Vec<ObjectMeta> {
    project.store().objects().list(None).try_collect().await.unwrap()
}

/// A copy of the store, for a local run.
async fn twin(original: &Project) -> Project {
    let twin = project(&fresh_bucket());
    for ObjectMeta { location, .. } in objects(original).await {
        let bytes = original.store().objects().get(&location).await.unwrap().bytes().await.unwrap();
        twin.store().objects().put(&location, bytes.into()).await.unwrap();
    }
    twin
}

/// Every stored table, less those that tell when and in which commit each event happened, and where the store lies.
async fn state(project: &Project) -> Vec<(String, Rows)> {
    let stored = "SELECT table_name FROM information_schema.tables
        WHERE table_type = 'BASE TABLE' AND table_name NOT IN ('defect_events', 'tables') ORDER BY 1";
    let mut tables = Vec::new();
    for table in local(project, stored).await.lines {
        let columns = if table == "defects" { DEFECTS } else { "*" };
        let rows = local(project, &format!("SELECT {columns} FROM {table}")).await.sorted();
        tables.push((table, rows));
    }
    tables
}

async fn assert_same_state(local: &Project, clustered: &Project) {
    for ((table, expected), (_, found)) in state(local).await.iter().zip(state(clustered).await) {
        if let Some(difference) = expected.difference(&found) {
            panic!("{table}: {difference}");
        }
    }
}

fn settings(pairs: &[(&str, &str)]) -> Decision {
    Decision::Settings(pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect())
}

/// Passes connections on to S3, and keeps what the client sent.
fn recording_proxy() -> (String, Arc<Mutex<Vec<u8>>>) {
    let target = std::env::var("AWS_ENDPOINT").unwrap().replace("http://", "");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (endpoint, sent) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::default()));
    let record: Arc<Mutex<Vec<u8>>> = sent.clone();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut server = TcpStream::connect(&target).unwrap();
            let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            let record = record.clone();
            std::thread::spawn(move || {
                let mut buffer = [0; 8192];
                while let Ok(length @ 1..) = client.read(&mut buffer) {
                    record.lock().unwrap().extend(&buffer[..length]);
                    server.write_all(&buffer[..length]).unwrap();
                }
                server.shutdown(Shutdown::Both)
            });
        }
    });
    (endpoint, sent)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs S3"]
async fn both_executors_replay_the_history_and_the_client_reads_no_attempt() {
    let store = fresh_bucket();
    let (clustered, cluster) = (project(&store), Cluster::start());
    fill(&clustered).await;

    for change in [
        settings(&[("window", "12"), ("threshold", "20"), ("branches", "main")]),
        settings(&[("detector", "evidence"), ("verdict_window", "50")]),
    ] {
        decide(&clustered, change).await;
        let twin = twin(&clustered).await;
        let expected = twin.recompute().await.unwrap();
        assert!(!expected.opened.is_empty(), "the new settings must change something");

        let (proxy, sent) = recording_proxy();
        let mut client = cluster.client(&store, &["recompute", "--output", "json"]);
        let output = client.env("AWS_ENDPOINT", proxy).output().unwrap();
        assert!(output.status.success(), "{}", errors(&output));
        assert_same_state(&twin, &clustered).await;
        let found: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        for (key, defects) in [("opened", expected.opened), ("closed", expected.closed)] {
            let ids: Vec<_> =
                found[key].as_array().unwrap().iter().map(|defect| &defect["defect_id"]).collect();
            assert_eq!(ids, defects.iter().map(|defect| &defect.defect_id).collect::<Vec<_>>());
        }

        let sent = String::from_utf8_lossy(&sent.lock().unwrap()).into_owned();
        let reads =
            |folder| sent.lines().filter(|line| line.contains("GET /") && line.contains(folder)).count();
        assert!(reads("/state/") > 0);
        assert_eq!(reads("/results/"), reads("/results/project%3Ddefault/_delta_log/"));
    }
    for executor in &cluster.executors {
        assert!(executor.log().contains(FINISHED), "an executor did no work");
    }
}

/// A store with one upload taken and one waiting, and its twin after a local recompute.
async fn half_refreshed(store: &str) -> (Project, Project) {
    let (clustered, mut history) = (project(store), Simulator::new(eventful()));
    upload(&clustered, &mut history, 30).await;
    clustered.refresh().await.unwrap();
    upload(&clustered, &mut history, 50).await;
    let twin = twin(&clustered).await;
    twin.recompute().await.unwrap();
    (clustered, twin)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs S3"]
async fn losing_an_executor_midway_finishes_right_or_changes_nothing() {
    let store = fresh_bucket();
    let ((clustered, twin), mut cluster) = (half_refreshed(&store).await, Cluster::impatient());
    let before = state(&clustered).await;

    let mut client = cluster.client(&store, &["recompute"]).spawn().unwrap();
    // It then holds finished output that the client needs, and a running task.
    cluster.executors[1].await_log(RECEIVED, 4);
    assert!(client.try_wait().unwrap().is_none(), "the job ended too soon");
    cluster.executors.pop();

    let mut output = client.wait_with_output().unwrap();
    if !output.status.success() {
        assert_eq!(output.status.code(), Some(4), "{}", errors(&output));
        assert_eq!(state(&clustered).await, before);
        output = cluster.client(&store, &["recompute"]).output().unwrap();
    }
    assert!(output.status.success(), "{}", errors(&output));
    assert_same_state(&twin, &clustered).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs S3"]
async fn losing_every_executor_fails_and_changes_nothing() {
    let store = fresh_bucket();
    let ((clustered, _), mut cluster) = (half_refreshed(&store).await, Cluster::impatient());
    let before = objects(&clustered).await;

    let mut client = cluster.client(&store, &["recompute"]).spawn().unwrap();
    // The launches are listed by then, and the cases are being indexed.
    while cluster.executors.iter().map(|node| node.log().matches(RECEIVED).count()).sum::<usize>() <= 17 {
        assert!(client.try_wait().unwrap().is_none(), "the job ended too soon");
        std::thread::sleep(Duration::from_millis(5));
    }
    cluster.executors.clear();

    let output = client.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(4), "{}", errors(&output));
    assert_eq!(objects(&clustered).await, before);
}
