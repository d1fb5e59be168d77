//! The processes of a cluster, and clients of it.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::rows::Rows;

/// Only a process that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(600);

pub(crate) fn binary() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flakehouse-cluster"));
    for name in ["STORE", "PROJECT", "SCHEDULER", "QUERIES", "MEMORY_LIMIT"] {
        command.env_remove(format!("FLAKEHOUSE_{name}"));
    }
    command.stdin(Stdio::null());
    command
}

/// A scheduler or an executor. Dropping it kills it.
pub(crate) struct Node {
    process: Child,
    log: PathBuf,
    pub(crate) address: String,
    _folder: TempDir,
}

impl Node {
    fn start(arguments: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        let process = binary()
            .args(arguments)
            .args(["--listen", "127.0.0.1:0"])
            .env("RUST_LOG", "warn,ballista_executor::execution_loop=info")
            .env("TMPDIR", folder.path())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let mut node = Self { process, log, address: String::new(), _folder: folder };
        node.await_log("\n", 1);
        node.address = node.log().lines().next().unwrap().strip_prefix("Listening on ").unwrap().into();
        node
    }

    pub(crate) fn scheduler() -> Self {
        Self::start(&["scheduler"])
    }

    pub(crate) fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// Waits until the log has `text` this many times.
    pub(crate) fn await_log(&self, text: &str, times: usize) {
        let started = Instant::now();
        while self.log().matches(text).count() < times {
            assert!(started.elapsed() < PATIENCE, "no {text:?} in:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub(crate) struct Cluster {
    pub(crate) executors: Vec<Node>,
    scheduler: Node,
    partitions: &'static str,
}

impl Cluster {
    pub(crate) fn start() -> Self {
        Self::around(Node::scheduler(), "2")
    }

    /// A cluster that soon gives up on a silent executor. Its jobs have many tasks, so that one is lost midway.
    pub(crate) fn impatient() -> Self {
        Self::around(Node::start(&["scheduler", "--executor-timeout", "15"]), "16")
    }

    fn around(scheduler: Node, partitions: &'static str) -> Self {
        let executor = || Node::start(&["executor", "--cores", "1", "--scheduler", &scheduler.address]);
        let executors = vec![executor(), executor()];
        executors.iter().for_each(|executor| executor.await_log("Starting poll work loop", 1));
        Self { executors, scheduler, partitions }
    }

    /// A client, with a command and its arguments.
    pub(crate) fn client(&self, store: &str, arguments: &[&str]) -> Command {
        let mut command = binary();
        command.args(["--store", store]).args(arguments);
        command.args(["--scheduler", &self.scheduler.address, "--partitions", self.partitions]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The rows that `sql` or `query` prints, or its error.
    pub(crate) async fn rows(&self, store: &str, arguments: &[&str]) -> Result<Rows, String> {
        let mut client = self.client(store, arguments);
        client.args(["--output", "arrow"]);
        let mut client = tokio::process::Command::from(client);
        let output = tokio::time::timeout(PATIENCE, client.kill_on_drop(true).output()).await;
        let output = output.map_err(|_| "the job does not end")?.unwrap();
        if output.status.success() { Ok(Rows::from_arrow(&output.stdout)) } else { Err(errors(&output)) }
    }
}

pub(crate) fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}
