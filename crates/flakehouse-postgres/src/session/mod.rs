//! What a connection remembers between statements.

mod cursor;
mod settings;
mod transaction;
mod zone;

pub(super) use cursor::{Cursor, Direction, Portal};
pub(super) use settings::{Settings, VERSION};
pub(super) use transaction::Session;
pub(super) use zone::Zone;
