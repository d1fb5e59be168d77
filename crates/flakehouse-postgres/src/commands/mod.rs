//! The statements that the port takes: queries, and those that steer a session.

mod copy;
mod parse;
mod run;
mod set;
mod words;

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::Statement;
pub(super) use parse::parse;
pub(super) use run::Reply;

use super::session::Direction;
use super::wire::CopyOptions;

/// A statement that has passed the screen, so it only reads.
pub(super) type Query = Arc<Statement>;

/// A setting's name and its new value, or none to reset it.
type Change = (String, Option<String>);

/// Where a name is optional, none stands for `ALL`.
pub(super) enum Command {
    Query(Query),
    Copy(Query, CopyOptions),
    Set {
        changes: Vec<Change>,
        is_local: bool,
    },
    Reset(Option<String>),
    Show(Option<String>),
    Begin(Vec<Change>),
    End {
        commits: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    Declare {
        name: String,
        query: Query,
        is_binary: bool,
        scrolls: bool,
        is_held: bool,
    },
    Fetch {
        name: String,
        direction: Direction,
        only_moves: bool,
    },
    Close(Option<String>),
    Deallocate(Option<String>),
    /// `DISCARD ALL`.
    Discard,
}

impl Command {
    pub(super) fn query(&self) -> Option<&Query> {
        match self {
            Self::Query(query) | Self::Copy(query, _) | Self::Declare { query, .. } => Some(query),
            _ => None,
        }
    }

    /// Whether it may run in a transaction that has failed.
    pub(super) fn recovers(&self) -> bool {
        matches!(self, Self::End { .. } | Self::RollbackTo(_))
    }
}
