//! The functions that tell of the catalog's objects.

use std::sync::Arc;

use arrow::datatypes::DataType::{self, Boolean, Int32, Int64, Utf8};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err, exec_err};
use datafusion::logical_expr::ScalarUDF;
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion_postgres::pgwire::api::Type;

use super::relations::{Catalog, Relation, SCHEMAS};
use crate::dialect::{folded, quoted};
use crate::functions::{by_row, integer, text};
use crate::wire::{type_name, type_named};

/// What these describe does not exist here, and for that Postgres gives NULL.
const OF_NOTHING: &str = "col_description pg_get_constraintdef pg_get_expr pg_get_function_arguments \
    pg_get_function_result pg_get_functiondef pg_get_indexdef pg_get_partkeydef pg_get_ruledef \
    pg_get_statisticsobjdef_columns pg_get_triggerdef shobj_description";

/// A table is files that projects and snapshots share, so it has no size to tell.
const NOT_KNOWN: &str = "pg_database_size pg_indexes_size pg_relation_size pg_stat_get_numscans pg_table_size pg_total_relation_size";

#[derive(Clone, Copy)]
enum Kind {
    Class,
    Namespace,
    Role,
    Type,
}

pub(super) fn all(catalog: &Arc<Catalog>) -> Vec<ScalarUDF> {
    let null = |name, kind: DataType| by_row(name, 1..=3, kind, |_| Ok(None::<ScalarValue>));
    let mut all: Vec<_> = OF_NOTHING.split(' ').map(|name| null(name, Utf8)).collect();
    all.extend(NOT_KNOWN.split(' ').map(|name| null(name, Int64)));
    all.extend(["pg_collation_is_visible", "pg_function_is_visible"].map(|name| null(name, Boolean)));
    for (name, kind) in
        [("class", Kind::Class), ("namespace", Kind::Namespace), ("role", Kind::Role), ("type", Kind::Type)]
    {
        all.extend([
            of(catalog, &format!("reg{name}in"), 1, Int32, move |catalog, values| {
                catalog.oid(kind, &values[0])
            }),
            of(catalog, &format!("to_reg{name}"), 1, Int32, move |catalog, values| {
                Ok(text(values, 0)?.and_then(|name| catalog.oid_named(kind, name)))
            }),
            of(catalog, &format!("reg{name}out"), 1, Utf8, move |catalog, values| {
                let unnamed = |oid: i64| if oid == 0 { "-".into() } else { oid.to_string() };
                Ok(integer(values, 0)?.map(|oid| catalog.name(kind, oid).unwrap_or_else(|| unnamed(oid))))
            }),
        ]);
    }
    for (name, kind) in [
        ("table", Some(Kind::Class)),
        ("any_column", Some(Kind::Class)),
        ("schema", Some(Kind::Namespace)),
        ("database", None),
    ] {
        all.push(of(catalog, &format!("has_{name}_privilege"), 3, Boolean, move |catalog, values| {
            let [.., object, _] = values else { return exec_err!("name an object and a privilege") };
            let exists = kind.map_or(Ok(Some(0)), |kind| catalog.oid(kind, object))?.is_some();
            let reads =
                |asked: &str| ["select", "usage", "connect"].contains(&asked.trim().to_lowercase().as_str());
            Ok(text(values, values.len() - 1)?.filter(|_| exists).map(|asked| asked.split(',').any(reads)))
        }));
    }
    all.extend([
        of(catalog, "pg_table_is_visible", 1, Boolean, |catalog, values| {
            Ok(catalog.table(&values[0])?.map(|table| catalog.is_visible(table.schema)))
        }),
        of(catalog, "pg_relation_is_publishable", 1, Boolean, |catalog, values| {
            Ok(catalog.table(&values[0])?.map(|_| false))
        }),
        of(catalog, "pg_get_viewdef", 2, Utf8, |catalog, values| {
            Ok(catalog.table(&values[0])?.and_then(Relation::definition))
        }),
        of(catalog, "obj_description", 2, Utf8, |catalog, values| {
            let is_table = text(values, 1)?.is_none_or(|class| class == "pg_class");
            Ok(catalog.table(&values[0])?.filter(|_| is_table).and_then(Relation::description))
        }),
        of(catalog, "pg_get_serial_sequence", 2, Utf8, |catalog, values| {
            catalog.table(&values[0]).map(|_| None::<String>)
        }),
        of(catalog, "pg_get_userbyid", 1, Utf8, |catalog, values| {
            let name = |oid| {
                catalog.roles().iter().find(|role| i64::from(role.1) == oid).map(|role| role.0.to_owned())
            };
            Ok(integer(values, 0)?.map(|oid| name(oid).unwrap_or_else(|| format!("unknown (OID={oid})"))))
        }),
        of(catalog, "pg_type_is_visible", 1, Boolean, |_, values| {
            Ok(integer(values, 0)?.and_then(type_of).map(|_| true))
        }),
        of(catalog, "format_type", 2, Utf8, |_, values| {
            let modifier = integer(values, 1)?.unwrap_or(-1);
            Ok(integer(values, 0)?.map(|oid| format_type(oid, modifier)))
        }),
        of(catalog, "pg_encoding_to_char", 1, Utf8, |_, values| match integer(values, 0)? {
            Some(6) => Ok(Some("UTF8")),
            Some(_) => exec_err!("UTF8 is the only encoding here"),
            None => Ok(None),
        }),
        of(catalog, "pg_size_pretty", 1, Utf8, |_, values| Ok(integer(values, 0)?.map(pretty_size))),
    ]);
    all
}

fn of<T: Into<ScalarValue>>(
    catalog: &Arc<Catalog>,
    name: &str,
    most: usize,
    returns: DataType,
    body: impl Fn(&Catalog, &[ScalarValue]) -> Result<Option<T>> + Send + Sync + 'static,
) -> ScalarUDF {
    let catalog = catalog.clone();
    by_row(name, 1..=most, returns, move |values| body(&catalog, values))
}

impl Catalog {
    fn table(&self, value: &ScalarValue) -> Result<Option<&Relation>> {
        Ok(self.oid(Kind::Class, value)?.and_then(|oid| self.relation(oid.into())))
    }

    /// The id of an object that is given by its id or its name.
    fn oid(&self, kind: Kind, value: &ScalarValue) -> Result<Option<i32>> {
        match value.try_as_str().flatten() {
            Some(name) => {
                let oid = name.parse().ok().or_else(|| self.oid_named(kind, name));
                oid.map(Some).ok_or_else(|| exec_datafusion_err!("\"{name}\" does not exist"))
            }
            None => Ok(integer(std::slice::from_ref(value), 0)?.and_then(|oid| oid.try_into().ok())),
        }
    }

    fn oid_named(&self, kind: Kind, name: &str) -> Option<i32> {
        let words = || {
            let words = Parser::new(&PostgreSqlDialect {})
                .try_with_sql(name)
                .ok()?
                .parse_multipart_identifier()
                .ok()?;
            Some(words.iter().map(folded).collect::<Vec<_>>())
        };
        let among = |all: &[(&str, i32)]| {
            words().and_then(|words| all.iter().find(|one| words == [one.0]).map(|one| one.1))
        };
        match kind {
            Kind::Type => type_named(name).map(|kind| kind.oid() as i32),
            Kind::Namespace => among(&SCHEMAS),
            Kind::Role => among(&self.roles()),
            Kind::Class => {
                let mut words = words()?;
                let (name, schema) = (words.pop()?, words.pop());
                let is_in =
                    |own: &str| schema.as_ref().map_or_else(|| self.is_visible(own), |schema| schema == own);
                self.relations.iter().find(|one| one.name == name && is_in(one.schema)).map(|one| one.oid)
            }
        }
    }

    fn name(&self, kind: Kind, oid: i64) -> Option<String> {
        let among =
            |all: &[(&str, i32)]| all.iter().find(|one| i64::from(one.1) == oid).map(|one| quoted(one.0));
        match kind {
            Kind::Type => type_of(oid).as_ref().map(type_name),
            Kind::Namespace => among(&SCHEMAS),
            Kind::Role => among(&self.roles()),
            Kind::Class => self.relation(oid).map(|table| match self.is_visible(table.schema) {
                true => quoted(&table.name),
                false => format!("{}.{}", table.schema, quoted(&table.name)),
            }),
        }
    }
}

fn type_of(oid: i64) -> Option<Type> {
    Type::from_oid(oid.try_into().ok()?)
}

fn format_type(oid: i64, modifier: i64) -> String {
    let Some(kind) = type_of(oid) else { return if oid == 0 { "-" } else { "???" }.into() };
    let name = type_name(&kind);
    // A length is stored with four added.
    match (name.trim_end_matches("[]"), if name.ends_with("[]") { "[]" } else { "" }, modifier) {
        (name @ ("character" | "character varying"), list, 4..) => format!("{name}({}){list}", modifier - 4),
        ("numeric", list, 4..) => {
            format!("numeric({},{}){list}", (modifier - 4) >> 16, (modifier - 4) & 0xffff)
        }
        (.., 0..) if name.starts_with("time") => name.replacen(' ', &format!("({modifier}) "), 1),
        _ => name,
    }
}

fn pretty_size(bytes: i64) -> String {
    let mut unit = ("bytes", 1);
    let size = |each: i128| (i128::from(bytes).abs() + each / 2) / each;
    for name in ["kB", "MB", "GB", "TB", "PB"] {
        if size(unit.1) >= 10 * 1024 {
            unit = (name, unit.1 * 1024);
        }
    }
    format!("{} {}", size(unit.1) * i128::from(bytes.signum()), unit.0)
}
