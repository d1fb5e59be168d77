//! From a client's text to commands, whose queries have passed the screen.

use datafusion::sql::sqlparser::ast::Statement;
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use flakehouse::serving::screen;

use super::words::Words;
use super::{Command, Query};
use crate::error::{Problem, syntax};
use crate::session::Direction;

/// Each may run for as long as the time limit.
const STATEMENTS: usize = 20;

pub(crate) fn parse(sql: &str) -> Result<Vec<Command>, Problem> {
    let mut words = Words(Parser::new(&PostgreSqlDialect {}).try_with_sql(sql).map_err(syntax)?);
    let mut commands = Vec::new();
    loop {
        while words.mark(Token::SemiColon) {}
        if words.is_at_end() {
            return Ok(commands);
        }
        if commands.len() == STATEMENTS {
            return Err(Problem::invalid_sql(format!("send at most {STATEMENTS} statements at once")));
        }
        commands.push(words.command()?);
        if !words.is_at_end() {
            return Err(words.unexpected("the end of the statement"));
        }
    }
}

pub(super) fn screened(statement: Statement) -> Result<Query, Problem> {
    screen::size(&statement)?;
    screen::reading(&statement)?;
    Ok(statement.into())
}

impl Words<'_> {
    fn command(&mut self) -> Result<Command, Problem> {
        let verbs = "abort begin close commit copy deallocate declare discard end fetch move release reset \
            rollback savepoint set show start";
        let Some(verb) = verbs.split(' ').find(|verb| self.take(verb)) else {
            return self.query().map(Command::Query);
        };
        Ok(match verb {
            "set" => self.set()?,
            "reset" => Command::Reset(self.setting_or_all()?),
            "show" => self.show()?,
            "begin" | "start" => {
                self.take_one(&["transaction", "work"]);
                Command::Begin(self.modes("")?)
            }
            "commit" | "end" | "rollback" | "abort" => {
                self.take_one(&["transaction", "work"]);
                if verb == "rollback" && self.take_one(&["to savepoint", "to"]).is_some() {
                    return self.name().map(Command::RollbackTo);
                }
                Command::End { commits: matches!(verb, "commit" | "end") }
            }
            "savepoint" => Command::Savepoint(self.name()?),
            "release" => {
                self.take("savepoint");
                Command::Release(self.name()?)
            }
            "declare" => self.declare()?,
            "fetch" | "move" => {
                let direction = self.direction()?;
                self.take_one(&["from", "in"]);
                Command::Fetch { name: self.name()?, direction, only_moves: verb == "move" }
            }
            "close" => Command::Close(self.name_or_all()?),
            "deallocate" => {
                self.take("prepare");
                Command::Deallocate(self.name_or_all()?)
            }
            "discard" => self.expect(&["all"]).map(|_| Command::Discard)?,
            _ => self.copy()?,
        })
    }

    pub(super) fn query(&mut self) -> Result<Query, Problem> {
        screened(self.0.parse_statement().map_err(syntax)?)
    }

    fn declare(&mut self) -> Result<Command, Problem> {
        let (name, mut options) = (self.name()?, Vec::new());
        while let Some(option) =
            self.take_one(&["binary", "asensitive", "insensitive", "scroll", "no scroll"])
        {
            options.push(option);
        }
        self.expect(&["cursor"])?;
        let is_held = self.take_one(&["with hold", "without hold"]) == Some("with hold");
        self.expect(&["for"])?;
        let (is_binary, scrolls) = (options.contains(&"binary"), !options.contains(&"no scroll"));
        Ok(Command::Declare { name, query: self.query()?, is_binary, scrolls, is_held })
    }

    fn direction(&mut self) -> Result<Direction, Problem> {
        let way =
            self.take_one(&["next", "prior", "first", "last", "absolute", "relative", "forward", "backward"]);
        let count = match self.number() {
            Some(number) => Some(number.parse::<i64>().map_err(|_| self.unexpected("a whole number"))?),
            None => self.take("all").then_some(i64::MAX),
        };
        Ok(match (way, count) {
            (Some("next"), None) | (Some("forward") | None, _) => Direction::Count(count.unwrap_or(1)),
            (Some("prior"), None) | (Some("backward"), _) => {
                Direction::Count(count.unwrap_or(1).saturating_neg())
            }
            (Some("first"), None) => Direction::Absolute(1),
            (Some("last"), None) => Direction::Absolute(-1),
            (Some("absolute"), Some(row)) => Direction::Absolute(row),
            (Some("relative"), Some(rows)) => Direction::Relative(rows),
            _ => return Err(self.unexpected("a direction such as FORWARD 100")),
        })
    }
}
