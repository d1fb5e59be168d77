//! Reads `SET`, `RESET`, `SHOW` and the modes of a transaction.

use datafusion::sql::sqlparser::tokenizer::Token;

use super::words::Words;
use super::{Change, Command};
use crate::dialect::quoted;
use crate::error::{Problem, State};
use crate::session::Zone;

/// The settings that SQL's standard spells in words of its own.
const SPELLINGS: [(&str, &str); 5] = [
    ("time zone", "timezone"),
    ("transaction isolation level", "transaction_isolation"),
    ("session authorization", "session_authorization"),
    ("names", "client_encoding"),
    ("schema", "search_path"),
];

impl Words<'_> {
    pub(super) fn set(&mut self) -> Result<Command, Problem> {
        if self.take("session characteristics as transaction") {
            return Ok(Command::Set { changes: self.modes("default_")?, is_local: false });
        }
        let scope = self.take_one(&["session authorization", "session", "local"]);
        let is_local = scope == Some("local");
        if self.take("transaction") {
            return Ok(Command::Set { changes: self.modes("")?, is_local: true });
        }
        let name = match scope {
            Some("session authorization") => "session_authorization".into(),
            _ => self.setting()?,
        };
        if !self.mark(Token::Eq) {
            self.take("to");
        }
        let value = match name.as_str() {
            _ if self.take("default") => None,
            "timezone" if self.take("local") => None,
            "timezone" if self.take("interval") => Some(self.offset()?),
            "search_path" => Some(self.list(|words| words.value().map(|name| quoted(&name)))?.join(", ")),
            _ => Some(self.list(Self::value)?.join(", ")),
        };
        Ok(Command::Set { changes: vec![(name, value)], is_local })
    }

    fn offset(&mut self) -> Result<String, Problem> {
        let text = self.value()?;
        let has_unit = self.take_one(&["hour to minute", "hour"]).is_some();
        let zone = Zone::parse_iso(&text).filter(|_| has_unit || text.contains(':'));
        zone.map(Zone::name).ok_or_else(|| State::InvalidValue.because("write the offset as in '+05:30'"))
    }

    pub(super) fn show(&mut self) -> Result<Command, Problem> {
        let is_engines = matches!(&self.0.peek_token_ref().token, Token::Word(word)
            if ["columns", "create", "datafusion", "extended", "full", "functions", "tables"]
                .contains(&word.value.to_lowercase().as_str()));
        if is_engines {
            self.0.prev_token();
            return self.query().map(Command::Query);
        }
        self.setting_or_all().map(Command::Show)
    }

    pub(super) fn setting_or_all(&mut self) -> Result<Option<String>, Problem> {
        if self.take("all") { Ok(None) } else { self.setting().map(Some) }
    }

    fn setting(&mut self) -> Result<String, Problem> {
        if let Some((_, name)) = SPELLINGS.into_iter().find(|(words, _)| self.take(words)) {
            return Ok(name.into());
        }
        let mut name = self.name()?;
        while self.mark(Token::Period) {
            name = format!("{name}.{}", self.name()?);
        }
        Ok(name.to_lowercase())
    }

    /// Each mode is a setting, whose name gets `prefix`.
    pub(super) fn modes(&mut self, prefix: &str) -> Result<Vec<Change>, Problem> {
        let mut changes = Vec::new();
        while !self.is_at_end() {
            let levels = ["serializable", "repeatable read", "read committed", "read uncommitted"];
            let modes = ["isolation level", "read only", "read write", "deferrable", "not deferrable"];
            let (name, value) = match self.expect(&modes)? {
                "isolation level" => ("isolation", self.expect(&levels)?),
                "read only" => ("read_only", "on"),
                "read write" => ("read_only", "off"),
                "deferrable" => ("deferrable", "on"),
                _ => ("deferrable", "off"),
            };
            changes.push((format!("{prefix}transaction_{name}"), Some(value.into())));
            self.mark(Token::Comma);
        }
        Ok(changes)
    }
}
