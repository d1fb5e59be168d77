//! Finds the reports among files, folders and globs.

use std::{
    collections::HashSet,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::{
    Cause, Error, Format, Reader, Report,
    launch::{Accept, Launch},
};

/// How many of the files passed over are named in the notes.
const NAMED_OTHERS: usize = 10;

/// A file's name without its endings, if they are a report's: `build-7` of `build-7.xml.gz`.
pub fn report_stem(name: &str) -> Option<&str> {
    let (stem, ending) = name.trim_end_matches(".gz").rsplit_once('.')?;
    let endings = ["xml", "trx", "json", "jsonl", "ndjson", "tap"];
    endings.iter().any(|known| ending.eq_ignore_ascii_case(known)).then_some(stem)
}

pub(crate) struct Search {
    format: Option<Format>,
    keep_going: bool,
    launch: Launch,
    seen: HashSet<PathBuf>,
    others: Vec<String>,
}

impl Search {
    pub(crate) fn new(reader: &Reader) -> Self {
        Self {
            format: reader.format,
            keep_going: reader.keep_going,
            launch: Launch::new(reader),
            seen: HashSet::new(),
            others: Vec::new(),
        }
    }

    pub(crate) fn finish(self, paths: &[PathBuf]) -> Result<Report, Error> {
        let Self { mut launch, others, format, .. } = self;
        if launch.files.is_empty() && (launch.run_errors.is_empty() || !self.keep_going) {
            let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
            return Err(Error::NoReports { paths: paths.join(", "), others: others.len() });
        }
        let kind = format.map_or("test", Format::as_str);
        let named = others.iter().take(NAMED_OTHERS);
        launch.notes.extend(named.map(|name| format!("{name}: passed over, as it is not a {kind} report")));
        if others.len() > NAMED_OTHERS {
            launch.notes.push(format!("{} more files were passed over", others.len() - NAMED_OTHERS));
        }
        launch.finish()
    }

    pub(crate) fn path(&mut self, path: &Path) -> Result<(), Error> {
        let name = path.to_string_lossy();
        let named = self.format.map_or(Accept::Any, Accept::As);
        if name == "-" {
            self.launch.add("standard input", io::stdin().lock(), 0, named)
        } else if path.is_dir() {
            self.folder(path)
        } else if !path.exists() && name.contains(['*', '?', '[']) {
            self.glob(&name)
        } else {
            self.file(path, named)
        }
    }

    fn glob(&mut self, pattern: &str) -> Result<(), Error> {
        let invalid =
            |error| io_error(Path::new(pattern), io::Error::new(io::ErrorKind::InvalidInput, error));
        let mut matches = glob::glob(pattern).map_err(invalid)?.peekable();
        if matches.peek().is_none() {
            self.launch.notes.push(format!("{pattern}: no file matches"));
        }
        matches.try_for_each(|path| self.folder(&path.map_err(|e| io_error(Path::new(pattern), e.into()))?))
    }

    pub(crate) fn folder(&mut self, folder: &Path) -> Result<(), Error> {
        let foreign = |entry: &walkdir::DirEntry| {
            entry.depth() > 0 && [".git", "node_modules"].iter().any(|name| entry.file_name() == *name)
        };
        for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(|e| !foreign(e)) {
            let entry = entry.map_err(|error| io_error(folder, error.into()))?;
            // This follows a link to a file, as Bazel makes them, and leaves out pipes.
            if entry.path().is_file() {
                self.found(entry.path())?;
            }
        }
        Ok(())
    }

    fn found(&mut self, path: &Path) -> Result<(), Error> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // What a test attached to an Allure result may look like a report, or like a broken one.
        if name.split('.').next().is_some_and(|stem| stem.len() > 36 && stem.ends_with("-attachment")) {
            return Ok(());
        }
        if name.ends_with("-container.json") || name.ends_with("-globals.json") {
            // Other programs' files have such names too, so one that is not Allure's is no error.
            if let (None | Some(Format::Allure), Ok(file)) = (self.format, File::open(path)) {
                drop(self.launch.add_allure_errors(&path.to_string_lossy(), file));
            }
            return Ok(());
        }
        // Content that stops before its format shows is a broken report only under a report's name.
        let like_report = report_stem(&name).is_some();
        let error = match self.file(path, self.format.map_or(Accept::Any, Accept::Only)) {
            Ok(()) => return Ok(()),
            Err(error) => error,
        };
        match &error {
            Error::Invalid { file, cause: Cause::UnknownFormat, .. } => self.others.push(file.clone()),
            Error::Invalid { file, cause: Cause::Empty | Cause::BarelyBegun, .. } if !like_report => {
                self.others.push(file.clone())
            }
            Error::Invalid { cause: Cause::TooMuchMemory(_) | Cause::TooManyAttempts, .. } => {
                return Err(error);
            }
            Error::Invalid { cause: Cause::Garbled, .. } => self.unreadable(&error),
            _ if self.keep_going => self.unreadable(&error),
            _ => return Err(error),
        }
        Ok(())
    }

    fn unreadable(&mut self, error: &Error) {
        self.launch.notes.push(format!("passed over {error}"));
        self.launch.run_errors.push(error.to_string());
    }

    fn file(&mut self, path: &Path, accept: Accept) -> Result<(), Error> {
        if !self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
            return Ok(());
        }
        let file = File::open(path).map_err(|error| io_error(path, error))?;
        let size = file.metadata().map_or(0, |about| about.len());
        self.launch.add(&path.to_string_lossy(), file, size, accept)
    }
}

fn io_error(path: &Path, error: io::Error) -> Error {
    Error::Io { file: path.to_string_lossy().into_owned(), error }
}
