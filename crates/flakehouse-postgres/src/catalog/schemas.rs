//! Shows DataFusion the three schemas.

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, SchemaProvider, Session, TableProvider};
use datafusion::common::Result;
use datafusion::datasource::{MemTable, ViewTable, provider_as_source};
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, TableType, cast};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SessionContext, ident};

use super::listing::{self, LISTINGS, Listing, STOCK};
use super::relations::Catalog;
use super::{DATABASE, INFORMATION, PUBLIC, SYSTEM, functions};
use crate::session::Zone;

impl Catalog {
    /// Takes the place of the context's own catalog.
    pub(crate) fn register(self, context: &SessionContext) {
        let catalog = Arc::new(self);
        functions::all(&catalog).into_iter().for_each(|function| context.register_udf(function));
        context.register_udtf("pg_get_keywords", STOCK.pg_get_keywords.clone());
        context.register_catalog(DATABASE, Arc::new(Database(catalog)));
    }
}

#[derive(Debug)]
struct Database(Arc<Catalog>);

impl CatalogProvider for Database {
    /// `SHOW TABLES` lists these.
    fn schema_names(&self) -> Vec<String> {
        vec![PUBLIC.into(), SYSTEM.into()]
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        Some(match name {
            PUBLIC if self.0.settings.zone() == Zone::UTC => self.0.tables.clone(),
            PUBLIC => Arc::new(Zoned(self.0.clone())),
            SYSTEM => Arc::new(Listings(self.0.clone(), SYSTEM)),
            INFORMATION => Arc::new(Listings(self.0.clone(), INFORMATION)),
            _ => return None,
        })
    }
}

/// The store's tables, with their instants in the session's zone. A view's own SQL still works in UTC.
#[derive(Debug)]
struct Zoned(Arc<Catalog>);

#[async_trait]
impl SchemaProvider for Zoned {
    fn table_names(&self) -> Vec<String> {
        self.0.tables.table_names()
    }

    fn table_exist(&self, name: &str) -> bool {
        self.0.tables.table_exist(name)
    }

    async fn table_type(&self, name: &str) -> Result<Option<TableType>> {
        self.0.tables.table_type(name).await
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let Some(table) = self.0.tables.table(name).await? else { return Ok(None) };
        let (schema, sql) = (table.schema(), table.get_table_definition().map(String::from));
        let zone = self.0.settings.zone().for_arrow();
        let columns = schema.fields().iter().map(|field| match field.data_type() {
            DataType::Timestamp(unit, Some(_)) => {
                cast(ident(field.name()), DataType::Timestamp(*unit, Some(zone.clone()))).alias(field.name())
            }
            _ => ident(field.name()),
        });
        let plan = LogicalPlanBuilder::scan("in_utc", provider_as_source(table), None)?.project(columns)?;
        Ok(Some(Arc::new(ViewTable::new(plan.build()?, sql))))
    }
}

#[derive(Debug)]
struct Listings(Arc<Catalog>, &'static str);

#[async_trait]
impl SchemaProvider for Listings {
    fn table_names(&self) -> Vec<String> {
        LISTINGS.keys().filter(|(schema, _)| *schema == self.1).map(|(_, name)| name.to_string()).collect()
    }

    fn table_exist(&self, name: &str) -> bool {
        listing::has(self.1, name)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let is_of_columns = ["pg_attribute", "columns"].contains(&name);
        let table = listing::find(self.1, name).map(|listing| Listed {
            catalog: self.0.clone(),
            listing,
            is_of_columns,
        });
        Ok(table.map(|table| Arc::new(table) as _))
    }
}

#[derive(Debug)]
struct Listed {
    catalog: Arc<Catalog>,
    listing: &'static Listing,
    is_of_columns: bool,
}

#[async_trait]
impl TableProvider for Listed {
    fn schema(&self) -> SchemaRef {
        self.listing.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let count = self.listing.schema.index_of("relnatts");
        if self.is_of_columns || count.is_ok_and(|count| projection.is_none_or(|read| read.contains(&count)))
        {
            self.catalog.learn_columns().await?;
        }
        let rows = MemTable::try_new(self.schema(), vec![vec![self.listing.rows(&self.catalog)?]])?;
        rows.scan(state, projection, filters, limit).await
    }
}
