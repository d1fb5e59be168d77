//! `executor`.

use std::net::IpAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use bytesize::ByteSize;
use clap::Args;

use crate::address::{Address, EXECUTOR, SCHEDULER};
use crate::node::{self, MESSAGE_BYTES};
use crate::plan::OperatorCodec;

#[derive(Args)]
pub(crate) struct Executor {
    /// The scheduler to work for
    #[arg(long, env = "FLAKEHOUSE_SCHEDULER", default_value = SCHEDULER, value_name = "HOST:PORT")]
    scheduler: Address,
    /// Where clients and other executors fetch its results; port 0 picks a free one
    #[arg(long, default_value = EXECUTOR, value_name = "HOST:PORT")]
    listen: Address,
    /// The cores to use [default: all]
    #[arg(long, value_name = "N")]
    cores: Option<NonZero<u16>>,
    /// The memory that tasks share before they spill, such as 16GiB [default: 70% of the machine's]
    #[arg(long, env = "FLAKEHOUSE_MEMORY_LIMIT", value_name = "SIZE")]
    memory_limit: Option<ByteSize>,
    /// Where to keep shuffled and spilled rows [default: the temporary folder]
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
}

impl Executor {
    pub(crate) async fn run(self) -> Result<()> {
        // A folder of its own, because Ballista clears whatever it finds there.
        let parent = self.work_dir.unwrap_or_else(std::env::temp_dir);
        let work = tempfile::TempDir::with_prefix_in("flakehouse-executor-", &parent)
            .with_context(|| format!("cannot make a folder in {}", parent.display()))?;
        let spills = work.path().to_owned();

        // Ballista binds the address itself, and must know the port beforehand.
        let address = self.listen.listen().await?.local_addr()?;
        let host = match address.ip() {
            IpAddr::V4(ip) => ip.to_string(),
            IpAddr::V6(ip) => format!("[{ip}]"),
        };
        let functions = BallistaFunctionRegistry::from(&node::session(node::config())?);

        let config = ExecutorProcessConfig {
            // Without one, the scheduler passes on the address that it sees.
            external_host: (!address.ip().is_unspecified()).then(|| host.clone()),
            bind_host: host,
            port: address.port(),
            scheduler_host: self.scheduler.host.to_string(),
            scheduler_port: self.scheduler.port,
            scheduler_connect_timeout_seconds: u16::MAX,
            task_scheduling_policy: TaskSchedulingPolicy::PullStaged,
            vcores: self.cores.map_or(0, |cores| cores.get().into()),
            memory_pool_size: self.memory_limit.map(|size| size.as_u64()),
            work_dir: Some(work.path().display().to_string()),
            grpc_max_decoding_message_size: MESSAGE_BYTES,
            grpc_max_encoding_message_size: MESSAGE_BYTES,
            override_config_producer: Some(Arc::new(node::config)),
            override_runtime_producer: Some(Arc::new(move |_| {
                node::runtime().with_temp_file_path(&spills).build_arc()
            })),
            override_function_registry: Some(Arc::new(functions)),
            override_physical_codec: Some(Arc::new(OperatorCodec::default())),
            ..ExecutorProcessConfig::default()
        };
        Ok(start_executor_process(config.into()).await?)
    }
}
