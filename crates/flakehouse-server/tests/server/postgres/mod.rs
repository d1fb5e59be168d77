//! The Postgres port, through real clients.

mod drivers;
mod limits;
mod psql;
mod support;
