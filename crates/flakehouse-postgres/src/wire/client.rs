//! Sends replies.

use async_trait::async_trait;
use datafusion_postgres::pgwire::api::ClientInfo;
use datafusion_postgres::pgwire::api::results::FieldInfo;
use datafusion_postgres::pgwire::error::{PgWireError, PgWireResult};
use datafusion_postgres::pgwire::messages::PgWireBackendMessage as Message;
use datafusion_postgres::pgwire::messages::copy::{CopyData, CopyDone, CopyOutResponse};
use datafusion_postgres::pgwire::messages::data::{NoData, RowDescription};
use datafusion_postgres::pgwire::messages::response::{CommandComplete, ReadyForQuery};
use datafusion_postgres::pgwire::messages::startup::ParameterStatus;
use futures::{Sink, SinkExt};

use super::copy::{self, BINARY_END, BINARY_START};
use super::{CopyFormat, CopyOptions, Formats, Rows, Style};
use crate::commands::Reply;
use crate::session::{Session, Settings};

#[async_trait]
pub(crate) trait Client: ClientInfo + Send {
    /// Adds a message to those that wait to be sent.
    async fn put(&mut self, message: Message) -> PgWireResult<()>;

    async fn send_all(&mut self) -> PgWireResult<()>;

    /// Tells of the settings that have changed.
    async fn report(&mut self, session: &mut Session) -> PgWireResult<()> {
        self.set_transaction_status(session.status);
        for (name, value) in session.news() {
            self.put(Message::ParameterStatus(ParameterStatus::new(name.into(), value.replace('\0', ""))))
                .await?;
        }
        Ok(())
    }

    async fn ready(&mut self, session: &mut Session) -> PgWireResult<()> {
        session.rest();
        self.report(session).await?;
        self.put(Message::ReadyForQuery(ReadyForQuery::new(session.status))).await?;
        self.send_all().await
    }

    async fn describe(&mut self, rows: Option<&Rows>, formats: &Formats) -> PgWireResult<()> {
        let Some(rows) = rows else { return self.put(Message::NoData(NoData::new())).await };
        let fields = rows.fields(formats)?.iter().map(Into::into).collect();
        self.put(Message::RowDescription(RowDescription::new(fields))).await
    }

    async fn reply(&mut self, reply: Reply, formats: &Formats, settings: &Settings) -> PgWireResult<()> {
        let tag = match reply {
            Reply::Done(tag) => tag,
            Reply::Rows(rows, verb) => {
                self.rows(&rows, formats, settings).await?;
                if verb == "SHOW" { verb.into() } else { format!("{verb} {}", rows.len()) }
            }
            Reply::Copy(rows, options) => {
                self.copy(&rows, &options, settings).await?;
                format!("COPY {}", rows.len())
            }
        };
        self.put(Message::CommandComplete(CommandComplete::new(tag))).await
    }

    async fn rows(&mut self, rows: &Rows, formats: &Formats, settings: &Settings) -> PgWireResult<()> {
        for row in rows.messages(rows.fields(formats)?, Style::of(settings)) {
            self.put(Message::DataRow(row?)).await?;
        }
        Ok(())
    }

    async fn copy(&mut self, rows: &Rows, options: &CopyOptions, settings: &Settings) -> PgWireResult<()> {
        let is_binary = options.format == CopyFormat::Binary;
        let fields = rows.fields(&Formats::all(is_binary))?;
        let names: Vec<_> = fields.iter().map(FieldInfo::name).collect();
        let (forced, codes) = (options.forced(&names)?, vec![is_binary.into(); names.len()]);
        let start = CopyOutResponse::new(is_binary.into(), names.len() as i16, codes);
        self.put(Message::CopyOutResponse(start)).await?;
        let data = |bytes: Vec<u8>| Message::CopyData(CopyData::new(bytes.into()));
        if options.has_header {
            self.put(data(options.line(names.iter().map(|name| Some(name.as_bytes())), &[]))).await?;
        }
        // Clients expect the signature in one message with what follows it.
        let mut before = if is_binary { BINARY_START } else { &[] };
        for row in rows.messages(fields.clone(), Style::of(settings)) {
            let row = row?;
            let bytes = match is_binary {
                true => [std::mem::take(&mut before), &row.field_count.to_be_bytes(), &row.data].concat(),
                false => options.line(copy::values(&row.data), &forced),
            };
            self.put(data(bytes)).await?;
        }
        if is_binary {
            self.put(data([before, BINARY_END].concat())).await?;
        }
        self.put(Message::CopyDone(CopyDone::new())).await
    }
}

#[async_trait]
impl<C> Client for C
where
    C: ClientInfo + Sink<Message> + Unpin + Send,
    PgWireError: From<C::Error>,
{
    async fn put(&mut self, message: Message) -> PgWireResult<()> {
        Ok(self.feed(message).await?)
    }

    async fn send_all(&mut self) -> PgWireResult<()> {
        Ok(self.flush().await?)
    }
}
