//! The limits on input. Text past a limit is cut; anything else past one is refused.

/// Bytes in one report, after gunzip. Tables have no such limit.
pub const REPORT_BYTES: u64 = 2 << 30;
/// Bytes that the reports of one launch may become, unless a [`Reader`](crate::Reader) says otherwise.
/// Each attempt counts with its own copy of its suite, name, file, message and labels.
pub const LAUNCH_BYTES: usize = 512 << 20;
/// Attempts in the reports of one launch.
pub const LAUNCH_ATTEMPTS: usize = 2_000_000;
/// The highest `attempt` and `run_attempt`.
pub const ATTEMPT: u32 = u16::MAX as u32;
/// Levels of XML elements or of TAP subtests.
pub const DEPTH: usize = 256;
/// Levels of JSON. It is high because assertion libraries dump whole object graphs.
pub const JSON_DEPTH: usize = 10_000;
/// Bytes in one XML tag or comment, or in one row of a table.
pub const ITEM_BYTES: usize = 64 << 20;
/// Bytes kept of a failure message.
pub const MESSAGE_BYTES: usize = 4096;
/// Bytes kept of the end of a failed attempt's output.
pub const OUTPUT_BYTES: usize = 16 << 10;
/// Bytes kept of a report's suite or case name. A longer one ends in a hash of the whole.
pub const NAME_BYTES: usize = 1024;
/// Bytes in a cell of a table that is stored whole, which is any but the message and the output.
pub const CELL_BYTES: usize = 64 << 10;
/// Separators in one row of a table, or keys in one line.
pub const ROW_CELLS: usize = 1 << 20;
/// Labels of one launch, of one case in a report, or of one row in a table.
pub const LABELS: usize = 32;
/// Bytes in a label's key.
pub const LABEL_KEY_BYTES: usize = 128;
/// Bytes in a label's value.
pub const LABEL_VALUE_BYTES: usize = 256;
