//! The tables of `pg_catalog` that tell of the store, and those that the library lacks.

use serde_json::{Value, json};

use super::PUBLIC;
use super::listing::{Definition, stock_oid};
use super::relations::{Catalog, OWNER, Relation, SCHEMAS};
use crate::wire::{type_size, wire_type};

const ROLE: &str = "oid:oid rolname rolsuper:bool=false rolinherit:bool=true rolcreaterole:bool=false \
    rolcreatedb:bool=false rolcanlogin:bool=true rolreplication:bool=false rolconnlimit:int4=-1 rolpassword \
    rolvaliduntil:time rolbypassrls:bool=false rolconfig:list";

pub(super) const TABLES: &[Definition] = &[
    (
        "pg_attribute",
        "attrelid:oid attname atttypid:oid attlen:int2 attnum:int2 attcacheoff:int4=-1 atttypmod:int4=-1 \
        attndims:int2 attbyval:bool attalign=i attstorage=p attcompression= attnotnull:bool atthasdef:bool=false \
        atthasmissing:bool=false attidentity= attgenerated= attisdropped:bool=false attislocal:bool=true \
        attinhcount:int2=0 attstattarget:int2=-1 attcollation:oid=0 attacl:list attoptions:list attfdwoptions:list \
        attmissingval",
        Some(attributes),
    ),
    ("pg_authid", ROLE, Some(roles)),
    (
        "pg_class",
        "oid:oid relname relnamespace:oid reltype:oid=0 reloftype:oid=0 relowner:oid=10 relam:oid=0 \
        relfilenode:oid=0 reltablespace:oid=0 relpages:int4=0 reltuples:float4=-1 relallvisible:int4=0 \
        reltoastrelid:oid=0 relhasindex:bool=false relisshared:bool=false relpersistence=p relkind relnatts:int2 \
        relchecks:int2=0 relhasrules:bool=false relhastriggers:bool=false relhassubclass:bool=false \
        relrowsecurity:bool=false relforcerowsecurity:bool=false relispopulated:bool=true relreplident=d \
        relispartition:bool=false relrewrite:oid=0 relfrozenxid:int4=0 relminmxid:int4=0 \
        relacl:list=[\"=r/flakehouse\"] reloptions:list relpartbound",
        Some(classes),
    ),
    (
        "pg_database",
        "oid:oid=5 datname datdba:oid=10 encoding:int4=6 datlocprovider=c datistemplate:bool=false \
        datallowconn:bool=true datconnlimit:int4=-1 datfrozenxid:int4=0 datminmxid:int4=0 dattablespace:oid=1663 \
        datcollate=C datctype=C.UTF-8 daticulocale daticurules datcollversion datacl:list",
        Some(|catalog| vec![json!({"datname": catalog.settings.database})]),
    ),
    ("pg_description", "objoid:oid classoid:oid objsubid:int4=0 description", Some(descriptions)),
    ("pg_indexes", "schemaname tablename indexname tablespace indexdef", None),
    (
        "pg_namespace",
        "oid:oid nspname nspowner:oid=10 nspacl:list=[\"=U/flakehouse\"]",
        Some(|_| SCHEMAS.map(|(name, oid)| json!({"oid": oid, "nspname": name})).into()),
    ),
    ("pg_roles", ROLE, Some(roles)),
    (
        "pg_sequences",
        "schemaname sequencename sequenceowner data_type start_value:int8 min_value:int8 max_value:int8 \
        increment_by:int8 cycle:bool cache_size:int8 last_value:int8",
        None,
    ),
    (
        "pg_settings",
        "name setting unit category short_desc extra_desc context vartype source min_val max_val enumvals:list \
        boot_val reset_val sourcefile sourceline:int4 pending_restart:bool=false",
        Some(settings),
    ),
    (
        "pg_stat_user_tables",
        "relid:oid schemaname relname seq_scan:int8 last_seq_scan:time seq_tup_read:int8 idx_scan:int8 \
        last_idx_scan:time idx_tup_fetch:int8 n_tup_ins:int8 n_tup_upd:int8 n_tup_del:int8 n_tup_hot_upd:int8 \
        n_tup_newpage_upd:int8 n_live_tup:int8 n_dead_tup:int8 n_mod_since_analyze:int8 n_ins_since_vacuum:int8 \
        last_vacuum:time last_autovacuum:time last_analyze:time last_autoanalyze:time vacuum_count:int8 \
        autovacuum_count:int8 analyze_count:int8 autoanalyze_count:int8",
        Some(|catalog| {
            let tables = catalog.relations.iter().filter(|one| one.schema == PUBLIC && !one.is_view);
            tables
                .map(|one| json!({"relid": one.oid, "schemaname": one.schema, "relname": one.name}))
                .collect()
        }),
    ),
    (
        "pg_tables",
        "schemaname tablename tableowner=flakehouse tablespace hasindexes:bool=false hasrules:bool=false \
        hastriggers:bool=false rowsecurity:bool=false",
        Some(|catalog| {
            let tables = catalog.relations.iter().filter(|one| !one.is_view);
            tables.map(|one| json!({"schemaname": one.schema, "tablename": one.name})).collect()
        }),
    ),
    (
        "pg_user",
        "usename usesysid:oid usecreatedb:bool=false usesuper:bool=false userepl:bool=false \
        usebypassrls:bool=false passwd valuntil:time useconfig:list",
        Some(|catalog| {
            catalog.roles().iter().map(|(name, oid)| json!({"usename": name, "usesysid": oid})).collect()
        }),
    ),
    (
        "pg_views",
        "schemaname viewname viewowner definition",
        Some(|catalog| {
            let view = |one: &Relation| json!({"schemaname": one.schema, "viewname": one.name, "viewowner": OWNER.0, "definition": one.definition()});
            catalog.relations.iter().filter(|one| one.is_view).map(view).collect()
        }),
    ),
];

fn attributes(catalog: &Catalog) -> Vec<Value> {
    let rows = catalog.columns().map(|(relation, number, field)| {
        let kind = wire_type(field);
        json!({
            "attrelid": relation.oid, "attname": field.name(), "attnum": number, "attnotnull": !field.is_nullable(),
            "atttypid": kind.oid(), "attlen": type_size(&kind), "attbyval": (1..=8).contains(&type_size(&kind)),
            "attndims": u8::from(kind.name().starts_with('_')),
        })
    });
    rows.collect()
}

fn classes(catalog: &Catalog) -> Vec<Value> {
    let rows = catalog.relations.iter().map(|one| {
        json!({
            "oid": one.oid, "relname": one.name, "relnamespace": one.schema_oid(),
            "relkind": if one.is_view { "v" } else { "r" }, "relnatts": one.fields().count(),
        })
    });
    rows.collect()
}

fn descriptions(catalog: &Catalog) -> Vec<Value> {
    let row = |one: &Relation| {
        Some(json!({"objoid": one.oid, "classoid": stock_oid("pg_class"), "description": one.description()?}))
    };
    catalog.relations.iter().filter_map(row).collect()
}

fn roles(catalog: &Catalog) -> Vec<Value> {
    catalog.roles().iter().map(|(name, oid)| json!({"oid": oid, "rolname": name})).collect()
}

fn settings(catalog: &Catalog) -> Vec<Value> {
    let rows = catalog.settings.all().map(|(name, value, default)| {
        let source = if value == default { "default" } else { "session" };
        json!({"name": name, "setting": value, "boot_val": default, "source": source})
    });
    rows.collect()
}
