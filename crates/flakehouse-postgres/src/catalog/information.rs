//! The tables of `information_schema`. For any other, such as `df_settings`, DataFusion's own answers.

use arrow::datatypes::{DataType, Field};
use datafusion_postgres::pgwire::api::Type;
use serde_json::{Value, json};

use super::listing::Definition;
use super::relations::{Catalog, Relation, SCHEMAS};
use crate::wire::{sent_as, type_name, wire_type};

pub(super) const TABLES: &[Definition] = &[
    ("check_constraints", "constraint_catalog constraint_schema constraint_name check_clause", None),
    (
        "columns",
        "table_catalog table_schema table_name column_name ordinal_position:int4 column_default is_nullable data_type \
        character_maximum_length:int4 character_octet_length:int4 numeric_precision:int4 numeric_precision_radix:int4 \
        numeric_scale:int4 datetime_precision:int4 interval_type interval_precision:int4 character_set_catalog \
        character_set_schema character_set_name collation_catalog collation_schema collation_name domain_catalog \
        domain_schema domain_name udt_catalog udt_schema=pg_catalog udt_name scope_catalog scope_schema scope_name \
        maximum_cardinality:int4 dtd_identifier is_self_referencing=NO is_identity=NO identity_generation \
        identity_start identity_increment identity_maximum identity_minimum identity_cycle=NO is_generated=NEVER \
        generation_expression is_updatable=NO",
        Some(|catalog| {
            catalog.columns().map(|(table, number, field)| column(catalog, table, number, field)).collect()
        }),
    ),
    (
        "constraint_column_usage",
        "table_catalog table_schema table_name column_name constraint_catalog constraint_schema constraint_name",
        None,
    ),
    (
        "constraint_table_usage",
        "table_catalog table_schema table_name constraint_catalog constraint_schema constraint_name",
        None,
    ),
    (
        "key_column_usage",
        "constraint_catalog constraint_schema constraint_name table_catalog table_schema table_name column_name \
        ordinal_position:int4 position_in_unique_constraint:int4",
        None,
    ),
    (
        "referential_constraints",
        "constraint_catalog constraint_schema constraint_name unique_constraint_catalog unique_constraint_schema \
        unique_constraint_name match_option update_rule delete_rule",
        None,
    ),
    (
        "schemata",
        "catalog_name schema_name schema_owner=flakehouse default_character_set_catalog default_character_set_schema \
        default_character_set_name sql_path",
        Some(|catalog| {
            SCHEMAS
                .map(|(name, _)| json!({"catalog_name": catalog.settings.database, "schema_name": name}))
                .into()
        }),
    ),
    (
        "sequences",
        "sequence_catalog sequence_schema sequence_name data_type numeric_precision:int4 numeric_precision_radix:int4 \
        numeric_scale:int4 start_value minimum_value maximum_value increment cycle_option",
        None,
    ),
    (
        "table_constraints",
        "constraint_catalog constraint_schema constraint_name table_catalog table_schema table_name constraint_type \
        is_deferrable initially_deferred enforced nulls_distinct",
        None,
    ),
    (
        "table_privileges",
        "grantor=flakehouse grantee=PUBLIC table_catalog table_schema table_name privilege_type=SELECT \
        is_grantable=NO with_hierarchy=YES",
        Some(tables),
    ),
    (
        "tables",
        "table_catalog table_schema table_name table_type self_referencing_column_name reference_generation \
        user_defined_type_catalog user_defined_type_schema user_defined_type_name is_insertable_into=NO is_typed=NO \
        commit_action",
        Some(tables),
    ),
    (
        "triggers",
        "trigger_catalog trigger_schema trigger_name event_manipulation event_object_catalog event_object_schema \
        event_object_table action_order:int4 action_condition action_statement action_orientation action_timing",
        None,
    ),
    (
        "views",
        "table_catalog table_schema table_name view_definition check_option=NONE is_updatable=NO \
        is_insertable_into=NO is_trigger_updatable=NO is_trigger_deletable=NO is_trigger_insertable_into=NO definition",
        Some(|catalog| {
            catalog.relations.iter().filter(|one| one.is_view).map(|one| table(catalog, one)).collect()
        }),
    ),
];

fn tables(catalog: &Catalog) -> Vec<Value> {
    catalog.relations.iter().map(|one| table(catalog, one)).collect()
}

/// `definition` is DataFusion's name, which the other ways to run SQL have.
fn table(catalog: &Catalog, table: &Relation) -> Value {
    json!({
        "table_catalog": catalog.settings.database, "table_schema": table.schema, "table_name": table.name,
        "table_type": if table.is_view { "VIEW" } else { "BASE TABLE" },
        "view_definition": table.definition(), "definition": table.definition(),
    })
}

fn column(catalog: &Catalog, table: &Relation, number: usize, field: &Field) -> Value {
    let kind = wire_type(field);
    let (precision, radix, scale) = match (&kind, sent_as(field.data_type())) {
        (&Type::INT2, _) => (Some(16), Some(2), Some(0)),
        (&Type::INT4, _) => (Some(32), Some(2), Some(0)),
        (&Type::INT8, _) => (Some(64), Some(2), Some(0)),
        (&Type::FLOAT4, _) => (Some(24), Some(2), None),
        (&Type::FLOAT8, _) => (Some(53), Some(2), None),
        (_, Some(DataType::Decimal128(precision, scale))) => (Some(precision), Some(10), Some(scale)),
        _ => (None, None, None),
    };
    json!({
        "table_catalog": catalog.settings.database, "table_schema": table.schema, "table_name": table.name,
        "column_name": field.name(), "ordinal_position": number, "dtd_identifier": number.to_string(),
        "is_nullable": if field.is_nullable() { "YES" } else { "NO" },
        "data_type": if kind.name().starts_with('_') { "ARRAY".into() } else { type_name(&kind) },
        "udt_catalog": catalog.settings.database, "udt_name": kind.name(),
        "numeric_precision": precision, "numeric_precision_radix": radix, "numeric_scale": scale,
        "datetime_precision": field.data_type().is_temporal().then_some(if kind == Type::DATE { 0 } else { 6 }),
    })
}
