//! Runs the `per_launch` models on the launches of a round.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::{DataFrame, ident};
use futures::{StreamExt, TryStreamExt};

use super::program::{LAUNCH_SUMS, Program};
use super::round::{Indexed, Listed};
use super::tables::Update;
use super::team::in_order;
use crate::catalog::{Kept, LAUNCH_INDEX, Model, NOTABLE_ATTEMPTS, Views, own_context};
use crate::engine::{Step, analyzed};
use crate::limits::Allowance;
use crate::scan::{Files, spool};
use crate::store::{Part, Snapshot};
use crate::{Result, schema};

impl Snapshot {
    pub(super) async fn run_per_launch(
        &self,
        program: &Program,
        listed: &Listed,
        indexed: &Indexed,
    ) -> Result<Vec<Update>> {
        if !indexed.tables.contains_key(LAUNCH_SUMS) {
            return Ok(Vec::new());
        }
        let (attempts, store) = (&listed.attempts, &self.project.store);
        let mut views = Views::of(self).over_attempts(self, attempts);
        for (table, files) in [
            (LAUNCH_INDEX, Files::Unordered(self.manifest.parts(LAUNCH_INDEX).to_vec())),
            (LAUNCH_SUMS, Files::Unordered(indexed.parts(LAUNCH_SUMS))),
            (NOTABLE_ATTEMPTS, Files::by_case(indexed.parts(NOTABLE_ATTEMPTS))),
        ] {
            views = views.bind(table, Arc::new(self.table(files, program.columns(table).await?)));
        }
        let models = views
            .models
            .materialized()
            .filter(|model| model.kept == Kept::PerLaunch && !views.has_failed(model));
        let (models, detached) = (models.cloned().collect(), views.detached());
        let reads = |model: &Arc<Model>| {
            let mut reads = BTreeSet::new();
            for plan in model.is_team.then(|| detached.definition(model)).into_iter().flatten() {
                let _ = plan.apply_with_subqueries(|node| {
                    reads.extend(Step::input_of(node));
                    Ok(TreeNodeRecursion::Continue)
                });
            }
            reads
        };
        let mut updates = Vec::<Update>::new();
        for model in in_order(models, |model| &model.id, reads) {
            let failed =
                updates.iter().find(|other| other.files.is_err() && reads(&model).contains(&other.table));
            let rows = if let Some(other) = failed.and_then(|other| views.models.by_id(&other.table)) {
                Err(format!("it reads {}, which has failed", other.name))
            } else if model.is_team {
                let allowance = Allowance::new(store)?;
                let state = SessionStateBuilder::from(own_context(store).state())
                    .with_runtime_env(allowance.runtime.clone());
                let work = run(allowance.guard.install(state).build(), views.clone(), model.clone());
                match allowance.hold(attempts.iter().map(|part| part.rows).sum(), work).await {
                    Err(error) if !error.is_storage() => Err(error.message()),
                    rows => Ok(rows?),
                }
            } else {
                // Their joins have the launches on the left, so rows by case keep their order and need no sort.
                let mut state = own_context(store).state();
                let options = &mut state.config_mut().options_mut().optimizer;
                (options.join_reordering, options.repartition_joins) = (false, false);
                Ok(SpawnedTask::spawn(run(state, views.clone(), model.clone())).join_unwind().await??)
            };
            let (schema, files) = match rows {
                Ok((schema, new)) => {
                    views = views.bind(
                        &model.id,
                        Arc::new(self.table(Files::Unordered(vec![new.clone()]), schema.clone())),
                    );
                    (schema.clone(), Ok(self.replaced(&model, &schema, vec![new], listed).await?))
                }
                Err(cause) => (schema::columns(&[]), Err(cause)),
            };
            updates.push(Update { table: model.id.clone(), schema, files });
        }
        Ok(updates)
    }
}

async fn run(state: SessionState, views: Views, model: Arc<Model>) -> Result<(SchemaRef, Part)> {
    let plan = views.definition(&model)?;
    let schema = schema::stored(analyzed(plan.clone())?.schema().as_arrow());
    let mut rows = DataFrame::new(state, plan);
    if model.is_by_case() {
        rows = rows.sort(vec![ident("case_id").sort(true, false)])?;
    }
    let rows = rows.execute_stream().await?.map_err(Into::into).boxed();
    Ok((schema.clone(), spool(schema, rows).await?))
}
