//! Results that a client reads a part at a time.

use std::ops::Range;
use std::sync::Arc;

use datafusion::execution::memory_pool::MemoryReservation;

use crate::commands::Command;
use crate::parameters::Parameter;
use crate::wire::{Formats, Rows};

/// A command with its parameters, or a cursor. The two share their names, as in Postgres.
#[derive(Default)]
pub(crate) struct Portal {
    /// A portal runs it once.
    pub(crate) command: Option<Arc<Command>>,
    pub(crate) parameters: Arc<[Parameter]>,
    pub(crate) formats: Formats,
    pub(crate) cursor: Option<Cursor>,
    /// Whether it outlives a commit.
    pub(crate) is_held: bool,
    /// Counts upwards, so that a rollback knows which came after its mark.
    pub(crate) number: u64,
}

pub(crate) struct Cursor {
    pub(crate) rows: Rows,
    pub(crate) scrolls: bool,
    /// The row last read, from 1. Zero is before the first, and one more than there are is after the last.
    position: i64,
    _memory: [MemoryReservation; 2],
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Direction {
    /// That many rows, backwards if negative.
    Count(i64),
    Absolute(i64),
    Relative(i64),
}

impl Cursor {
    pub(crate) fn new(rows: Rows, scrolls: bool, memory: [MemoryReservation; 2]) -> Self {
        Self { rows, scrolls, position: 0, _memory: memory }
    }

    /// Moves, and gives the rows on the way. It gives none if that is backwards and it does not scroll.
    pub(crate) fn fetch(&mut self, direction: Direction) -> Option<Rows> {
        let (position, rows) = step(self.position, self.rows.len() as i64, direction);
        let is_backwards = position < self.position;
        if is_backwards && !self.scrolls {
            return None;
        }
        self.position = position;
        Some(self.rows.part(rows.start as usize - 1..rows.end as usize - 1, is_backwards))
    }
}

/// The new position, and the numbers of the rows that are read.
fn step(from: i64, count: i64, direction: Direction) -> (i64, Range<i64>) {
    let to = match direction {
        Direction::Count(rows) | Direction::Relative(rows) => from.saturating_add(rows),
        Direction::Absolute(row @ 0..) => row,
        Direction::Absolute(row) => count + 1 + row,
    };
    let to = to.clamp(0, count + 1);
    let rows = match direction {
        Direction::Count(rows) if rows > 0 => from + 1..to + 1,
        Direction::Count(rows) if rows < 0 => to..from,
        _ => to..to + 1,
    };
    (to, rows.start.clamp(1, count + 1)..rows.end.clamp(1, count + 1))
}
