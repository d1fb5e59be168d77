//! What every process of a cluster must agree on: settings, functions, and how a plan's store is opened.

use std::sync::{Arc, LazyLock};

use ballista_core::extension::SessionConfigExt;
use ballista_core::optimizer::ballista_default_optimizer_rules;
use datafusion::common::Result;
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;
use flakehouse::Store;
use object_store::ObjectStore;
use url::Url;

use crate::plan::{LeavesInMemory, NotInAsOneTask, RangesAsTasks, SortByConstants, pinned_functions};

/// A plan lists every file that it reads, and a batch of text carries whole buffers.
pub(crate) const MESSAGE_BYTES: u32 = 1 << 30;

pub(crate) fn config() -> SessionConfig {
    SessionConfig::new_with_ballista()
        .with_ballista_grpc_client_max_message_size(MESSAGE_BYTES as usize)
        // The adaptive planner adds stages without end to some joins with an empty side.
        .with_ballista_adaptive_query_planner(false)
}

pub(crate) fn session(config: SessionConfig) -> Result<SessionState> {
    let mut state = flakehouse::with_engine(SessionStateBuilder::new())
        .with_default_features()
        .with_config(config)
        .with_runtime_env(runtime().build_arc()?)
        .with_optimizer_rules(ballista_default_optimizer_rules())
        .with_physical_optimizer_rule(Arc::new(LeavesInMemory))
        .with_physical_optimizer_rule(Arc::new(SortByConstants))
        .with_physical_optimizer_rule(Arc::new(NotInAsOneTask))
        .with_physical_optimizer_rule(Arc::new(RangesAsTasks))
        .build();
    for function in pinned_functions() {
        state.register_udwf(function)?;
    }
    Ok(state)
}

pub(crate) fn runtime() -> RuntimeEnvBuilder {
    static STORES: LazyLock<Arc<Stores>> = LazyLock::new(Arc::default);
    RuntimeEnvBuilder::new().with_object_store_registry(STORES.clone())
}

/// Opens the store that a plan names, once, with the credentials of this process.
#[derive(Debug, Default)]
struct Stores(DefaultObjectStoreRegistry);

impl ObjectStoreRegistry for Stores {
    fn register_store(&self, url: &Url, store: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        self.0.register_store(url, store)
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        self.0.get_store(url).or_else(|_| {
            let objects = Store::from_plan_url(url)?.objects().clone();
            self.0.register_store(url, objects.clone());
            Ok(objects)
        })
    }
}
