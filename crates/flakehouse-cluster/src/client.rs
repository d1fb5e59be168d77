//! A session whose plans run on the cluster.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::extension::{SessionConfigExt, SessionStateExt};
use clap::Args;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;

use crate::address::{Address, SCHEDULER};
use crate::node;
use crate::plan::Planner;

#[derive(Debug, thiserror::Error)]
enum Unready {
    #[error("no scheduler answers at {0}")]
    Scheduler(Address, #[source] reqwest::Error),
    #[error(
        "the scheduler at {0} has no executor; start one with `flakehouse-cluster executor --scheduler {0}`"
    )]
    Executors(Address),
}

#[derive(Args)]
pub(crate) struct Cluster {
    /// The scheduler to send the job to
    #[arg(long, env = "FLAKEHOUSE_SCHEDULER", default_value = SCHEDULER, value_name = "HOST:PORT")]
    scheduler: Address,
    /// The parts that each step is split into: at least the cores of all executors
    #[arg(long, default_value = "16", value_name = "N")]
    partitions: NonZero<u16>,
}

impl Cluster {
    pub(crate) async fn connect(&self) -> anyhow::Result<SessionContext> {
        let url = format!("http://{}", self.scheduler);
        self.check_ready(&url).await?;
        let config = node::config().with_target_partitions(self.partitions.get().into());
        let planner = Planner::new(url.clone(), config.ballista_config());
        let config = config.with_ballista_query_planner(Arc::new(planner));
        let state =
            flakehouse::with_engine(SessionStateBuilder::new_with_default_features().with_config(config))
                .build();
        Ok(SessionContext::new_with_state(state.upgrade_for_ballista(url)?))
    }

    /// Without an executor, a job would wait for ever and say nothing.
    async fn check_ready(&self, url: &str) -> Result<(), Unready> {
        let unreachable = |error| Unready::Scheduler(self.scheduler.clone(), error);
        let http = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(20)).build();
        let answer = http.map_err(unreachable)?.get(format!("{url}/readyz")).send().await;
        match answer.and_then(reqwest::Response::error_for_status) {
            Ok(_) => Ok(()),
            Err(error) if error.status() == Some(reqwest::StatusCode::SERVICE_UNAVAILABLE) => {
                Err(Unready::Executors(self.scheduler.clone()))
            }
            Err(error) => Err(unreachable(error)),
        }
    }
}
