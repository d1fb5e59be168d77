//! The tables that have rows by launch: the `per_launch` models, `launch_checks` and `incidents`.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::kernels::numeric::neg;
use arrow::datatypes::{Int64Type, SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::functions::string::expr_fn::concat;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::prelude::{DataFrame, Expr, SessionContext, ident, lit};
use futures::{StreamExt, TryStreamExt};

use super::layers::{Rows, keyed};
use super::program::{Limits, Program, in_order};
use crate::catalog::{INCIDENTS, Kept, LAUNCH_CHECKS, Model, Models, Views, own_context};
use crate::engine::{Inputs, Step, analyzed};
use crate::scan::{Files, spool};
use crate::sizes::CHUNK_ROWS;
use crate::store::manifest::LaunchKey;
use crate::store::order::Launches;
use crate::store::writer::ParquetWriter;
use crate::store::{Draft, Key, KeySet, Keys, Part, Snapshot};
use crate::{Result, batch, schema};

/// Between a launch's id and its environment, in the key of a `per_launch` table.
const SEPARATOR: &str = "\u{0}";

pub(super) type Updates = Vec<(Arc<Model>, Result<Rows, String>)>;

pub(super) fn launch_keys<'a>(launches: impl Iterator<Item = &'a LaunchKey>) -> KeySet {
    Arc::new(
        launches.map(|launch| [launch.launch_id.as_str(), &launch.environment].join(SEPARATOR)).collect(),
    )
}

impl Snapshot {
    /// Runs the `per_launch` models that are `wanted` on `attempts`, which are all those of the
    /// launches `keys`, or of the project. The built-in ones run on `remote`, if there is one.
    pub(super) async fn run_per_launch(
        &self,
        attempts: &[Part],
        keys: Option<KeySet>,
        wanted: impl Fn(&Model) -> bool,
        remote: Option<&SessionContext>,
    ) -> Result<Updates> {
        let mut views = Views::of(self).over_attempts(self, attempts);
        let models: Vec<_> = views
            .models
            .materialized()
            .filter(|model| model.kept == Kept::PerLaunch && wanted(model))
            .cloned()
            .collect();
        let (unbound, several) = (Views::new(views.models.clone()), models.len() > 1);
        let reads = |model: &Arc<Model>| {
            let mut reads = BTreeSet::new();
            for plan in several.then(|| unbound.definition(model)).into_iter().flatten() {
                let _ = plan.apply_with_subqueries(|node| {
                    reads.extend(Step::input_of(node));
                    Ok(TreeNodeRecursion::Continue)
                });
            }
            reads
        };
        let (mut updates, store) = (Updates::new(), &self.project.store);
        for model in in_order(models, |model| &model.id, reads) {
            let failed =
                updates.iter().find(|(other, rows)| rows.is_err() && reads(&model).contains(&other.id));
            let rows = if let Some((other, _)) = failed {
                Err(format!("it reads {}, which has failed", other.name))
            } else if model.is_team {
                let limits = Limits::new(store)?;
                let state = SessionStateBuilder::from(own_context(store).state())
                    .with_runtime_env(limits.runtime.clone());
                let work =
                    run(limits.guard.install(state).build(), views.clone(), model.clone(), keys.clone());
                match limits.hold(attempts.iter().map(|part| part.rows).sum(), work).await {
                    Err(error) if !error.is_storage() => Err(error.message()),
                    rows => Ok(rows?),
                }
            } else {
                let state = remote.map_or_else(|| own_context(store).state(), SessionContext::state);
                Ok(run(state, views.clone(), model.clone(), keys.clone()).await?)
            };
            if let Ok(rows) = &rows {
                views = views.bind(
                    &model.id,
                    Arc::new(self.table(Files::Unordered(rows.files.clone()), rows.schema.clone())),
                );
            }
            updates.push((model, rows));
        }
        Ok(updates)
    }
}

async fn run(state: SessionState, views: Views, model: Arc<Model>, keys: Option<KeySet>) -> Result<Rows> {
    let plan = views.definition(&model)?;
    let schema = schema::stored(analyzed(plan.clone())?.schema().as_arrow());
    let key =
        concat(vec![ident("launch_id"), lit(SEPARATOR), ident("environment")]).alias(Key::Launch.column());
    let columns: Vec<_> = plan.schema().columns().into_iter().map(Expr::Column).chain([key]).collect();
    let plan =
        LogicalPlanBuilder::from(plan).project(columns)?.sort_by([ident(Key::Launch.column())])?.build()?;
    let rows = DataFrame::new(state, plan).execute_stream().await?.map_err(Into::into).boxed();
    Ok(Rows { files: vec![spool(keyed(&schema, Key::Launch), rows).await?], schema, keys })
}

impl Draft {
    /// Adds up `shares` to give `launch_checks`.
    pub(super) async fn set_launch_checks(&mut self, program: &Program, shares: &[Part]) -> Result<()> {
        let schema = program.launch_checks.schema();
        let mut sums = Sums::new(schema);
        sums.add(self.reader.read_all(shares, schema).await?)?;
        // What was counted under other settings may be taken back twice.
        let mut rows = sums.finish()?;
        for field in &schema.fields()[2..] {
            let counts = rows[field.name().as_str()]
                .as_primitive::<Int64Type>()
                .unary::<_, Int64Type>(|count| count.max(0));
            rows = batch::with(&rows, field.name(), counts)?;
        }
        let counts =
            |row| rows.columns()[2..].iter().any(|counts| counts.as_primitive::<Int64Type>().value(row) > 0);
        self.set_whole(LAUNCH_CHECKS, &batch::retain(&rows, counts)?).await
    }

    /// Brings `incidents` up to date. Returns its rows, and the launches that are in only one of
    /// those and `before`.
    pub(super) async fn find_incidents(
        &mut self,
        program: &Program,
        before: &RecordBatch,
    ) -> Result<(RecordBatch, HashSet<LaunchKey>)> {
        let mut inputs = Inputs::default();
        for (table, columns) in program.incidents.reads() {
            let schema =
                batch::only(&*self.manifest.definitions[&table].schema()?, |name| columns.contains(name));
            inputs = inputs.with(
                &table,
                self.files(Models::built_in(&table)).read_all(&self.reader, &schema, Keys::default()).await?,
            );
        }
        let found = program.incidents.run(&inputs, self.project.store.runtime()).await?;
        // An expired launch cannot be judged again, and its runs may still be in a window.
        let horizon = self.manifest.expired_before.map_or(i64::MIN, |time| time.timestamp_micros());
        let launches = |rows: &RecordBatch| Launches::of(rows).owned().collect::<HashSet<_>>();
        let (present, expired) =
            (launches(&found), batch::retain(before, |row| batch::times(before)[row] < horizon)?);
        let expired = crate::store::order::retain_launches(&expired, |launch| !present.contains(launch))?;
        let after = batch::stack(program.incidents.schema(), [&expired, &found])?;
        let is_built = Views::of(self).built(Models::built_in(INCIDENTS)).is_some();
        if !is_built || after != *before {
            self.set_whole(INCIDENTS, &after).await?;
        }
        let changed = &launches(before) ^ &launches(&after);
        Ok((after, changed))
    }

    async fn set_whole(&mut self, table: &str, rows: &RecordBatch) -> Result<()> {
        let rows = Rows {
            schema: rows.schema(),
            files: vec![ParquetWriter::encode(rows.schema(), rows)?],
            keys: None,
        };
        self.update_tables(vec![(Models::built_in(table).clone(), Ok(rows))]).await.map(drop)
    }
}

/// Adds up rows of a launch's id, its environment, and then counts.
pub(super) struct Sums {
    schema: SchemaRef,
    rows: Vec<RecordBatch>,
}

impl Sums {
    pub(super) fn new(schema: &SchemaRef) -> Self {
        Self { schema: schema.clone(), rows: Vec::new() }
    }

    pub(super) fn add(&mut self, rows: RecordBatch) -> Result<()> {
        self.rows.push(batch::detach(&rows)?);
        let rows: usize = self.rows.iter().map(RecordBatch::num_rows).sum();
        if rows > CHUNK_ROWS + 2 * self.rows[0].num_rows() {
            self.rows = vec![std::mem::replace(self, Self::new(&self.schema)).finish()?];
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<RecordBatch> {
        let rows = batch::stack(&self.schema, &self.rows)?;
        let launches = Launches::of(&rows);
        let mut first_rows = vec![0; launches.keys.len()];
        launches.of_row.iter().zip(0..).for_each(|(&launch, row)| first_rows[launch as usize] = row);
        self.schema.fields()[2..].iter().try_fold(batch::pick(&rows, &first_rows)?, |sums, field| {
            let mut totals = vec![0; first_rows.len()];
            let counts = rows[field.name().as_str()].as_primitive::<Int64Type>().values();
            launches.of_row.iter().zip(counts).for_each(|(&launch, count)| totals[launch as usize] += count);
            batch::with(&sums, field.name(), arrow::array::Int64Array::from(totals))
        })
    }
}

/// The rows with each count's sign turned.
pub(super) fn negated(rows: &RecordBatch) -> Result<RecordBatch> {
    rows.schema_ref().fields()[2..].iter().try_fold(rows.clone(), |turned, field| {
        batch::with(&turned, field.name(), neg(&rows[field.name().as_str()])?)
    })
}
