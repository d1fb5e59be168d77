//! The simple protocol: text in, results out. psql uses it.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion_postgres::pgwire::api::query::SimpleQueryHandler;
use datafusion_postgres::pgwire::api::results::Response;
use datafusion_postgres::pgwire::api::store::PortalStore;
use datafusion_postgres::pgwire::api::{ClientInfo, ClientPortalStore};
use datafusion_postgres::pgwire::error::{PgWireError, PgWireResult};
use datafusion_postgres::pgwire::messages::PgWireBackendMessage;
use datafusion_postgres::pgwire::messages::response::EmptyQueryResponse;
use datafusion_postgres::pgwire::messages::simplequery::Query;
use futures::Sink;

use crate::commands::{Command, Reply};
use crate::connection::Connection;
use crate::session::Session;
use crate::wire::{Client, Formats};

#[async_trait]
impl SimpleQueryHandler for Connection {
    async fn on_query<C>(&self, client: &mut C, query: Query) -> PgWireResult<()>
    where
        C: ClientInfo + ClientPortalStore + Sink<PgWireBackendMessage> + Unpin + Send + Sync,
        C::PortalStore: PortalStore,
        C::Error: Debug,
        PgWireError: From<<C as Sink<PgWireBackendMessage>>::Error>,
    {
        let mut session = self.session().await?;
        if let Err(error) = self.answer(client, &mut session, query.query).await {
            session.fail();
            // pgwire sends the error, and says that the server is ready.
            return client.report(&mut session).await.and(Err(error));
        }
        client.ready(&mut session).await
    }

    /// Only pgwire's own `on_query` calls it, which holds all results back until the last.
    async fn do_query<C>(&self, _: &mut C, _: &str) -> PgWireResult<Vec<Response>>
    where
        C: ClientInfo + ClientPortalStore + Sink<PgWireBackendMessage> + Unpin + Send + Sync,
        C::PortalStore: PortalStore,
        C::Error: Debug,
        PgWireError: From<<C as Sink<PgWireBackendMessage>>::Error>,
    {
        Err(PgWireError::NotReadyForQuery)
    }
}

impl Connection {
    async fn answer(&self, client: &mut impl Client, session: &mut Session, sql: String) -> PgWireResult<()> {
        let commands = self.parse(sql).await?;
        if commands.is_empty() {
            client.put(PgWireBackendMessage::EmptyQueryResponse(EmptyQueryResponse::new())).await?;
        }
        for command in &commands {
            let reply = self.run(session, command, &Arc::default()).await?;
            let formats = match command {
                Command::Fetch { name, .. } => session.portal(name)?.formats.clone(),
                _ => Formats::default(),
            };
            if let Reply::Rows(rows, _) = &reply {
                client.describe(Some(rows), &formats).await?;
            }
            client.reply(reply, &formats, &session.settings).await?;
        }
        Ok(())
    }
}
