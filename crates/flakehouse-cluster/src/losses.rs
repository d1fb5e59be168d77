//! Cancels the jobs that a lost executor may have worked on.
//!
//! Ballista would run their stages again, but keeps what the first try had already handed to the next
//! stage, and so counts those rows twice.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, bail};
use ballista_scheduler::cluster::{ClusterState, ClusterStateEvent};
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use futures::StreamExt;

/// A heartbeat is in whole seconds, and is looked at once a second.
const MARGIN_SECONDS: u64 = 2;

pub(crate) async fn watch(
    scheduler: SchedulerServer<LogicalPlanNode, PhysicalPlanNode>,
    cluster: &dyn ClusterState,
) -> Result<()> {
    let (mut events, mut last_seen) = (scheduler.cluster_state_events().await?, HashMap::new());
    loop {
        last_seen.extend(cluster.executor_heartbeats().into_iter().map(|(id, beat)| (id, beat.timestamp)));
        match tokio::time::timeout(Duration::from_secs(1), events.next()).await {
            Ok(Some(ClusterStateEvent::RemovedExecutor { executor_id })) => {
                let silent_since =
                    last_seen.remove(&executor_id).map_or(u64::MAX, |seen| 1000 * (seen + MARGIN_SECONDS));
                let tasks = &scheduler.state.task_manager;
                for (id, job) in tasks.get_running_job_cache().iter() {
                    if job.execution_graph.read().await.start_time() <= silent_since {
                        scheduler.cancel_job(id.clone()).await?;
                    }
                }
            }
            Ok(None) => bail!("the scheduler no longer tells of lost executors"),
            _ => {}
        }
    }
}
