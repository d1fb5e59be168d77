//! Which columns and rows of a file to read.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, BooleanArray, BooleanBufferBuilder, Int32DictionaryArray, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use datafusion::physical_plan::PhysicalExpr;

use crate::{Result, batch};

pub(crate) type KeySet = Arc<BTreeSet<String>>;

/// A set of case ids. By default it has them all.
#[derive(Debug, Clone, Default)]
pub(crate) struct Keys {
    pub(crate) from: Option<String>,
    pub(crate) before: Option<String>,
    pub(crate) only: Option<KeySet>,
    pub(crate) except: Vec<KeySet>,
}

impl Keys {
    pub(crate) fn only(keys: impl Into<KeySet>) -> Self {
        Self { only: Some(keys.into()), ..Self::default() }
    }

    pub(crate) fn without(mut self, keys: &KeySet) -> Self {
        self.except.push(keys.clone());
        self
    }

    /// Those of these that are among `keys`.
    pub(crate) fn among(&self, keys: &KeySet) -> Self {
        let both = self.only.as_ref().map(|only| Arc::new(only.intersection(keys).cloned().collect()));
        Self { only: both.or(Some(keys.clone())), ..self.clone() }
    }

    /// The case at which part `index` of `count` begins. Ids are hashes, so parts are about equal.
    pub(crate) fn split_point(index: usize, count: usize) -> String {
        format!("{:016x}", ((index as u128) << 64) / count as u128)
    }

    /// These cases, within part `index` of `count`.
    pub(crate) fn part(&self, index: usize, count: usize) -> Self {
        let edge = |index| (0 < index && index < count).then(|| Self::split_point(index, count));
        Self { from: edge(index), before: edge(index + 1), ..self.clone() }
    }

    pub(crate) fn contains(&self, key: &str) -> bool {
        self.may_have(key, key) && !self.except.iter().any(|except| except.contains(key))
    }

    pub(crate) fn is_all(&self) -> bool {
        self.from.is_none() && self.before.is_none() && self.only.is_none() && self.except.is_empty()
    }

    /// Whether any key from `least` to `greatest` may be among these.
    pub(super) fn may_have(&self, least: &str, greatest: &str) -> bool {
        self.from.as_deref().is_none_or(|from| from <= greatest)
            && self.before.as_deref().is_none_or(|before| least < before)
            && self.only.as_ref().is_none_or(|only| meets(only, least, greatest))
    }

    /// Whether every key from `least` to `greatest` is.
    pub(super) fn has_all(&self, least: &str, greatest: &str) -> bool {
        self.only.is_none()
            && self.may_have(least, least)
            && self.may_have(greatest, greatest)
            && !self.except.iter().any(|except| meets(except, least, greatest))
    }

    /// The rows of these cases, from ids in a dictionary. A null stays, for the reader to refuse.
    pub(super) fn mask(&self, ids: &Int32DictionaryArray) -> BooleanArray {
        let (values, mut mask) = (ids.values().as_string::<i32>(), BooleanBufferBuilder::new(ids.len()));
        for same in batch::codes(ids).chunk_by(|a, b| a == b) {
            let code = usize::try_from(same[0]).ok();
            mask.append_n(same.len(), code.is_none_or(|code| self.contains(values.value(code))));
        }
        mask.finish().into()
    }
}

fn meets(keys: &BTreeSet<String>, least: &str, greatest: &str) -> bool {
    let mut later = keys.range::<str, _>((Bound::Included(least), Bound::Unbounded));
    later.next().is_some_and(|key| key.as_str() <= greatest)
}

/// A filter that is applied while a file is decoded.
#[derive(Debug, Clone)]
pub(crate) struct Predicate {
    pub(super) columns: SchemaRef,
    filter: Expr,
    test: Arc<dyn PhysicalExpr>,
    pub(super) pruning: Option<Arc<PruningPredicate>>,
    /// Whether its reader filters the rows again, so that some which fail may be given.
    pub(super) is_hint: bool,
}

impl Predicate {
    pub(crate) fn new(filter: Expr, table: &Schema) -> Result<Self> {
        static PLANNER: LazyLock<SessionState> = LazyLock::new(|| SessionStateBuilder::new().build());
        let used = filter.column_refs();
        let columns = batch::only(table, |name| used.iter().any(|column| column.name == name));
        let test = PLANNER.create_physical_expr(filter.clone(), &DFSchema::try_from(columns.clone())?)?;
        let pruning = PruningPredicateBuilder::new().with_file_schema(columns.clone()).build(test.clone());
        Ok(Self { columns, filter, test, pruning, is_hint: false })
    }

    pub(crate) fn hint(self) -> Self {
        Self { is_hint: true, ..self }
    }

    /// The rows that pass those of its terms which read only columns that the rows have.
    pub(crate) fn partial_mask(&self, rows: &RecordBatch) -> Result<BooleanArray> {
        let applies = |term: &&Expr| {
            term.column_refs().iter().all(|column| batch::has(rows.schema_ref(), &column.name))
        };
        match conjunction(split_conjunction(&self.filter).into_iter().filter(applies).cloned()) {
            Some(terms) => Self::new(terms, &self.columns)?.mask(rows),
            None => Ok(batch::mask(rows.num_rows(), |_| true)),
        }
    }

    /// The columns that it reads.
    pub(crate) fn columns(&self) -> &SchemaRef {
        &self.columns
    }

    pub(crate) fn mask(&self, rows: &RecordBatch) -> Result<BooleanArray> {
        let mask = self.test.evaluate(&batch::conform(rows, &self.columns)?)?.into_array(rows.num_rows())?;
        let mask = mask.as_boolean();
        Ok(match arrow::array::Array::nulls(mask) {
            Some(nulls) => (mask.values() & nulls.inner()).into(),
            None => mask.clone(),
        })
    }
}

/// The part of a file that is wanted.
#[derive(Debug, Clone)]
pub(crate) struct Selection {
    pub(crate) columns: SchemaRef,
    /// Whether the file is sorted by `case_id`. Reading checks that, if it is among `columns`.
    pub(crate) by_case: bool,
    /// The wanted cases of such a file.
    pub(crate) keys: Keys,
    pub(crate) predicate: Option<Predicate>,
    /// Whether a column that the file lacks is null. Otherwise it is an error.
    pub(crate) lenient: bool,
}

impl Selection {
    /// These columns of every row.
    pub(crate) fn all(columns: &SchemaRef) -> Self {
        Self {
            columns: columns.clone(),
            by_case: false,
            keys: Keys::default(),
            predicate: None,
            lenient: false,
        }
    }

    pub(crate) fn of_cases(columns: &SchemaRef, keys: Keys) -> Self {
        Self { by_case: true, keys, ..Self::all(columns) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_case_is_in_exactly_one_part() {
        for case in ["0000000000000000", "5555555555555554", "5555555555555555", "ffffffffffffffff"] {
            assert_eq!(
                (0..3).filter(|&part| Keys::default().part(part, 3).contains(case)).count(),
                1,
                "{case}"
            );
        }
    }

    #[test]
    fn a_row_group_is_skipped_or_taken_whole_only_when_that_is_safe() {
        let some = Arc::new(BTreeSet::from(["c".to_owned()]));
        assert!(Keys::only(some.clone()).may_have("a", "d") && !Keys::only(some.clone()).may_have("d", "f"));
        let others = Keys::default().without(&some);
        assert!(others.has_all("d", "f") && !others.has_all("a", "d") && !others.contains("c"));
    }
}
