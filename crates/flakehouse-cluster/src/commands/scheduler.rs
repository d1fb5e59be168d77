//! `scheduler`.

use std::sync::Arc;

use anyhow::Result;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use clap::Args;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};

use crate::address::{Address, SCHEDULER};
use crate::losses;
use crate::node::{self, MESSAGE_BYTES};
use crate::plan::{Codec, OperatorCodec};

#[derive(Args)]
pub(crate) struct Scheduler {
    /// Where clients and executors reach it
    #[arg(long, default_value = SCHEDULER, value_name = "HOST:PORT")]
    listen: Address,
    /// How long an executor may be silent before it counts as lost
    // A busy executor reports every 5 seconds.
    #[arg(long, default_value_t = 60, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(10..))]
    executor_timeout: u32,
}

impl Scheduler {
    pub(crate) async fn run(self) -> Result<()> {
        let listener = self.listen.listen().await?;
        let config = SchedulerConfig {
            bind_port: listener.local_addr()?.port(),
            // Executors ask for work, so that each needs one port and not two.
            scheduling_policy: TaskSchedulingPolicy::PullStaged,
            executor_timeout_seconds: self.executor_timeout.into(),
            no_executors_grace_period_seconds: self.executor_timeout.into(),
            // A stage that runs again can count rows twice: see `losses`.
            stage_max_failures: 1,
            expire_dead_executor_interval_seconds: 1,
            grpc_server_max_decoding_message_size: MESSAGE_BYTES,
            grpc_server_max_encoding_message_size: MESSAGE_BYTES,
            override_config_producer: Some(Arc::new(node::config)),
            override_session_builder: Some(Arc::new(node::session)),
            override_logical_codec: Some(Arc::new(Codec)),
            override_physical_codec: Some(Arc::new(OperatorCodec::default())),
            ..SchedulerConfig::default()
        };
        let cluster = BallistaCluster::new_from_config(&config).await?;
        let executors = cluster.cluster_state();
        let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, config.into()).await?;
        tokio::select! {
            ended = losses::watch(scheduler.clone(), executors.as_ref()) => ended,
            ended = start_grpc_service_with_listener(listener, scheduler) => Ok(ended?),
        }
    }
}
