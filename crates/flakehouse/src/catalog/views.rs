//! Plans the models of one project, over its stored files or over the inputs of a refresh.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::DataType::Utf8View;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::catalog::empty::EmptyTable;
use datafusion::common::{DFSchema, Result, ScalarValue, TableReference, plan_datafusion_err, plan_err};
use datafusion::datasource::{MemTable, ViewTable, provider_as_source};
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan, LogicalPlanBuilder, cast};
use datafusion::prelude::lit;
use datafusion::sql::sqlparser::ast::{self, visit_expressions_mut};

use super::models::BASE_TABLES;
use super::remembered::Remembered;
use super::{
    CASE_SCORES, JOB_FAILURES, Kept, LATEST_TRACKS, LAUNCH_INDEX, Model, Models, Queries, Query, scope,
};
use crate::Detector;
use crate::engine::{analyzed, input};
use crate::scan::{Files, Picked};
use crate::schema::{self, ATTEMPTS, Log};
use crate::store::manifest::Definition;
use crate::store::{Part, Snapshot};

/// The columns that a refresh adds to `numbered_runs` for `sql/refresh/checks.sql`.
pub(crate) const MARKS: [&str; 2] = ["due", "decided"];

/// The steps of a team's model, with those of the views that it reads.
const MODEL_STEPS: usize = 2_000;

/// The stack that planning one file may need.
const STACK_BYTES: usize = 1 << 20;

/// Those of the built-in materialized tables, which no setting changes.
static COLUMNS: LazyLock<Mutex<HashMap<String, SchemaRef>>> = LazyLock::new(Mutex::default);

pub(super) type Table = Arc<dyn TableProvider>;

/// The tables of one project.
#[derive(Clone)]
pub(crate) struct Views {
    pub(crate) models: Models,
    /// Without one, each materialized table is an [`input`] of its id.
    pub(super) snapshot: Option<Arc<Snapshot>>,
    /// Uploads that no refresh has taken. They count as attempts, and in no materialized table.
    pending: Vec<Part>,
    pub(super) bound: HashMap<String, Table>,
    planned: Arc<Mutex<HashMap<String, Table>>>,
    /// The models that are being planned, outermost first.
    open: Vec<String>,
    /// Whether several queries are about to read it, and so share what takes long to compute.
    is_shared: Arc<AtomicBool>,
    /// Whether its plans run in this process, where alone a view can be shared.
    pub(super) is_local: bool,
}

impl Views {
    /// Views with no stored files under them. Each materialized table is an [`input`].
    pub(crate) fn new(models: Models) -> Self {
        Self {
            models,
            snapshot: None,
            pending: Vec::new(),
            bound: HashMap::new(),
            planned: Arc::default(),
            open: Vec::new(),
            is_shared: Arc::default(),
            is_local: false,
        }
    }

    pub(crate) fn of(snapshot: &Snapshot) -> Self {
        Self { snapshot: Some(Arc::new(snapshot.clone())), ..Self::new(Models::of(&snapshot.manifest)) }
    }

    /// These views with no stored files under them. The columns of the built tables are known, and
    /// their SQL need not be planned for that.
    pub(crate) fn detached(&self) -> Self {
        let built_in = self.models.materialized().filter(|model| !model.is_team);
        let built = built_in.filter_map(|model| Some((model.id.clone(), self.built(model)?.schema().ok()?)));
        let built: Vec<_> = built.collect();
        COLUMNS.lock().unwrap_or_else(PoisonError::into_inner).extend(built);
        Self::new(self.models.clone())
    }

    pub(super) fn with_pending(self, pending: Vec<Part>) -> Self {
        Self { pending, planned: Arc::default(), ..self }
    }

    pub(super) fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Puts `table` in place of whatever has this id.
    pub(crate) fn bind(&self, id: &str, table: Table) -> Self {
        let mut views = Self { planned: Arc::default(), ..self.clone() };
        views.bound.insert(id.into(), table);
        views
    }

    pub(crate) fn bind_plan(&self, id: &str, plan: LogicalPlan) -> Self {
        self.bind(id, Arc::new(ViewTable::new(plan, None)))
    }

    pub(crate) fn bind_rows(&self, id: &str, rows: RecordBatch) -> Result<Self> {
        Ok(self.bind(id, Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]])?)))
    }

    /// Reads these files as the project's attempts.
    pub(crate) fn over_attempts(&self, snapshot: &Snapshot, files: &[Part]) -> Self {
        let table =
            |aliased| Arc::new(snapshot.table(snapshot.attempts(files.to_vec(), aliased), ATTEMPTS.clone()));
        self.bind("attempts", table(false)).bind("aliased_attempts", table(true))
    }

    /// A plan that reads the built-in table or file `name`.
    pub(crate) fn scan(&self, name: &str) -> Result<LogicalPlanBuilder> {
        scan(name, self.named(name, false)?)
    }

    /// A plan that reads what users know as `name`, if there is such a table.
    pub(super) fn scan_public(&self, name: &str) -> Result<Option<LogicalPlanBuilder>> {
        let exists =
            self.models.resolve(name, true).is_some() || Models::built_in_names().any(|known| known == name);
        exists.then(|| scan(name, self.named(name, true)?)).transpose()
    }

    /// What defines the model's rows: its SQL, over no more of a case's runs than its header says.
    pub(crate) fn definition(&self, model: &Model) -> Result<LogicalPlan> {
        // Each view plans those that it reads, which goes deeper than a thread's usual stack.
        stacker::maybe_grow(STACK_BYTES, 8 * STACK_BYTES, || match model.kept.last() {
            Some(last) => {
                let runs = self.plan_with(Models::built_in("last_runs"), Some(last))?;
                self.bind_plan("case_runs", runs).plan_with(model, None)
            }
            None => self.plan_with(model, None),
        })
    }

    /// Plans the built-in file `name`.
    pub(crate) fn plan(&self, name: &str) -> Result<LogicalPlan> {
        self.definition(Models::built_in(name))
    }

    fn plan_with(&self, model: &Model, last: Option<u32>) -> Result<LogicalPlan> {
        if model.is_team && self.open.contains(&model.id) {
            return plan_err!("model {} reads itself", model.name);
        }
        let parsed = model.parsed().map_err(|reason| plan_datafusion_err!("{reason}"))?;
        let mut statement = parsed.statement.clone();
        // A frame's offset must be a literal, so settings go in before planning. They go in as
        // nodes of the syntax tree, so text stays text.
        let unknown = visit_expressions_mut(&mut statement, |expression| {
            if let ast::Expr::Value(ast::ValueWithSpan { value, .. }) = expression
                && let ast::Value::Placeholder(name) = &value
            {
                *value = match last
                    .filter(|_| name == "$last")
                    .map(Into::into)
                    .or_else(|| self.models.settings.placeholder(&name[1..]))
                {
                    Some(serde_json::Value::Bool(flag)) => ast::Value::Boolean(flag),
                    Some(serde_json::Value::String(text)) => ast::Value::SingleQuotedString(text),
                    Some(number) => ast::Value::Number(number.to_string(), false),
                    None => return ControlFlow::Break(name.clone()),
                };
            }
            ControlFlow::Continue(())
        });
        if let ControlFlow::Break(name) = unknown {
            return plan_err!("{name} is not a setting, and a model has no parameters");
        }
        let mut inner = self.clone();
        inner.open.push(model.id.clone());
        let plan = scope::plan(statement, &|name| inner.named(name, model.is_team));
        if model.is_team {
            return plan.and_then(|plan| crate::limits::plan_size(plan, MODEL_STEPS));
        }
        plan.map_err(|error| error.context(format!("{}.sql", model.name)))
    }

    fn named(&self, name: &str, from_outside: bool) -> Result<Table> {
        let model = self.models.resolve(name, from_outside);
        let id = model.map_or(name, |model| &model.id);
        let is_visible =
            model.is_some() || !from_outside || Models::built_in_names().any(|known| known == name);
        let planned = || self.planned.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(table) =
            self.bound.get(id).cloned().or_else(|| planned().get(id).cloned()).filter(|_| is_visible)
        {
            return Ok(table);
        }
        let table = match model {
            Some(model) => self.model(model)?,
            None if !is_visible => return self.query_table(name),
            None => self.base_table(name)?,
        };
        // Another query may have planned it meanwhile, and both must read the one that remembers its rows.
        Ok(planned().entry(id.into()).or_insert(table).clone())
    }

    /// For a team's model. It lives in the store, so it can rely on no folder of queries but the built-in one.
    fn query_table(&self, name: &str) -> Result<Table> {
        let queries = Queries::built_in();
        let query = queries.get(name).map_err(|_| plan_datafusion_err!("there is no table {name}"))?;
        self.answer("", query).map(view)
    }

    /// The rows of a named query with its defaults, in this `project`.
    pub(super) fn answer(&self, project: &str, query: &Query) -> Result<LogicalPlan> {
        let table = |name: &str| {
            let rows =
                self.scan_public(name)?.ok_or_else(|| plan_datafusion_err!("there is no table {name}"))?;
            labelled(project, rows).map(view)
        };
        let values = query.bind(&[]).map_err(crate::Error::from)?;
        scope::plan(query.statement(&values), &table)?.with_param_values(values)
    }

    fn base_table(&self, name: &str) -> Result<Table> {
        if name == "pending_attempts" {
            return match self.snapshot.as_ref().filter(|_| self.has_pending()) {
                Some(snapshot) => {
                    Ok(Arc::new(snapshot.table(Files::Unordered(self.pending.clone()), ATTEMPTS.clone())))
                }
                None => no_rows(ATTEMPTS.clone()),
            };
        }
        let expired = Log::EXPIRED.into_iter().map(|(log, _)| log).find(|log| log.name() == name);
        let is_empty =
            self.snapshot.as_ref().is_some_and(|snapshot| snapshot.manifest.parts(name).is_empty());
        if let Some(log) = expired.filter(|_| is_empty) {
            return no_rows(log.schema());
        }
        let log = Log::PUBLIC.into_iter().find(|log| log.name() == name).or(expired);
        if log.is_none() && !BASE_TABLES.contains(&name) {
            return plan_err!("there is no table {name}");
        }
        let Some(snapshot) = &self.snapshot else {
            return Ok(match (log, name) {
                (Some(log), _) => input(name, log.schema()),
                (None, "models" | "tables") => input(name, self.listing(name)?.schema().inner().clone()),
                (None, _) => input(name, ATTEMPTS.clone()),
            });
        };
        Ok(match (log, name) {
            (Some(log), _) => Arc::new(
                snapshot.table(Files::Unordered(snapshot.manifest.parts(name).to_vec()), log.schema()),
            ),
            (None, "models" | "tables") => view(self.listing(name)?),
            (None, _) => {
                let mut files = snapshot.attempts(snapshot.manifest.attempts(), name == "aliased_attempts");
                if let Files::ByCase { unchecked, .. } = &mut files {
                    unchecked.clone_from(&self.pending);
                }
                Arc::new(snapshot.table(files, ATTEMPTS.clone()))
            }
        })
    }

    fn model(&self, model: &Model) -> Result<Table> {
        if model.id == "judged_flaky" && self.models.settings.detector == Detector::Rule {
            // It has no rows, and need not be planned.
            return Ok(Arc::new(EmptyTable::new(schema::columns(&[(
                "case_id launch_id environment",
                Utf8View,
            )]))));
        }
        if let Some(table) = self.shortcut(model)? {
            return Ok(table);
        }
        // The list of launches only marks runs, as `incidents` does, and is as of the last refresh.
        if model.kept == Kept::Indexed && model.id != LAUNCH_INDEX {
            let stored = self.index(model, Picked::Every)?.filter(|_| !self.has_pending());
            return stored.map_or_else(|| self.definition(model).map(view), Ok);
        }
        if self.remembers(&model.id) {
            let modules = (model.id == "culprits").then(|| self.plan("case_modules")).transpose()?;
            return Ok(Arc::new(Remembered::new(
                ViewTable::new(analyzed(self.definition(model)?)?, None),
                modules,
            )));
        }
        // Within a refresh, the stored rows of a view are not yet those of the tables that it reads.
        let is_in_refresh = self.snapshot.is_none() || !self.bound.is_empty();
        if model.kept == Kept::View || model.kept == Kept::Stored && is_in_refresh {
            return self.definition(model).map(view);
        }
        let Some(snapshot) = &self.snapshot else { return Ok(input(&model.id, self.schema(model)?)) };
        match self.built(model) {
            Some(Definition { error: Some(cause), .. }) => {
                plan_err!("model {} has failed: {cause}", model.name)
            }
            Some(definition) => Ok(Arc::new(snapshot.table(snapshot.files(model), definition.schema()?))),
            None if snapshot.manifest.results.is_empty() => {
                Ok(Arc::new(snapshot.table(Files::Unordered(Vec::new()), self.schema(model)?)))
            }
            None => self.computed(model).map(view),
        }
    }

    /// Whether this view takes long to plan or to compute, is about to be read several times, and is small.
    fn remembers(&self, id: &str) -> bool {
        match id {
            "cause_tracks" | "run_symptoms" | "order_launches" => self.is_local,
            // Each is read once, but is then planned and computed beside the rest of its query.
            "companions" | "culprits" => self.is_local,
            "other_blames" | "fix_claims" | "active_cases" => self.is_shared.load(Ordering::Relaxed),
            _ => false,
        }
    }

    /// How the model's table was built, if it was by this very SQL.
    pub(crate) fn built(&self, model: &Model) -> Option<&Definition> {
        let definition = self.snapshot.as_ref()?.manifest.definitions.get(&model.id)?;
        (definition.hash == self.models.hash(model)).then_some(definition)
    }

    pub(super) async fn prefetch(&self) {
        let Some(snapshot) = &self.snapshot else { return };
        self.is_shared.store(true, Ordering::Relaxed);
        let is_large = |model: &Model| {
            [LATEST_TRACKS, JOB_FAILURES].contains(&model.id.as_str()) || model.kept == Kept::Indexed
        };
        let models = self.models.materialized().filter(|model| !model.is_team && !is_large(model));
        let tables = models
            .map(|model| model.id.as_str())
            .chain([Log::Defects, Log::Triage, Log::CaseAliases, Log::OwnerRules].map(Log::name));
        let parts: Vec<_> = tables.flat_map(|table| snapshot.manifest.parts(table)).cloned().collect();
        // A failure shows again in the query that needs the file.
        snapshot.reader.open_all(&parts).await.ok();
    }

    /// The columns of a built-in table, if they can be had without planning it.
    pub(crate) fn known_columns(model: &Model) -> Option<SchemaRef> {
        COLUMNS.lock().unwrap_or_else(PoisonError::into_inner).get(&model.id).cloned()
    }

    /// Whether it is a team's model that failed when it last ran, and is left alone.
    pub(crate) fn has_failed(&self, model: &Model) -> bool {
        model.is_team && self.built(model).is_some_and(|built| built.error.is_some())
    }

    /// The columns of a materialized table.
    pub(crate) fn schema(&self, model: &Model) -> Result<SchemaRef> {
        if let Some(schema) = Self::known_columns(model) {
            return Ok(schema);
        }
        let schema =
            schema::stored(Self { snapshot: None, ..self.clone() }.computed(model)?.schema().as_arrow());
        let mut known = COLUMNS.lock().unwrap_or_else(PoisonError::into_inner);
        known.extend((!model.is_team).then(|| (model.id.clone(), schema.clone())));
        Ok(schema)
    }

    /// The rows of a materialized table, from all the attempts that were taken. Readers get these
    /// while the table is not built.
    pub(crate) fn computed(&self, model: &Model) -> Result<LogicalPlan> {
        let mut views = Self {
            snapshot: self.snapshot.clone(),
            open: self.open.clone(),
            ..Self::new(self.models.clone())
        };
        if model.id == CASE_SCORES {
            // It reads the rule's flag alone, so the verdicts need not be planned.
            views.models.settings.detector = Detector::Rule;
            let runs = views.scan("numbered_runs")?;
            let marks = MARKS.map(|mark| lit(true).alias(mark));
            let columns: Vec<_> =
                runs.schema().columns().into_iter().map(Expr::Column).chain(marks).collect();
            views = views.bind_plan("numbered_runs", runs.project(columns)?.build()?);
            views = views.bind("open_defects", Arc::new(EmptyTable::new(Log::Defects.schema())));
        }
        let plan = analyzed(views.definition(model)?)?;
        let stored = schema::stored(plan.schema().as_arrow());
        let columns = plan.schema().columns().into_iter().zip(stored.fields());
        let columns = columns
            .map(|(column, field)| cast(Expr::Column(column), field.data_type().clone()).alias(field.name()));
        LogicalPlanBuilder::from(plan.clone()).project(columns)?.build()
    }

    /// Why a team's model cannot be read.
    pub(crate) fn error(&self, model: &Model) -> Option<String> {
        match self.built(Some(model).filter(|model| model.is_team)?) {
            Some(definition) => definition.error.clone(),
            // A model that reads `models` must not plan itself to fill it.
            None if self.snapshot.is_none() || self.open.iter().any(|id| id.starts_with("models/")) => None,
            None => self.definition(model).err().map(|error| error.message().into()),
        }
    }
}

/// The rows with `project` as their first column.
pub(super) fn labelled(project: &str, rows: LogicalPlanBuilder) -> Result<LogicalPlan> {
    let label = lit(ScalarValue::Utf8View(Some(project.into()))).alias("project");
    let others = rows.schema().columns().into_iter().filter(|column| column.name != "project");
    rows.project(std::iter::once(label).chain(others.map(Expr::Column)))?.build()
}

pub(super) fn view(plan: LogicalPlan) -> Table {
    Arc::new(ViewTable::new(plan, None))
}

/// The optimizer drops all that reads it.
fn no_rows(schema: SchemaRef) -> Result<Table> {
    let schema = DFSchema::try_from(schema)?.into();
    Ok(view(LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema })))
}

fn scan(name: &str, table: Table) -> Result<LogicalPlanBuilder> {
    LogicalPlanBuilder::scan(TableReference::bare(name), provider_as_source(table), None)
}
