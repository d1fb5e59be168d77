//! `generate_series`, for bounds of any integer type. DataFusion's takes only `bigint`.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::Result;
use datafusion::functions_table::generate_series::GenerateSeriesFunc;
use datafusion::logical_expr::{Expr, lit};

#[derive(Debug)]
pub(super) struct Series;

impl TableFunctionImpl for Series {
    fn call_with_args(&self, call: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let bounds = call.exprs().iter().map(|bound| match bound {
            Expr::Literal(value, _) if value.data_type().is_integer() => {
                value.cast_to(&DataType::Int64).map(lit)
            }
            other => Ok(other.clone()),
        });
        let bounds = bounds.collect::<Result<Vec<_>>>()?;
        GenerateSeriesFunc {}.call_with_args(TableFunctionArgs::new(&bounds, call.session()))
    }
}
