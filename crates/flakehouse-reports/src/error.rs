//! Why input was refused, and where.

use std::{fmt, io};

use crate::{Format, LabelError, limits, table::Column};

/// Why reports or a table could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be opened or read.
    #[error("{file}: {error}")]
    Io {
        /// The file's name.
        file: String,
        /// What the system said.
        error: io::Error,
    },
    /// A file's content is at fault.
    #[error("{file}{place}: {cause}")]
    Invalid {
        /// The file's name.
        file: String,
        /// Where in it.
        place: Place,
        /// What is wrong there.
        cause: Cause,
    },
    /// The paths hold no report.
    #[error("no test report in {paths}{}", if *others > 0 { format!(", only {others} other file(s)") } else { String::new() })]
    NoReports {
        /// The paths that were searched.
        paths: String,
        /// How many files were passed over.
        others: usize,
    },
}

/// A place in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The file as a whole.
    File,
    /// A line, from 1.
    Line(u64),
    /// A line and a column, from 1.
    Column(u64, u64),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File => Ok(()),
            Self::Line(line) => write!(f, ", line {line}"),
            Self::Column(line, column) => write!(f, ", line {line}, column {column}"),
        }
    }
}

/// What is wrong with some input.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The bytes could not be read or gunzipped.
    #[error("{0}")]
    Io(io::Error),
    /// There is no content.
    #[error("the file is empty")]
    Empty,
    /// The content is no report.
    #[error("not a test report in a known format ({}); --format names one", Format::ALL.map(Format::as_str).join(", "))]
    UnknownFormat,
    /// The name or content is a report's, but no format can be told.
    #[error("it looks like a test report, but cannot be read as one; --format names its format")]
    Garbled,
    /// The content is not of the format asked for.
    #[error("not a {0} report")]
    WrongFormat(Format),
    /// The content stops early; the text says what is missing.
    #[error("the file is truncated: {0}")]
    Truncated(String),
    /// XML or JSON stops before its format shows.
    #[error("the file is truncated: it ends before its format can be told")]
    BarelyBegun,
    /// The XML is malformed.
    #[error("malformed XML: {0}")]
    Xml(String),
    /// The JSON is malformed, or not of the format's shape.
    #[error("unexpected JSON: {0}")]
    Json(String),
    /// An event refers to an id that no earlier one defines.
    #[error("the id {0:?} is used but never defined")]
    UnknownId(String),
    /// A word is not among those allowed.
    #[error("unknown {what} {value:?}; expected one of {allowed}")]
    NotOneOf {
        /// What the word should name.
        what: &'static str,
        /// The word.
        value: String,
        /// The words allowed.
        allowed: String,
    },
    /// The report is past [`limits::REPORT_BYTES`].
    #[error("the report is larger than the limit of {} GiB", limits::REPORT_BYTES >> 30)]
    TooLarge,
    /// The reports become more than the given bytes.
    #[error(
        "once read, the reports take more than the limit of {} MiB; send the launch in parts, or raise --memory-limit",
        .0 >> 20
    )]
    TooMuchMemory(usize),
    /// A cell is past [`limits::CELL_BYTES`].
    #[error("{0} is longer than the limit of {max} KiB", max = limits::CELL_BYTES >> 10)]
    LongCell(Column),
    /// A row is past [`limits::ROW_CELLS`].
    #[error("one row has more than the limit of {} cells", limits::ROW_CELLS)]
    TooManyCells,
    /// A label is past the limits.
    #[error("{0}")]
    Label(#[from] LabelError),
    /// `--label` names a header that is absent.
    #[error("--label {header}: there is no such header among {headers}")]
    MissingLabel {
        /// The header asked for.
        header: String,
        /// The table's headers.
        headers: String,
    },
    /// A tag or row is past [`limits::ITEM_BYTES`].
    #[error("one tag or row is longer than the limit of {} MiB; is a quote left open?", limits::ITEM_BYTES >> 20)]
    TooLong,
    /// Nesting is past the given limit.
    #[error("nested deeper than the limit of {0} levels")]
    TooDeep(usize),
    /// The launch is past [`limits::LAUNCH_ATTEMPTS`].
    #[error("more than the limit of {} attempts; ingest the launch in parts", limits::LAUNCH_ATTEMPTS)]
    TooManyAttempts,
    /// A case is past [`limits::ATTEMPT`].
    #[error("one case has more than the limit of {} attempts", limits::ATTEMPT)]
    TooManyRetries,
    /// A table is not UTF-8, nor UTF-16 with a byte-order mark.
    #[error("the text is not UTF-8; save the table as CSV in UTF-8")]
    NotUtf8,
    /// A table is one JSON array.
    #[error("a JSON array, where JSON Lines (one object a line) is expected; `jq -c '.[]'` converts it")]
    JsonArray,
    /// A required column is absent.
    #[error("no {column} column among {headers}; name it with --column {column}=HEADER")]
    MissingColumn {
        /// The column.
        column: Column,
        /// The table's headers.
        headers: String,
    },
    /// `--column` names a header that is absent.
    #[error("--column {column}={header}: there is no such header among {headers}")]
    MissingHeader {
        /// The column being mapped.
        column: Column,
        /// The header asked for.
        header: String,
        /// The table's headers.
        headers: String,
    },
    /// Two headers could be the same column.
    #[error("more than one header could be {0}; rename one, or choose with --column {0}=HEADER")]
    DuplicateColumn(Column),
    /// Two columns have one name.
    #[error("more than one column is headed {0:?}; rename one")]
    DuplicateHeader(String),
    /// A row has more cells than the header.
    #[error("{found} cells where the header has {expected}; quote cells that hold the separator")]
    ExtraCells {
        /// Cells in the row.
        found: usize,
        /// Cells in the header.
        expected: usize,
    },
    /// A cell that must have a value has none.
    #[error("{0} is empty")]
    EmptyCell(Column),
    /// A row has a time, and the table's first row has none.
    #[error("this row has a launch_time but the first has none; give every row one, or none")]
    LateTime,
    /// A table's status has no known meaning.
    #[error(
        "unknown status {0:?}; say what it means with --status '{0}=passed' (or failed, error, timeout, aborted, skipped, pending)"
    )]
    UnknownStatus(String),
    /// A date reads both day first and month first.
    #[error("the date {0:?} is ambiguous; settle it with --date-order dmy or --date-order mdy")]
    AmbiguousDate(String),
    /// A time has a zone abbreviation, which many zones may share.
    #[error("the time zone in {0:?} is ambiguous; write it as an offset, such as +01:00")]
    AmbiguousZone(String),
    /// A time cannot be read.
    #[error("{0:?} is not a date or time; write it like 2025-01-31T14:05:00Z, or check --date-order")]
    BadTime(String),
    /// A number's one separator may mark decimals or thousands.
    #[error("the number {0:?} is ambiguous; name its decimal mark with --decimal point or --decimal comma")]
    AmbiguousNumber(String),
    /// A duration cannot be read.
    #[error("{0:?} is not a duration")]
    BadDuration(String),
    /// An attempt number is out of range.
    #[error("{0} is {1:?}, but must be a whole number from 1 to {max}", max = limits::ATTEMPT)]
    BadAttempt(Column, String),
    /// A table's first attempt is 0.
    #[error(
        "attempt is \"0\", but must be a whole number from 1 to {}; if it counts from 0, name it with --column retry=HEADER",
        limits::ATTEMPT
    )]
    AttemptZero,
    /// A count of retries is out of range.
    #[error("retry is {0:?}, but must be a whole number from 0 to {max}", max = limits::ATTEMPT - 1)]
    BadRetry(String),
    /// A place in the order of running is no whole number.
    #[error("position is {0:?}, but must be a whole number from 0 to {max}", max = i32::MAX)]
    BadPosition(String),
}

impl Cause {
    pub(crate) fn not_one_of<const N: usize>(what: &'static str, value: &str, allowed: [&str; N]) -> Self {
        Self::NotOneOf { what, value: excerpt(value), allowed: allowed.join(", ") }
    }

    pub(crate) fn truncated(missing: impl Into<String>) -> Self {
        Self::Truncated(missing.into())
    }

    pub(crate) fn at(self, line: u64) -> Fault {
        Fault { place: Place::Line(line), cause: self }
    }
}

/// Limits are enforced inside `Read` adapters, so their causes travel as I/O errors.
impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        match error.downcast::<Self>() {
            Ok(cause) => cause,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::truncated("the stream stops before its end")
            }
            Err(error) => Self::Io(error),
        }
    }
}

/// An [`Error`] that has yet to learn its file's name.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) place: Place,
    pub(crate) cause: Cause,
}

impl Fault {
    pub(crate) fn in_file(self, file: &str) -> Error {
        let file = file.to_owned();
        match self.cause {
            Cause::Io(error) => Error::Io { file, error },
            cause => Error::Invalid { file, place: self.place, cause },
        }
    }
}

impl<C: Into<Cause>> From<C> for Fault {
    fn from(cause: C) -> Self {
        Self { place: Place::File, cause: cause.into() }
    }
}

/// As much of a value as an error message should quote.
pub(crate) fn excerpt(value: &str) -> String {
    value[..value.floor_char_boundary(200)].to_owned()
}
