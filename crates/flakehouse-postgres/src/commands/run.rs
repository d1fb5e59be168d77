//! Carries out a command.

use std::sync::Arc;

use datafusion_postgres::pgwire::messages::response::TransactionStatus;

use super::{Change, Command};
use crate::connection::Connection;
use crate::error::{Problem, State};
use crate::parameters::Parameter;
use crate::session::{Portal, Session, Settings};
use crate::wire::{CopyOptions, Formats, Rows};

pub(crate) enum Reply {
    /// Only this tag.
    Done(String),
    /// Rows, and the verb of their tag.
    Rows(Rows, &'static str),
    Copy(Rows, CopyOptions),
}

impl Connection {
    pub(crate) async fn run(
        &self,
        session: &mut Session,
        command: &Command,
        parameters: &Arc<[Parameter]>,
    ) -> Result<Reply, Problem> {
        self.admit(session, Some(command)).await?;
        let tag = match command {
            Command::Query(query) => {
                return Ok(Reply::Rows(self.read(session, query, parameters).await?, "SELECT"));
            }
            Command::Copy(query, options) => {
                return Ok(Reply::Copy(self.read(session, query, parameters).await?, options.clone()));
            }
            Command::Show(name) => return Ok(Reply::Rows(show(&session.settings, name.as_deref())?, "SHOW")),
            Command::Declare { name, query, is_binary, scrolls, is_held } => {
                if !is_held {
                    session.require_block("DECLARE without WITH HOLD")?;
                }
                let cursor = Some(self.hold(self.read(session, query, parameters).await?, *scrolls)?);
                let formats = Formats::all(*is_binary);
                session
                    .open(name.clone(), Portal { cursor, formats, is_held: *is_held, ..Portal::default() })?;
                "DECLARE CURSOR"
            }
            Command::Fetch { name, direction, only_moves } => {
                let cursor = session.portal(name)?.cursor.as_mut();
                let cursor =
                    cursor.ok_or_else(|| State::NotNow.because(format!("\"{name}\" has no rows")))?;
                let backwards = || State::NotNow.because("a cursor with NO SCROLL goes only forwards");
                let rows = cursor.fetch(*direction).ok_or_else(backwards)?;
                return Ok(match only_moves {
                    true => Reply::Done(format!("MOVE {}", rows.len())),
                    false => Reply::Rows(rows, "FETCH"),
                });
            }
            Command::Set { changes, is_local } => change(session, changes, *is_local).map(|()| "SET")?,
            Command::Reset(Some(name)) => session.set(name, None, false).map(|()| "RESET")?,
            Command::Reset(None) => session.reset_all().map(|()| "RESET")?,
            Command::Begin(modes) => {
                session.begin();
                change(session, modes, true).map(|()| "BEGIN")?
            }
            Command::End { commits: true } if session.status != TransactionStatus::Error => {
                session.commit();
                "COMMIT"
            }
            Command::End { .. } => {
                session.rollback();
                "ROLLBACK"
            }
            Command::Savepoint(name) => session.savepoint(name).map(|()| "SAVEPOINT")?,
            Command::Release(name) => session.release(name).map(|()| "RELEASE")?,
            Command::RollbackTo(name) => session.rollback_to(name).map(|()| "ROLLBACK")?,
            Command::Close(Some(name)) => {
                session.portal(name)?;
                session.portals.remove(name);
                "CLOSE CURSOR"
            }
            Command::Close(None) => {
                session.portals.clear();
                "CLOSE CURSOR ALL"
            }
            Command::Deallocate(Some(name)) => {
                session.statement(name)?;
                session.statements.remove(name);
                "DEALLOCATE"
            }
            Command::Deallocate(None) => {
                session.statements.retain(|name, _| name.is_empty());
                "DEALLOCATE ALL"
            }
            Command::Discard if session.status != TransactionStatus::Idle => {
                return Err(State::InTransaction.because("DISCARD ALL cannot run after BEGIN"));
            }
            Command::Discard => {
                session.portals.clear();
                session.statements.retain(|name, _| name.is_empty());
                session.reset_all().map(|()| "DISCARD ALL")?
            }
        };
        Ok(Reply::Done(tag.into()))
    }

    /// The columns that [`Self::run`] would give, if it gives rows.
    pub(crate) async fn describe(
        &self,
        session: &Session,
        command: &Command,
        parameters: &Arc<[Parameter]>,
    ) -> Result<Option<Rows>, Problem> {
        self.admit(session, Some(command)).await?;
        Ok(match command {
            Command::Query(query) => Some(self.columns(session, query, parameters).await?),
            Command::Show(name) => Some(show(&session.settings, name.as_deref())?),
            Command::Fetch { name, only_moves: false, .. } => {
                session.portals.get(name).and_then(|portal| Some(portal.cursor.as_ref()?.rows.clone()))
            }
            _ => None,
        })
    }
}

fn change(session: &mut Session, changes: &[Change], is_local: bool) -> Result<(), Problem> {
    changes.iter().try_for_each(|(name, value)| session.set(name, value.as_deref(), is_local))
}

fn show(settings: &Settings, name: Option<&str>) -> Result<Rows, Problem> {
    let columns = match name {
        Some(name) => settings.get(name).map(|(name, value)| vec![(name, vec![value])])?,
        None => {
            let (names, values): (Vec<_>, _) = settings.all().map(|(name, value, _)| (name, value)).unzip();
            let descriptions = vec![""; names.len()];
            vec![("name", names), ("setting", values), ("description", descriptions)]
        }
    };
    Ok(Rows::of_text(columns)?)
}
