//! What the port needs of the program that opens it.

use async_trait::async_trait;
use flakehouse::limits::Guard;
use flakehouse::serving::Refusal;
use flakehouse::{Projects, Queries, Store};
use futures::future::BoxFuture;

/// One query's work, given the guard that its plans must run under.
pub type Work = Box<dyn FnOnce(Guard) -> BoxFuture<'static, ()> + Send>;

/// The store, access rules and limits under which clients are answered.
#[async_trait]
pub trait Host: Send + Sync + 'static {
    /// The store, with the memory pool that queries share.
    fn store(&self) -> &Store;

    /// The named queries, which SQL may read as tables.
    fn queries(&self) -> &Queries;

    /// The most rows that one result may have.
    fn row_limit(&self) -> usize;

    /// The most bytes that open cursors may hold together.
    fn cursor_bytes(&self) -> usize;

    /// The projects that a client with this password may read. A refusal has the code `unauthorized`.
    async fn identify(&self, password: Option<&str>) -> Result<Projects, Refusal>;

    /// Runs `work` to its end, or refuses because the host is busy or the time is up.
    async fn run(&self, work: Work) -> Result<(), Refusal>;
}
