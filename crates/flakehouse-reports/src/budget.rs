//! Bounds reports by the bytes that they become, which their size on disk does not tell.

use std::{cell::Cell, rc::Rc};

use crate::{Cause, limits, stored_output};

/// What the allocator and a map's entry add to a piece of text.
pub(crate) const OVERHEAD: usize = 32;

/// The bytes that the reports of one launch may take. Clones share the count.
#[derive(Clone, Debug)]
pub(crate) struct Budget(Rc<Count>);

#[derive(Debug, Default)]
struct Count {
    limit: usize,
    kept: Cell<usize>,
    held: Cell<usize>,
    parsed: Cell<usize>,
    output: Cell<usize>,
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(limits::LAUNCH_BYTES)
    }
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Self {
        Self(Rc::new(Count { limit, ..Count::default() }))
    }

    /// Counts what a reader sets aside until it knows the cases.
    pub(crate) fn hold(&self, bytes: usize) -> Result<(), Cause> {
        self.0.held.update(|held| held.saturating_add(bytes));
        self.check()
    }

    /// Counts finished attempts, which take the place of what was held for them.
    pub(crate) fn keep(&self, bytes: usize) -> Result<(), Cause> {
        self.0.held.update(|held| held.saturating_sub(bytes));
        self.0.kept.update(|kept| kept.saturating_add(bytes));
        self.check()
    }

    /// Counts the JSON value or the open XML elements at hand, in place of those before.
    pub(crate) fn parsed(&self, bytes: usize) -> Result<(), Cause> {
        self.0.parsed.set(bytes);
        self.check()
    }

    /// The bytes of output that may still be kept. It has an eighth on top, so that it never gets a report refused.
    pub(crate) fn output_room(&self) -> usize {
        (self.0.limit / 8).saturating_sub(self.0.output.get())
    }

    /// What is stored of a failure's output, while there is room for any.
    pub(crate) fn output(&self, text: &str) -> Option<Box<str>> {
        let kept = stored_output(Some(text).filter(|_| self.output_room() > 0)?)?;
        self.0.output.update(|output| output + kept.len() + OVERHEAD);
        Some(kept.into())
    }

    /// Ends a file: only its attempts are left.
    pub(crate) fn close_report(&self) {
        self.0.held.set(0);
        self.0.parsed.set(0);
    }

    /// The most that [`parsed`](Self::parsed) would take.
    pub(crate) fn room(&self) -> usize {
        self.0.limit.saturating_sub(self.0.kept.get()).saturating_sub(self.0.held.get())
    }

    pub(crate) fn exceeded(&self) -> Cause {
        Cause::TooMuchMemory(self.0.limit)
    }

    fn check(&self) -> Result<(), Cause> {
        let Count { limit, kept, held, parsed, .. } = &*self.0;
        let used = kept.get().saturating_add(held.get()).saturating_add(parsed.get());
        if used > *limit { Err(self.exceeded()) } else { Ok(()) }
    }
}
