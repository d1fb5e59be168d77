//! Transactions. Nothing is written, so they only undo settings, close cursors and fix what is seen.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use datafusion::catalog::SchemaProvider;
use datafusion_postgres::pgwire::messages::response::TransactionStatus;

use super::{Portal, Settings};
use crate::error::{Problem, State};
use crate::extended::Prepared;

/// How many prepared statements, portals or savepoints a connection may have.
const MOST: usize = 1000;

/// A session is always in a transaction. Without `BEGIN`, it ends when the client is next told that the
/// server is ready.
pub(crate) struct Session {
    pub(crate) settings: Settings,
    pub(crate) status: TransactionStatus,
    pub(crate) statements: HashMap<String, Arc<Prepared>>,
    pub(crate) portals: HashMap<String, Portal>,
    /// The tables as the transaction's first query saw them.
    pub(crate) first_seen: Arc<OnceLock<Arc<dyn SchemaProvider>>>,
    /// The settings without those of `SET LOCAL`.
    lasting: Settings,
    /// What `RESET` goes back to.
    initial: Settings,
    start: Mark,
    savepoints: Vec<(String, Mark)>,
    portals_opened: u64,
    reported: HashMap<&'static str, String>,
}

#[derive(Clone)]
struct Mark {
    settings: Settings,
    lasting: Settings,
    portals_opened: u64,
}

fn room(used: usize, what: &str) -> Result<(), Problem> {
    match used < MOST {
        true => Ok(()),
        false => Err(State::Limit.because(format!("a connection has at most {MOST} {what}"))),
    }
}

impl Session {
    pub(crate) fn new(settings: Settings) -> Self {
        let mut session = Self {
            status: TransactionStatus::Idle,
            statements: HashMap::new(),
            portals: HashMap::new(),
            first_seen: Arc::default(),
            lasting: settings.clone(),
            initial: settings.clone(),
            start: Mark { settings: settings.clone(), lasting: settings.clone(), portals_opened: 0 },
            savepoints: Vec::new(),
            portals_opened: 0,
            reported: HashMap::new(),
            settings,
        };
        session.commit();
        session
    }

    /// Without a value, it resets.
    pub(crate) fn set(&mut self, name: &str, value: Option<&str>, is_local: bool) -> Result<(), Problem> {
        let value = match value {
            Some(value) => value,
            None => self.initial.get(name)?.1,
        };
        let name = name.to_lowercase();
        let is_late = self.first_seen.get().is_some() || !self.savepoints.is_empty();
        if name == "transaction_isolation" && is_late && self.settings.get(&name)?.1 != value {
            return Err(State::InTransaction.because("set the isolation level before any query or savepoint"));
        }
        self.settings.set(&name, value)?;
        if !is_local && !name.starts_with("transaction_") {
            self.lasting.set(&name, value)?;
        }
        Ok(())
    }

    pub(crate) fn reset_all(&mut self) -> Result<(), Problem> {
        let before = std::mem::replace(&mut self.settings, self.initial.clone());
        self.lasting = self.initial.clone();
        self.settings.set("transaction_isolation", before.get("transaction_isolation")?.1)
    }

    /// The settings that the client has not yet been told of.
    pub(crate) fn news(&mut self) -> Vec<(&'static str, String)> {
        let is_new = |(name, value): &(&'static str, String)| {
            self.reported.insert(name, value.clone()).as_ref() != Some(value)
        };
        self.settings.reported().map(|(name, value)| (name, value.to_owned())).filter(is_new).collect()
    }

    pub(crate) fn prepare(&mut self, name: String, prepared: Prepared) -> Result<(), Problem> {
        if !name.is_empty() && self.statements.contains_key(&name) {
            return Err(
                State::DuplicateStatement.because(format!("prepared statement \"{name}\" already exists"))
            );
        }
        room(self.statements.len(), "prepared statements")?;
        self.statements.insert(name, prepared.into());
        Ok(())
    }

    pub(crate) fn statement(&self, name: &str) -> Result<Arc<Prepared>, Problem> {
        let missing = || State::NoStatement.because(format!("prepared statement \"{name}\" does not exist"));
        self.statements.get(name).cloned().ok_or_else(missing)
    }

    pub(crate) fn open(&mut self, name: String, portal: Portal) -> Result<(), Problem> {
        if !name.is_empty() && self.portals.contains_key(&name) {
            return Err(State::DuplicateCursor.because(format!("cursor \"{name}\" already exists")));
        }
        room(self.portals.len(), "open cursors")?;
        self.portals_opened += 1;
        self.portals.insert(name, Portal { number: self.portals_opened, ..portal });
        Ok(())
    }

    pub(crate) fn portal(&mut self, name: &str) -> Result<&mut Portal, Problem> {
        let missing = || State::NoCursor.because(format!("cursor \"{name}\" does not exist"));
        self.portals.get_mut(name).ok_or_else(missing)
    }

    pub(crate) fn require_block(&self, command: &str) -> Result<(), Problem> {
        match self.status {
            TransactionStatus::Idle => {
                Err(State::NoTransaction.because(format!("{command} needs a BEGIN before it")))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn require_sound(&self) -> Result<(), Problem> {
        match self.status {
            TransactionStatus::Error => Err(State::FailedTransaction
                .because("current transaction is aborted, commands ignored until end of transaction block")),
            _ => Ok(()),
        }
    }

    pub(crate) fn begin(&mut self) {
        self.status = TransactionStatus::Transaction;
    }

    pub(crate) fn commit(&mut self) {
        self.settings = self.lasting.clone();
        if let Ok((_, level)) = self.lasting.get("default_transaction_isolation") {
            self.settings.set("transaction_isolation", level).ok();
        }
        self.portals.retain(|_, portal| portal.is_held);
        self.savepoints.clear();
        (self.status, self.first_seen, self.start) = (TransactionStatus::Idle, Arc::default(), self.mark());
    }

    pub(crate) fn rollback(&mut self) {
        self.go_back(self.start.clone());
        self.commit();
    }

    /// Call it when a message has failed.
    pub(crate) fn fail(&mut self) {
        match self.status {
            TransactionStatus::Idle => self.rollback(),
            _ => self.status = TransactionStatus::Error,
        }
    }

    /// Call it before the client is told that the server is ready.
    pub(crate) fn rest(&mut self) {
        if self.status == TransactionStatus::Idle {
            self.commit();
        }
    }

    pub(crate) fn savepoint(&mut self, name: &str) -> Result<(), Problem> {
        self.require_block("SAVEPOINT")?;
        room(self.savepoints.len(), "savepoints")?;
        self.savepoints.push((name.into(), self.mark()));
        Ok(())
    }

    pub(crate) fn release(&mut self, name: &str) -> Result<(), Problem> {
        self.savepoints.truncate(self.find(name, "RELEASE")?);
        Ok(())
    }

    pub(crate) fn rollback_to(&mut self, name: &str) -> Result<(), Problem> {
        let index = self.find(name, "ROLLBACK TO")?;
        self.savepoints.truncate(index + 1);
        self.go_back(self.savepoints[index].1.clone());
        self.begin();
        Ok(())
    }

    fn find(&self, name: &str, command: &str) -> Result<usize, Problem> {
        self.require_block(command)?;
        let missing = || State::NoSavepoint.because(format!("savepoint \"{name}\" does not exist"));
        self.savepoints.iter().rposition(|(known, _)| known == name).ok_or_else(missing)
    }

    fn mark(&self) -> Mark {
        Mark {
            settings: self.settings.clone(),
            lasting: self.lasting.clone(),
            portals_opened: self.portals_opened,
        }
    }

    fn go_back(&mut self, mark: Mark) {
        (self.settings, self.lasting) = (mark.settings, mark.lasting);
        self.portals.retain(|_, portal| portal.number <= mark.portals_opened);
    }
}
