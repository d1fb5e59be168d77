//! The ways in: one stream, a packed one, or files and folders.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use crate::{
    Checkout, Error, Format, Report,
    budget::Budget,
    launch::{Accept, Launch},
    limits, packed,
    paths::Search,
};

/// Reads the reports of one launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reader {
    /// The format of a file that is named, and the only one taken from a folder. Without it, the
    /// content tells.
    pub format: Option<Format>,
    /// The bytes that the reports may become. Reading stops with an error as soon as they are more.
    pub max_bytes: usize,
    /// Where the tests ran, by which a file's absolute path becomes a suite's name.
    pub checkout: Checkout,
    /// Whether a broken report in a folder or glob is an error of the run, and reading goes on.
    pub keep_going: bool,
}

impl Default for Reader {
    fn default() -> Self {
        Self::new(None)
    }
}

impl Reader {
    /// A reader with the default limit, [`limits::LAUNCH_BYTES`].
    pub fn new(format: Option<Format>) -> Self {
        Self { format, max_bytes: limits::LAUNCH_BYTES, checkout: Checkout::default(), keep_going: false }
    }

    /// Reads one report, which may be gzipped. `name` is for messages.
    pub fn read(&self, name: &str, input: impl Read) -> Result<Report, Error> {
        let mut launch = Launch::new(self);
        launch.add(name, input, 0, self.format.map_or(Accept::Any, Accept::As))?;
        launch.finish()
    }

    /// Reads files, folders, globs and `-` (standard input).
    ///
    /// A file that is named must be a report. In a folder or glob, a file that is no report is
    /// passed over with a note, while a broken report is an error. So is finding no report at all.
    pub fn read_paths(&self, paths: &[PathBuf]) -> Result<Report, Error> {
        let mut search = Search::new(self);
        paths.iter().try_for_each(|path| search.path(path))?;
        search.finish(paths)
    }

    /// Reads a file or folder that was found and not named, as [`read_paths`](Self::read_paths) does
    /// within a folder: a file that is no report gives [`Error::NoReports`].
    pub fn read_entry(&self, path: &Path) -> Result<Report, Error> {
        let mut search = Search::new(self);
        search.folder(path)?;
        search.finish(&[path.into()])
    }

    /// Reads what [`Report::pack`] wrote, but for the list of files and the notes.
    pub fn unpack(&self, name: &str, input: impl Read) -> Result<Report, Error> {
        packed::read(input, &Budget::new(self.max_bytes)).map_err(|fault| fault.in_file(name))
    }
}

/// [`Reader::read`], with the default limits.
pub fn read(name: &str, input: impl Read, format: Option<Format>) -> Result<Report, Error> {
    Reader::new(format).read(name, input)
}

/// [`Reader::read_paths`], with the default limits.
pub fn read_paths(paths: &[PathBuf], format: Option<Format>) -> Result<Report, Error> {
    Reader::new(format).read_paths(paths)
}
