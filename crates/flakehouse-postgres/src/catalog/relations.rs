//! The schemas, roles, tables and columns that one statement can ask about.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{Field, SchemaRef};
use datafusion::catalog::SchemaProvider;
use datafusion::common::Result;
use datafusion::logical_expr::TableType;
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::listing::{LISTINGS, stock_oid};
use super::{PUBLIC, SYSTEM};
use crate::session::Settings;

pub(super) const SCHEMAS: [(&str, i32); 3] = [(SYSTEM, 11), (PUBLIC, 2200), ("information_schema", 13_283)];

/// It owns everything, and lets anyone read.
pub(super) const OWNER: (&str, i32) = ("flakehouse", 10);

/// Postgres keeps the ids below this for itself.
const FIRST_OID: i32 = 16_384;

#[derive(Debug)]
pub(crate) struct Catalog {
    pub(super) tables: Arc<dyn SchemaProvider>,
    pub(super) settings: Settings,
    pub(super) relations: Vec<Relation>,
}

#[derive(Debug)]
pub(super) struct Relation {
    pub(super) oid: i32,
    pub(super) schema: &'static str,
    pub(super) name: String,
    pub(super) is_view: bool,
    /// To learn them the table must be planned, so that waits until they are asked for.
    columns: OnceCell<Option<SchemaRef>>,
}

impl Catalog {
    pub(crate) async fn new(tables: Arc<dyn SchemaProvider>, settings: Settings) -> Result<Self> {
        let mut relations = Vec::new();
        let mut taken = HashSet::new();
        // From the name, since a client may quote an id on another connection, or to another server.
        let mut oid_of = |schema: &str, name: &str| {
            let hash = Sha256::digest(format!("{schema}.{name}"));
            let first = FIRST_OID + (u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]) >> 2) as i32;
            (first..).find(|oid| taken.insert(*oid)).unwrap_or(first)
        };
        for (&(schema, name), listing) in &*LISTINGS {
            let (schema, is_view) =
                if schema == SYSTEM { (SYSTEM, false) } else { ("information_schema", true) };
            let oid = stock_oid(name).unwrap_or_else(|| oid_of(schema, name));
            let columns = OnceCell::from(Some(listing.schema.clone()));
            relations.push(Relation { oid, schema, name: name.into(), is_view, columns });
        }
        for name in tables.table_names() {
            let is_view = tables.table_type(&name).await? == Some(TableType::View);
            relations.push(Relation {
                oid: oid_of(PUBLIC, &name),
                schema: PUBLIC,
                name,
                is_view,
                columns: OnceCell::new(),
            });
        }
        Ok(Self { tables, settings, relations })
    }

    /// Call it before [`Self::columns`].
    pub(super) async fn learn_columns(&self) -> Result<()> {
        for relation in &self.relations {
            let schema = async || {
                self.tables.table(&relation.name).await.map(|table| table.map(|table| table.schema()))
            };
            relation.columns.get_or_try_init(schema).await?;
        }
        Ok(())
    }

    /// Each column with its table and its number.
    pub(super) fn columns(&self) -> impl Iterator<Item = (&Relation, usize, &Field)> {
        self.relations.iter().flat_map(|relation| {
            relation.fields().zip(1..).map(move |(field, number)| (relation, number, field))
        })
    }

    pub(super) fn relation(&self, oid: i64) -> Option<&Relation> {
        self.relations.iter().find(|relation| i64::from(relation.oid) == oid)
    }

    pub(super) fn is_visible(&self, schema: &str) -> bool {
        schema == SYSTEM || self.settings.schemas().contains(&schema)
    }

    pub(super) fn roles(&self) -> Vec<(&str, i32)> {
        let user = Some(self.settings.user()).filter(|user| *user != OWNER.0);
        [OWNER].into_iter().chain(user.map(|user| (user, FIRST_OID - 1))).collect()
    }
}

impl Relation {
    pub(super) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.columns.get().into_iter().flatten().flat_map(|schema| schema.fields()).map(AsRef::as_ref)
    }

    pub(super) fn schema_oid(&self) -> Option<i32> {
        SCHEMAS.into_iter().find(|(name, _)| *name == self.schema).map(|(_, oid)| oid)
    }

    fn sql(&self) -> Option<&'static str> {
        flakehouse::view_sql(&self.name).filter(|_| self.schema == PUBLIC)
    }

    pub(super) fn definition(&self) -> Option<&'static str> {
        self.sql().filter(|_| self.is_view)
    }

    /// The first paragraph of the comment that opens its SQL.
    pub(super) fn description(&self) -> Option<String> {
        let comment = self.sql()?.lines().map_while(|line| line.strip_prefix("--")).map(str::trim);
        let lines = comment.filter(|line| !line.starts_with('@')).take_while(|line| !line.is_empty());
        Some(lines.collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
    }
}
