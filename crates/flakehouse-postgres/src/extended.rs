//! The extended protocol: parse, bind and execute. Drivers use it for parameters.
//!
//! The session keeps the statements and portals, not pgwire, so that SQL can name them and the limits
//! count them.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion_postgres::pgwire::api::portal::Portal as UnusedPortal;
use datafusion_postgres::pgwire::api::query::ExtendedQueryHandler;
use datafusion_postgres::pgwire::api::results::Response;
use datafusion_postgres::pgwire::api::stmt::NoopQueryParser;
use datafusion_postgres::pgwire::api::store::PortalStore;
use datafusion_postgres::pgwire::api::{ClientInfo, ClientPortalStore, Type};
use datafusion_postgres::pgwire::error::{PgWireError, PgWireResult};
use datafusion_postgres::pgwire::messages::PgWireBackendMessage as Message;
use datafusion_postgres::pgwire::messages::data::ParameterDescription;
use datafusion_postgres::pgwire::messages::extendedquery::{
    self, Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete, PortalSuspended,
    TARGET_TYPE_BYTE_STATEMENT,
};
use datafusion_postgres::pgwire::messages::response::EmptyQueryResponse;
use futures::Sink;

use crate::commands::{Command, Reply};
use crate::connection::Connection;
use crate::error::{Problem, State};
use crate::parameters::Parameter;
use crate::session::{Direction, Portal, Session};
use crate::wire::{Client, Formats};

/// Each execution plans anew, or it would read an old snapshot.
pub(crate) struct Prepared {
    /// None for an empty text.
    command: Option<Arc<Command>>,
    types: Vec<Type>,
}

enum Request {
    Parse(Parse),
    Bind(Bind),
    Describe(Describe),
    Execute(Execute),
    Close(Close),
}

impl Connection {
    async fn handle(&self, client: &mut impl Client, request: Request) -> PgWireResult<()> {
        let session = &mut *self.session().await?;
        let outcome = match request {
            Request::Parse(message) => self.prepare(client, session, message).await,
            Request::Bind(message) => bind(client, session, message).await,
            Request::Describe(message) => self.tell(client, session, message).await,
            Request::Execute(message) => self.execute(client, session, message).await,
            Request::Close(Close { target_type, name, .. }) => {
                match target_type {
                    TARGET_TYPE_BYTE_STATEMENT => drop(session.statements.remove(&name.unwrap_or_default())),
                    _ => drop(session.portals.remove(&name.unwrap_or_default())),
                }
                client.put(Message::CloseComplete(CloseComplete::new())).await
            }
        };
        outcome.inspect_err(|_| session.fail())
    }

    async fn prepare(
        &self,
        client: &mut impl Client,
        session: &mut Session,
        message: Parse,
    ) -> PgWireResult<()> {
        let mut commands = self.parse(message.query).await?;
        let command = commands.pop();
        if !commands.is_empty() {
            return Err(Problem::invalid_sql("a prepared statement holds one command").into());
        }
        let types = match command.as_ref().and_then(Command::query) {
            Some(query) => {
                session.require_sound()?;
                self.parameter_types(session, query, &message.type_oids).await?
            }
            None => message.type_oids.iter().map(|oid| Type::from_oid(*oid).unwrap_or(Type::TEXT)).collect(),
        };
        session
            .prepare(message.name.unwrap_or_default(), Prepared { command: command.map(Arc::new), types })?;
        client.put(Message::ParseComplete(ParseComplete::new())).await
    }

    async fn tell(
        &self,
        client: &mut impl Client,
        session: &mut Session,
        message: Describe,
    ) -> PgWireResult<()> {
        let name = message.name.unwrap_or_default();
        let (command, parameters, formats) = if message.target_type == TARGET_TYPE_BYTE_STATEMENT {
            let prepared = session.statement(&name)?;
            let oids = prepared.types.iter().map(Type::oid).collect();
            client.put(Message::ParameterDescription(ParameterDescription::new(oids))).await?;
            (
                prepared.command.clone(),
                prepared.types.iter().map(Parameter::stand_in).collect(),
                Formats::default(),
            )
        } else {
            let portal = session.portal(&name)?;
            if let Some(cursor) = &portal.cursor {
                return client.describe(Some(&cursor.rows), &portal.formats).await;
            }
            (portal.command.clone(), portal.parameters.clone(), portal.formats.clone())
        };
        let columns = match command {
            Some(command) => self.describe(session, &command, &parameters).await?,
            None => None,
        };
        client.describe(columns.as_ref(), &formats).await
    }

    async fn execute(
        &self,
        client: &mut impl Client,
        session: &mut Session,
        message: Execute,
    ) -> PgWireResult<()> {
        let name = message.name.unwrap_or_default();
        let wanted = usize::try_from(message.max_rows).ok().filter(|rows| *rows > 0).unwrap_or(usize::MAX);
        let portal = session.portal(&name)?;
        let (parameters, formats) = (portal.parameters.clone(), portal.formats.clone());
        if let Some(command) = portal.command.take() {
            match self.run(session, &command, &parameters).await? {
                Reply::Rows(rows, _) if rows.len() > wanted => {
                    session.portal(&name)?.cursor = Some(self.hold(rows, false)?);
                }
                reply => return client.reply(reply, &formats, &session.settings).await,
            }
        } else if portal.cursor.is_none() {
            return client.put(Message::EmptyQueryResponse(EmptyQueryResponse::new())).await;
        }
        self.admit(session, None).await?;
        let count = Direction::Count(i64::try_from(wanted).unwrap_or(i64::MAX));
        let rows = session.portal(&name)?.cursor.as_mut().and_then(|cursor| cursor.fetch(count));
        match rows.ok_or_else(|| State::NotNow.because("the portal has no rows"))? {
            rows if rows.len() < wanted => {
                client.reply(Reply::Rows(rows, "SELECT"), &formats, &session.settings).await
            }
            rows => {
                client.rows(&rows, &formats, &session.settings).await?;
                client.put(Message::PortalSuspended(PortalSuspended::new())).await
            }
        }
    }
}

async fn bind(client: &mut impl Client, session: &mut Session, message: Bind) -> PgWireResult<()> {
    let prepared = session.statement(&message.statement_name.unwrap_or_default())?;
    let (given, wanted) = (message.parameters.len(), prepared.types.len());
    if given != wanted {
        return Err(State::ProtocolViolation
            .because(format!("{given} parameters are given for {wanted}"))
            .into());
    }
    let are_binary = Formats::new(message.parameter_format_codes).of(given)?;
    let values = prepared.types.iter().zip(message.parameters).zip(are_binary);
    let parameters = values.map(|((kind, bytes), is_binary)| Parameter::read(kind, bytes, is_binary));
    let portal = Portal {
        command: prepared.command.clone(),
        parameters: parameters.collect::<Result<_, _>>()?,
        formats: Formats::new(message.result_column_format_codes),
        ..Portal::default()
    };
    session.open(message.portal_name.unwrap_or_default(), portal)?;
    client.put(Message::BindComplete(BindComplete::new())).await
}

/// pgwire's trait, whose every method has the same long bounds.
macro_rules! handlers {
    ($($method:ident: $message:ident),*) => {
        #[async_trait]
        impl ExtendedQueryHandler for Connection {
            type Statement = String;
            type QueryParser = NoopQueryParser;

            fn query_parser(&self) -> Arc<NoopQueryParser> {
                Arc::new(NoopQueryParser)
            }

            $(async fn $method<C>(&self, client: &mut C, message: $message) -> PgWireResult<()>
            where
                C: ClientInfo + ClientPortalStore + Sink<Message> + Unpin + Send + Sync,
                C::PortalStore: PortalStore<Statement = String>,
                C::Error: Debug,
                PgWireError: From<<C as Sink<Message>>::Error>,
            {
                self.handle(client, Request::$message(message)).await
            })*

            async fn on_sync<C>(&self, client: &mut C, _: extendedquery::Sync) -> PgWireResult<()>
            where
                C: ClientInfo + ClientPortalStore + Sink<Message> + Unpin + Send + Sync,
                C::PortalStore: PortalStore<Statement = String>,
                C::Error: Debug,
                PgWireError: From<<C as Sink<Message>>::Error>,
            {
                client.ready(&mut *self.session().await?).await
            }

            /// Only pgwire's own `on_execute` calls it.
            async fn do_query<C>(&self, _: &mut C, _: &UnusedPortal<String>, _: usize) -> PgWireResult<Response>
            where
                C: ClientInfo + ClientPortalStore + Sink<Message> + Unpin + Send + Sync,
                C::PortalStore: PortalStore<Statement = String>,
                C::Error: Debug,
                PgWireError: From<<C as Sink<Message>>::Error>,
            {
                Err(PgWireError::NotReadyForQuery)
            }
        }
    };
}

handlers!(on_parse: Parse, on_bind: Bind, on_describe: Describe, on_execute: Execute, on_close: Close);
