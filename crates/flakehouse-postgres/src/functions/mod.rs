//! Postgres's functions, where DataFusion has none or one that answers otherwise.

mod adapters;
mod define;
mod numbers;
mod pattern;
mod series;
mod text;
mod time;
mod zones;

use datafusion::prelude::SessionContext;
use datafusion_postgres::datafusion_pg_catalog::pg_catalog::{array_bounds_udf, quote_ident_udf};
use datafusion_postgres::datafusion_pg_functions::numeric::{aliases, div, mod_op, width_bucket};
pub(super) use define::{by_row, integer, text};
pub(super) use pattern::is_strftime;

use super::session::Settings;

pub(super) fn register(context: &SessionContext, settings: &Settings) {
    let borrowed = [
        aliases::create_ceiling_udf(),
        aliases::create_sign_udf(),
        array_bounds_udf::create_array_lower_udf(),
        array_bounds_udf::create_array_upper_udf(),
        div::create_div_udf(),
        mod_op::create_mod_udf(),
        quote_ident_udf::create_parse_ident_udf(),
        width_bucket::create_width_bucket_udf(),
    ];
    let own = [adapters::all(settings), text::all(settings), time::all(settings.zone())];
    for function in borrowed.into_iter().chain(own.into_iter().flatten()) {
        context.register_udf(function);
    }
    context.register_udtf("generate_series", std::sync::Arc::new(series::Series));
    context.add_analyzer_rule(std::sync::Arc::new(zones::Times(settings.zone())));
}
