//! Which tables the catalog has, and how each gets its rows.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::datatypes::{DataType, Field, Int32Type, Schema, SchemaRef, TimeUnit};
use arrow::json::ReaderBuilder;
use datafusion::catalog::{CatalogProviderList, MemoryCatalogProviderList};
use datafusion::common::Result;
use datafusion_postgres::datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_postgres::datafusion_pg_catalog::pg_catalog::oid_field::oid_field;
use datafusion_postgres::datafusion_pg_catalog::pg_catalog::{
    ArrowTable, PG_CATALOG_TABLES, PgCatalogSchemaProvider, PgCatalogStaticTables,
};
use datafusion_postgres::pgwire::api::Type;
use serde_json::Value;

use super::relations::Catalog;
use super::{INFORMATION, SYSTEM, information, system};

/// Gives a JSON object for each row.
pub(super) type Lister = fn(&Catalog) -> Vec<Value>;

/// A table's name, its columns as `name[:type][=default]`, and its rows if it can have any.
pub(super) type Definition = (&'static str, &'static str, Option<Lister>);

#[derive(Debug)]
pub(super) struct Listing {
    pub(super) schema: SchemaRef,
    pub(super) source: Source,
}

#[derive(Debug)]
pub(super) enum Source {
    Empty,
    Fixed(RecordBatch),
    Listed(Lister, Vec<(String, Value)>),
}

/// What every Postgres has, as the library exported it.
pub(super) static STOCK: LazyLock<Arc<PgCatalogStaticTables>> =
    LazyLock::new(|| Arc::new(PgCatalogStaticTables::try_new().expect("the library's own tables")));

/// By schema and name.
pub(super) static LISTINGS: LazyLock<BTreeMap<(&str, &str), Listing>> =
    LazyLock::new(|| listings().expect("the library's own tables"));

fn listings() -> Result<BTreeMap<(&'static str, &'static str), Listing>> {
    let none: Arc<dyn CatalogProviderList> = Arc::new(MemoryCatalogProviderList::new());
    let library = PgCatalogSchemaProvider::try_new(none, STOCK.clone(), EmptyContextProvider)?;
    let mut all = BTreeMap::new();
    for name in PG_CATALOG_TABLES {
        if let Some(table) = library.build_table_by_name(name)? {
            all.insert((SYSTEM, *name), Listing { schema: table.schema(), source: Source::Empty });
        }
    }
    // The other types are the rows of tables that are not here.
    let types = whole(&STOCK.pg_type);
    let is_own: BooleanArray = oids(&types).map(|oid| Some(Type::from_oid(oid as u32).is_some())).collect();
    for (name, rows) in [
        ("pg_type", filter_record_batch(&types, &is_own)?),
        ("pg_am", whole(&STOCK.pg_am)),
        ("pg_range", whole(&STOCK.pg_range)),
        ("pg_tablespace", whole(&STOCK.pg_tablespace)),
    ] {
        all.insert((SYSTEM, name), Listing { schema: rows.schema(), source: Source::Fixed(rows) });
    }
    for (schema, tables) in [(SYSTEM, system::TABLES), (INFORMATION, information::TABLES)] {
        all.extend(tables.iter().map(|&(name, columns, rows)| ((schema, name), defined(columns, rows))));
    }
    Ok(all)
}

fn whole(table: &ArrowTable) -> RecordBatch {
    concat_batches(&table.schema(), table.data()).expect("the batches of one table")
}

fn oids(rows: &RecordBatch) -> impl Iterator<Item = i32> {
    rows["oid"].as_primitive::<Int32Type>().values().iter().copied()
}

fn texts<'a>(rows: &'a RecordBatch, column: &str) -> impl Iterator<Item = String> + use<'a> {
    let column = rows.column_by_name(column).into_iter();
    column.flat_map(|column| column.as_string::<i32>()).map(|text| text.unwrap_or_default().into())
}

/// The ids that clients know by heart.
pub(super) fn stock_oid(name: &str) -> Option<i32> {
    let known = [
        ("pg_type", 1247),
        ("pg_attribute", 1249),
        ("pg_proc", 1255),
        ("pg_class", 1259),
        ("pg_database", 1262),
        ("pg_constraint", 2606),
        ("pg_namespace", 2615),
    ];
    known.into_iter().find(|(table, _)| *table == name).map(|(_, oid)| oid)
}

/// Whether a name like this must be quoted.
pub(crate) fn is_reserved(name: &str) -> bool {
    static RESERVED: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let rows = whole(&STOCK.pg_get_keywords);
        texts(&rows, "word")
            .zip(texts(&rows, "catcode"))
            .filter(|(_, kind)| kind != "U")
            .map(|(word, _)| word)
            .collect()
    });
    RESERVED.contains(name)
}

pub(super) fn find(schema: &str, table: &str) -> Option<&'static Listing> {
    LISTINGS.iter().find(|(name, _)| **name == (schema, table)).map(|(_, listing)| listing)
}

pub(crate) fn has(schema: &str, table: &str) -> bool {
    find(schema, table).is_some()
}

pub(crate) fn is_always_empty(schema: &str, table: &str) -> bool {
    find(schema, table).is_some_and(|listing| matches!(listing.source, Source::Empty))
}

fn defined(columns: &str, rows: Option<Lister>) -> Listing {
    let (mut fields, mut defaults) = (Vec::new(), Vec::new());
    for column in columns.split_whitespace() {
        let (column, default) =
            column.split_once('=').map_or((column, None), |(column, value)| (column, Some(value)));
        let (name, kind) = column.split_once(':').unwrap_or((column, "text"));
        let data_type = match kind {
            "bool" => DataType::Boolean,
            "int2" => DataType::Int16,
            "int4" | "oid" => DataType::Int32,
            "int8" => DataType::Int64,
            "float4" => DataType::Float32,
            "time" => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            "list" => DataType::new_list(DataType::Utf8, true),
            _ => DataType::Utf8,
        };
        fields.push(if kind == "oid" {
            oid_field(name, kind, true)
        } else {
            Field::new(name, data_type, true)
        });
        let value = |text: &str| {
            serde_json::from_str(text).ok().filter(|_| kind != "text").unwrap_or(Value::from(text))
        };
        defaults.extend(default.map(|text| (name.to_owned(), value(text))));
    }
    let source = rows.map_or(Source::Empty, |rows| Source::Listed(rows, defaults));
    Listing { schema: Schema::new(fields).into(), source }
}

impl Listing {
    pub(super) fn rows(&self, catalog: &Catalog) -> Result<RecordBatch> {
        let listed = match &self.source {
            Source::Empty => None,
            Source::Fixed(rows) => Some(rows.clone()),
            Source::Listed(list, defaults) => {
                let mut rows = list(catalog);
                for row in rows.iter_mut().filter_map(Value::as_object_mut) {
                    for (name, value) in defaults {
                        row.entry(name).or_insert_with(|| value.clone());
                    }
                }
                let mut decoder = ReaderBuilder::new(self.schema.clone()).build_decoder()?;
                decoder.serialize(&rows)?;
                decoder.flush()?
            }
        };
        Ok(listed.unwrap_or_else(|| RecordBatch::new_empty(self.schema.clone())))
    }
}
