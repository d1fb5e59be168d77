//! Where each kind of object lives, and what its name says.

use itertools::Itertools;
use object_store::path::Path;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use uuid::Uuid;

use super::StoreError;

pub(crate) const ROOTS: [&str; 2] = ["results", "state"];
/// Where a local store writes a file before giving it its name.
pub(crate) const STAGING: &str = "staging";
/// The folder of a project's state that holds the copies of its manifests.
pub(crate) const COPIES: &str = "copies";
/// How the name of a file of attempts ends if it is a sorted copy of another, until a compaction merges it.
const ADOPTED: &str = ".adopted.parquet";
/// The hex digits of an upload's key.
pub(crate) const KEY_DIGITS: usize = 32;

/// What Hive-style readers leave unescaped.
pub(super) const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// What a file under `results/` is, going by its name.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ResultName<'a> {
    /// Written by Flakehouse, and named by the hash of its input.
    Upload { key: &'a str, backfill: bool },
    /// Written by the compaction of this number, in this store or in another.
    Compacted { epoch: u64 },
    /// Parquet from another program.
    Foreign,
    /// A Delta log, a sorted copy, or a marker, checksum or unfinished file of another program.
    Other,
}

impl<'a> ResultName<'a> {
    pub(crate) fn of(path: &'a Path) -> Self {
        let hides = |name: &str| name.starts_with(['_', '.']);
        let Some(stem) = path.filename().and_then(|name| name.strip_suffix(".parquet")) else {
            return Self::Other;
        };
        let in_hidden_folder = path.parts().rev().skip(1).any(|part| hides(part.as_ref()));
        match crate::migration::present_name(stem).split('-').collect::<Vec<_>>()[..] {
            _ if in_hidden_folder || is_adopted(path) => Self::Other,
            [kind @ ("upload" | "backfill"), key] if is_key(key) => {
                Self::Upload { key, backfill: kind == "backfill" }
            }
            ["compact", epoch, id] if is_key(id) => {
                epoch.parse().map_or(Self::Foreign, |epoch| Self::Compacted { epoch })
            }
            _ if hides(stem) => Self::Other,
            _ => Self::Foreign,
        }
    }
}

/// The paths of one project.
#[derive(Debug, Clone)]
pub(crate) struct Layout {
    pub(crate) project: String,
    /// Percent-encoded, as Hive-style writers have it.
    folder: String,
    /// With `=` for each `%`, since Delta readers decode a table's address twice. It has the tables' files.
    delta_folder: String,
}

impl Layout {
    pub(crate) fn new(project: &str) -> Result<Self, StoreError> {
        let encoded = utf8_percent_encode(project, ESCAPED).to_string();
        if encoded.is_empty() || encoded.len() > 200 {
            return Err(StoreError::ProjectName(project.into()));
        }
        let folder = format!("project={encoded}");
        Ok(Self { project: project.into(), delta_folder: folder.replace('%', "="), folder })
    }

    /// One of the project's paths, under each spelling of its name. Most names have only one.
    pub(crate) fn spellings(&self, path: &Path) -> Vec<Path> {
        let spelled = |folder: &String| {
            let mut parts: Vec<_> = path.as_ref().split('/').collect();
            parts[1] = folder;
            parse(&parts.join("/"))
        };
        [&self.delta_folder, &self.folder].into_iter().dedup().map(spelled).collect()
    }

    pub(crate) fn results(&self) -> Path {
        parse(&format!("results/{}", self.delta_folder))
    }

    pub(crate) fn state(&self, folder: &str) -> Path {
        parse(&format!("state/{}/{folder}", self.folder))
    }

    pub(crate) fn manifests(&self) -> Path {
        self.state("manifests")
    }

    pub(crate) fn manifest(&self, sequence: u64) -> Path {
        self.state(&format!("manifests/{sequence:012}.json"))
    }

    /// Where a manifest has its copy, for the day that it is damaged.
    pub(crate) fn manifest_copy(&self, sequence: u64) -> Path {
        self.state(&format!("{COPIES}/{sequence:012}.json"))
    }

    /// The folder that has a table's files, and its Delta log.
    pub(crate) fn table(&self, table: &str) -> Path {
        match table {
            "attempts" => self.results(),
            _ => parse(&format!("state/{}/tables/{table}", self.delta_folder)),
        }
    }

    /// Whether a file of attempts is an upload's or a compaction's own, and no copy.
    pub(crate) fn is_original(&self, path: &Path) -> bool {
        path.prefix_matches(&self.results()) && !is_adopted(path)
    }

    /// A new name for a file of the commit `sequence`. Once that manifest exists, a file of
    /// its number that no later manifest lists never will be listed.
    pub(crate) fn part(&self, table: &str, sequence: u64) -> Path {
        let ending = if table == "attempts" { ADOPTED } else { ".parquet" };
        self.table(table).join(format!("{sequence:012}-{}{ending}", Uuid::new_v4().simple()))
    }

    pub(crate) fn upload(&self, key: &str, backfill: bool) -> Path {
        self.results().join(format!("{}-{key}.parquet", if backfill { "backfill" } else { "upload" }))
    }

    /// Another place for an upload whose own is held by a damaged file.
    pub(crate) fn resent(&self, upload: &Path) -> Path {
        let mut parts: Vec<_> = upload.as_ref().split('/').collect();
        let folder = format!("resent-{}", Uuid::new_v4().simple());
        parts.insert(parts.len() - 1, &folder);
        parse(&parts.join("/"))
    }

    pub(crate) fn compacted(&self, epoch: u64) -> Path {
        self.results().join(format!("compact-{epoch}-{}.parquet", Uuid::new_v4().simple()))
    }
}

/// Takes the text as it is: `Path::from` would escape the percent signs again.
fn parse(path: &str) -> Path {
    Path::parse(path).expect("names are escaped before they enter a path")
}

pub(crate) fn is_adopted(path: &Path) -> bool {
    let stem = path.filename().and_then(|name| name.strip_suffix(ADOPTED));
    sequence_of(path).is_some() && stem.and_then(|stem| stem.get(13..)).is_some_and(is_key)
}

fn is_key(text: &str) -> bool {
    text.len() == KEY_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The commit that a manifest or state file was written for.
pub(crate) fn sequence_of(path: &Path) -> Option<u64> {
    path.filename()?.get(..12)?.parse().ok()
}

pub(crate) fn project_of(folder: &Path) -> Option<String> {
    let encoded = folder.filename()?.strip_prefix("project=")?.replace('=', "%");
    let name = percent_decode_str(&encoded).decode_utf8().ok()?;
    Layout::new(&name).ok().map(|layout| layout.project)
}
