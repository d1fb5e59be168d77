//! Makes a function of a closure.

use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, exec_err, plan_err};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

type Returns = Box<dyn Fn(&[DataType]) -> Result<DataType> + Send + Sync>;
type Body = Box<dyn Fn(&ScalarFunctionArgs) -> Result<ArrayRef> + Send + Sync>;

struct Function {
    name: String,
    signature: Signature,
    counts: RangeInclusive<usize>,
    returns: Returns,
    body: Body,
    /// Set for an [`adapter`]: whether it has anything to do for this type.
    adapts: Option<fn(&DataType) -> bool>,
}

fn function(name: &str, counts: RangeInclusive<usize>, returns: Returns, body: Body) -> Function {
    let signature = match counts.end() {
        0 => Signature::nullary(Volatility::Stable),
        _ => Signature::variadic_any(Volatility::Stable),
    };
    Function { name: name.into(), signature, counts, returns, body, adapts: None }
}

/// A function of whole columns.
pub(super) fn by_column(
    name: &str,
    counts: RangeInclusive<usize>,
    returns: impl Fn(&[DataType]) -> Result<DataType> + Send + Sync + 'static,
    body: impl Fn(&ScalarFunctionArgs) -> Result<ArrayRef> + Send + Sync + 'static,
) -> ScalarUDF {
    function(name, counts, Box::new(returns), Box::new(body)).into()
}

/// A function of one row's values, which may be NULL. `None` is NULL.
pub(crate) fn by_row<T: Into<ScalarValue>>(
    name: &str,
    counts: RangeInclusive<usize>,
    returns: DataType,
    body: impl Fn(&[ScalarValue]) -> Result<Option<T>> + Send + Sync + 'static,
) -> ScalarUDF {
    let rows = move |call: &ScalarFunctionArgs| {
        let null = ScalarValue::try_new_null(call.return_type())?;
        let results = (0..call.number_rows).map(|row| {
            let values = call.args.iter().map(|argument| match argument {
                ColumnarValue::Array(column) => ScalarValue::try_from_array(column, row),
                ColumnarValue::Scalar(value) => Ok(value.clone()),
            });
            Ok(body(&values.collect::<Result<Vec<_>>>()?)?.map_or(null.clone(), Into::into))
        });
        match call.number_rows {
            0 => Ok(new_empty_array(call.return_type())),
            _ => ScalarValue::iter_to_array(results.collect::<Result<Vec<_>>>()?),
        }
    };
    by_column(name, counts, move |_| Ok(returns.clone()), rows)
}

pub(super) fn constant(name: &str, value: impl Into<ScalarValue>) -> ScalarUDF {
    let value = value.into();
    by_row(name, 0..=0, value.data_type(), move |_| Ok(Some(value.clone())))
}

/// A function that converts values of the types that it `adapts`, and is planned away for any other. It
/// leaves no mark in a column's name.
pub(super) fn adapter(
    name: &str,
    adapts: fn(&DataType) -> bool,
    returns: fn(&DataType) -> DataType,
    convert: impl Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync + 'static,
) -> ScalarUDF {
    let returns =
        move |kinds: &[DataType]| Ok(if adapts(&kinds[0]) { returns(&kinds[0]) } else { kinds[0].clone() });
    let body = move |call: &ScalarFunctionArgs| {
        let column = call.args[0].to_array(call.number_rows)?;
        if adapts(column.data_type()) { convert(&column) } else { Ok(column) }
    };
    Function { adapts: Some(adapts), ..function(name, 1..=1, Box::new(returns), Box::new(body)) }.into()
}

/// The argument at `index`, unless it is NULL or missing.
pub(crate) fn text(values: &[ScalarValue], index: usize) -> Result<Option<&str>> {
    match values.get(index).filter(|value| !value.is_null()) {
        Some(value) => value.try_as_str().map_or_else(|| exec_err!("expected text, and found {value}"), Ok),
        None => Ok(None),
    }
}

/// Like [`text`].
pub(crate) fn integer(values: &[ScalarValue], index: usize) -> Result<Option<i64>> {
    match values.get(index).map(|value| value.cast_to(&DataType::Int64)).transpose()? {
        Some(ScalarValue::Int64(number)) => Ok(number),
        _ => Ok(None),
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        let names: Vec<_> = arguments.iter().map(|argument| argument.schema_name().to_string()).collect();
        Ok(if self.adapts.is_some() { names.concat() } else { format!("{}({})", self.name, names.join(",")) })
    }

    fn return_type(&self, kinds: &[DataType]) -> Result<DataType> {
        if !self.counts.contains(&kinds.len()) {
            return plan_err!("{} does not take {} arguments", self.name, kinds.len());
        }
        (self.returns)(kinds)
    }

    fn simplify(&self, mut arguments: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        Ok(match (self.adapts, arguments.as_slice()) {
            (Some(adapts), [value]) if context.get_data_type(value).is_ok_and(|kind| !adapts(&kind)) => {
                ExprSimplifyResult::Simplified(arguments.remove(0))
            }
            _ => ExprSimplifyResult::Original(arguments),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        (self.body)(&call).map(ColumnarValue::Array)
    }
}

impl Debug for Function {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.name)
    }
}

/// A statement has one function of each name.
impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
