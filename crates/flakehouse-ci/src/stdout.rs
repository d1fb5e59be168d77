//! Standard output that its reader may close, as `head` does.

use std::io::{ErrorKind, Result, Write, stdout};
use std::sync::atomic::{AtomicBool, Ordering};

static CLOSED: AtomicBool = AtomicBool::new(false);

/// Drops what nobody reads, so that a command still ends with its own exit code.
pub struct Stdout;

impl Stdout {
    /// Whether the reader has gone.
    pub fn is_closed() -> bool {
        CLOSED.load(Ordering::Relaxed)
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        unless_closed(stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> Result<()> {
        unless_closed(stdout().flush(), ())
    }
}

fn unless_closed<T>(result: Result<T>, dropped: T) -> Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            CLOSED.store(true, Ordering::Relaxed);
            Ok(dropped)
        }
        other => other,
    }
}
