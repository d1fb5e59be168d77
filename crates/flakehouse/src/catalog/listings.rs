//! The two tables that list the others: `models` and `tables`.

use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{ident, lit};
use itertools::Itertools;

use super::{Models, Views};

impl Views {
    pub(super) fn listing(&self, table: &str) -> Result<LogicalPlan> {
        if table == "models" { self.list_models() } else { self.list_tables() }
    }

    fn list_models(&self) -> Result<LogicalPlan> {
        let rows = self.models.all().filter(|model| model.is_public).map(|model| {
            vec![
                text(Some(&model.name)),
                text(Some(model.kept.as_str())),
                lit(ScalarValue::Int64(model.kept.last().map(i64::from))),
                lit(!model.is_team),
                text(Some(&model.description())),
                text(self.error(model).as_deref()),
                text(Some(&model.sql)),
            ]
        });
        values(&["name", "kept", "last_runs", "built_in", "description", "error", "sql"], rows.collect())
    }

    fn list_tables(&self) -> Result<LogicalPlan> {
        let mut names: Vec<&str> = Models::built_in_names().collect();
        names.extend(self.models.team().map(|model| model.name.as_str()));
        let rows = names.into_iter().unique().map(|name| {
            let id = self.models.resolve(name, true).map_or(name, |model| &model.id);
            let location = self.snapshot.as_ref().and_then(|snapshot| snapshot.location(id));
            vec![text(Some(name)), text(location.as_deref())]
        });
        values(&["name", "location"], rows.collect())
    }
}

fn text(text: Option<&str>) -> Expr {
    lit(ScalarValue::Utf8View(text.map(String::from)))
}

fn values(names: &[&str], rows: Vec<Vec<Expr>>) -> Result<LogicalPlan> {
    let columns = (1..).zip(names).map(|(place, name)| ident(format!("column{place}")).alias(*name));
    LogicalPlanBuilder::values(rows)?.project(columns)?.build()
}
