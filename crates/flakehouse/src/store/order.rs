//! The order of a file of attempts: by case, launch and attempt. Integers stand in for the text keys.

use arrow::array::{Array, ArrayData, AsArray, RecordBatch};
use arrow::datatypes::Int32Type;
use datafusion::common::HashMap;

use super::manifest::LaunchKey;
use crate::{Result, batch};

/// Sorts attempts into the order of a stored file.
pub(crate) fn sort(rows: RecordBatch) -> Result<RecordBatch> {
    Ok(batch::pick(&rows, &Sorted::attempts(&rows).rows)?)
}

/// A `case_id` as a number that sorts like it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct CaseKey(u64);

impl CaseKey {
    fn of(case_id: &str) -> Self {
        Self(u64::from_str_radix(case_id, 16).unwrap_or(0))
    }

    /// The case of each row.
    fn column(rows: &RecordBatch) -> Vec<Self> {
        let ids = batch::text(rows, "case_id");
        let mut keys = Vec::with_capacity(rows.num_rows());
        for run in ids.views().chunk_by(|a, b| a == b) {
            keys.resize(keys.len() + run.len(), Self::of(ids.value(keys.len())));
        }
        keys
    }
}

/// The distinct launches of a batch, in order of first appearance.
pub(crate) struct Launches<'a> {
    /// Each launch's id and environment.
    pub(crate) keys: Vec<(&'a str, &'a str)>,
    /// Each row's index into `keys`.
    pub(crate) of_row: Vec<u32>,
}

impl<'a> Launches<'a> {
    pub(crate) fn of(rows: &'a RecordBatch) -> Self {
        if rows["launch_id"].as_any_dictionary_opt().is_some() {
            return Self::of_codes(rows);
        }
        let (ids, environments) = (batch::text(rows, "launch_id"), batch::text(rows, "environment"));
        let mut keys = Vec::new();
        let mut by_text = HashMap::new();
        // Rows decoded from one dictionary have equal views, and case after case lists the same
        // launches in the same order, so the text is seldom hashed.
        let mut last_view: Vec<(u128, u128)> = Vec::new();
        let mut successor: Vec<u32> = Vec::new();
        let mut previous = 0;
        let views = ids.views().iter().copied().zip(environments.views().iter().copied());
        let of_row = views.enumerate().map(|(row, view)| {
            let guess = successor.get(previous).filter(|&&guess| last_view[guess as usize] == view);
            let launch = guess.copied().unwrap_or_else(|| {
                let key = (ids.value(row), environments.value(row));
                let launch = *by_text.entry(key).or_insert_with(|| {
                    keys.push(key);
                    last_view.push(view);
                    successor.push(0);
                    keys.len() as u32 - 1
                });
                last_view[launch as usize] = view;
                successor[previous] = launch;
                launch
            });
            previous = launch as usize;
            launch
        });
        let of_row = of_row.collect();
        Self { keys, of_row }
    }

    fn of_codes(rows: &'a RecordBatch) -> Self {
        let (mut keys, mut by_text) = (Vec::new(), HashMap::new());
        let of_row = LaunchCodes::default().numbers(rows, |key| {
            *by_text.entry(key).or_insert_with(|| {
                keys.push(key);
                keys.len() as u32 - 1
            })
        });
        Self { keys, of_row }
    }

    pub(crate) fn owned(&self) -> impl Iterator<Item = LaunchKey> {
        self.keys
            .iter()
            .map(|&(id, environment)| LaunchKey { launch_id: id.into(), environment: environment.into() })
    }

    /// The earliest of `times` for each launch.
    pub(crate) fn earliest(&self, times: &[i64]) -> Vec<i64> {
        let mut earliest = vec![i64::MAX; self.keys.len()];
        for (&launch, &time) in self.of_row.iter().zip(times) {
            earliest[launch as usize] = time.min(earliest[launch as usize]);
        }
        earliest
    }

    /// Each launch's place in time order.
    fn ranks(&self, times: &[i64]) -> Vec<u32> {
        let earliest = self.earliest(times);
        let mut order: Vec<usize> = (0..self.keys.len()).collect();
        order.sort_by_key(|&launch| (earliest[launch], self.keys[launch]));
        let mut ranks = vec![0; order.len()];
        for (rank, launch) in order.into_iter().enumerate() {
            ranks[launch] = rank as u32;
        }
        ranks
    }
}

/// Numbers the launches of batches whose text is in dictionaries. The batches of a row group share
/// those, so it asks for a launch's number about once a row group.
#[derive(Default)]
pub(crate) struct LaunchCodes {
    dictionaries: Option<[ArrayData; 2]>,
    /// Each remembers the last pair of codes that fell on it.
    slots: Vec<((i32, i32), u32)>,
}

impl LaunchCodes {
    /// Each row's launch, by the `number` of its id and environment.
    pub(crate) fn numbers<'a>(
        &mut self,
        rows: &'a RecordBatch,
        mut number: impl FnMut((&'a str, &'a str)) -> u32,
    ) -> Vec<u32> {
        let columns = ["launch_id", "environment"].map(|name| rows[name].as_dictionary::<Int32Type>());
        let [ids, environments] = columns.map(|column| column.values().as_string::<i32>());
        let (own, width) = ([ids.to_data(), environments.to_data()], environments.len());
        if !self.dictionaries.as_ref().is_some_and(|last| own.iter().zip(last).all(|(a, b)| a.ptr_eq(b))) {
            self.slots = vec![((-1, -1), 0); (ids.len() * width).min(1 << 16).next_power_of_two()];
            self.dictionaries = Some(own);
        }
        let (last, slots) = (self.slots.len() - 1, &mut self.slots[..]);
        let pairs = columns[0].keys().values().iter().zip(columns[1].keys().values());
        let numbers = pairs.map(move |(&id, &environment)| {
            let slot = &mut slots[(id as usize * width + environment as usize) & last];
            if slot.0 != (id, environment) {
                let key = (ids.value(id as usize), environments.value(environment as usize));
                *slot = ((id, environment), number(key));
            }
            slot.1
        });
        numbers.collect()
    }
}

/// The rows of a batch that `test` accepts by their launch.
pub(crate) fn retain_launches(rows: &RecordBatch, test: impl Fn(&LaunchKey) -> bool) -> Result<RecordBatch> {
    let launches = Launches::of(rows);
    let kept: Vec<bool> = launches.owned().map(|launch| test(&launch)).collect();
    batch::retain(rows, |row| kept[launches.of_row[row] as usize])
}

/// Rows in order of case, launch and a tie-break; rows that are equal in all three keep their order.
pub(crate) struct Sorted {
    /// The row at each position.
    pub(crate) rows: Vec<u32>,
    keys: Vec<u128>,
}

impl Sorted {
    /// Sorts attempts, so that those of one case run are adjacent and in order.
    pub(crate) fn attempts(rows: &RecordBatch) -> Self {
        let number = |name: &str| rows[name].as_primitive::<Int32Type>().values();
        let (runs, attempts) = (number("run_attempt"), number("attempt"));
        let tie = |row: usize| (runs[row] as u32) << 16 | attempts[row] as u32;
        let (cases, launches) = (CaseKey::column(rows), Launches::of(rows));
        let ranks = launches.ranks(batch::times(rows));
        let key = |(row, (case, &launch)): (usize, (&CaseKey, &u32))| {
            u128::from(case.0) << 64 | u128::from(ranks[launch as usize]) << 32 | u128::from(tie(row))
        };
        let keys: Vec<u128> = cases.iter().zip(&launches.of_row).enumerate().map(key).collect();
        let mut rows: Vec<u32> = (0..keys.len() as u32).collect();
        rows.sort_by_key(|&row| keys[row as usize]);
        Self { rows, keys }
    }

    /// Whether two rows are equal in case, launch and tie-break.
    pub(crate) fn same(&self, a: u32, b: u32) -> bool {
        self.keys[a as usize] == self.keys[b as usize]
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int32DictionaryArray};

    use super::*;

    #[test]
    fn a_launch_is_looked_up_once_a_dictionary() {
        let coded = |texts: [&str; 4]| Arc::new(Int32DictionaryArray::from_iter(texts)) as ArrayRef;
        let environments = coded(["1", "2", "1", "2"]);
        let [first, second] = [["1"; 4], ["2"; 4]].map(|ids| {
            RecordBatch::try_from_iter([("launch_id", coded(ids)), ("environment", environments.clone())])
                .unwrap()
        });
        let (mut codes, mut lookups) = (LaunchCodes::default(), 0);
        let numbers = [first.slice(0, 2), first.slice(2, 2), second].map(|rows| {
            codes.numbers(&rows, |(id, environment)| {
                lookups += 1;
                format!("{id}{environment}").parse().unwrap()
            })
        });
        assert_eq!((numbers.concat(), lookups), (vec![11, 12, 11, 12, 21, 22, 21, 22], 4));
    }
}
