//! The sizes that cut work into pieces. No result depends on them, so this crate's own tests make
//! them tiny: a few dozen rows then cross every kind of edge.

const fn size(real: usize, in_tests: usize) -> usize {
    if cfg!(test) { in_tests } else { real }
}

/// A chunk: large enough to spread the cost of an operator, small enough to stay in cache.
pub(crate) const CHUNK_ROWS: usize = size(32 << 10, 24);
/// A chunk of rows that have dozens of columns, as the verdict's do.
pub(crate) const WIDE_CHUNK_ROWS: usize = size(10 << 10, 24);
/// The stored and the found defects that a replay compares at a time.
pub(crate) const DEFECTS_AT_ONCE: usize = size(40_000, 4);
/// The memory that work plans for when no limit is set.
pub(crate) const MEMORY_BUDGET: usize = 4 << 30;
/// The memory that batch work takes on one thread, with what the allocator keeps for that thread.
pub const WORKER_BYTES: usize = 160 << 20;
/// The most that one scan holds at a time of the attempts of renamed cases.
pub(crate) const RENAMED_BYTES: usize = size(192 << 20, 1 << 10);
/// The fewest rows that are read at a time from one of many files.
pub(crate) const LEAST_BATCH_ROWS: usize = size(1 << 10, 3);
/// The most files that are read side by side. Each holds its dictionaries and a row group.
pub(crate) const FAN_IN: usize = size(128, 6);
/// Long row groups let zstd see the sequence of launches repeat from case to case.
pub(crate) const ATTEMPTS_ROW_GROUP: usize = size(512 << 10, 40);
/// The rows of a row group that tell whether a filter is worth applying to it.
pub(crate) const SAMPLE_ROWS: usize = size(8 << 10, 4);
/// Short ones let a small upload read little of a large table.
pub(crate) const TABLE_ROW_GROUP: usize = size(32 << 10, 16);
/// Below this many rows, a further thread costs more than it saves.
pub(crate) const ROWS_PER_WORKER: u64 = size(2_000, 4) as u64;
/// A table's file of up to this many rows is rewritten whenever the table grows.
pub(crate) const TINY_FILE_ROWS: u64 = size(8 << 10, 1) as u64;
/// A file up to this size is fetched in one request.
pub(crate) const WHOLE_BYTES: u64 = 4 << 20;
/// The files that threads wrote of one table are joined up to this size.
pub(crate) const JOINED_BYTES: u64 = size(WHOLE_BYTES as usize, 8 << 10) as u64;
/// A join may repeat a value of this size under any limit of memory.
pub(crate) const ORDINARY_BYTES: usize = 16 << 10;
/// The sets that are packed into one value, which stays ordinary.
pub(crate) const PACK_BYTES: usize = size(ORDINARY_BYTES - 64, 500);
/// A round with under one in so many of the cases keeps their rows in files of their own.
pub(crate) const SMALL_PART: u64 = size(16, 1) as u64;

/// The most threads that one pass over cases uses.
pub(crate) fn most_workers() -> usize {
    size(std::thread::available_parallelism().map_or(1, usize::from), 3)
}
