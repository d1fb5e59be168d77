//! Reads `COPY … TO STDOUT`, in its present form and its old one. Any other `COPY` is refused.

use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use flakehouse::serving::screen;

use super::parse::screened;
use super::words::Words;
use super::{Command, Query};
use crate::dialect::quoted;
use crate::error::{Problem, State, syntax};
use crate::wire::{CopyFormat, CopyOptions};

impl Words<'_> {
    pub(super) fn copy(&mut self) -> Result<Command, Problem> {
        let query = self.source()?;
        if !self.take("to stdout") {
            let detail = "SQL here is read-only and opens no file: use COPY … TO STDOUT, or psql's \\copy";
            return Err(Problem { detail: detail.into(), ..screen::read_only().into() });
        }
        self.take("with");
        let mut options = CopyOptions::default();
        if self.mark(Token::LParen) {
            while {
                self.option(&mut options, true)?;
                self.mark(Token::Comma)
            } {}
            self.expect_mark(Token::RParen)?;
        } else {
            while !self.is_at_end() {
                self.option(&mut options, false)?;
            }
        }
        options.check()?;
        Ok(Command::Copy(query, options))
    }

    fn source(&mut self) -> Result<Query, Problem> {
        if self.mark(Token::LParen) {
            let query = self.query()?;
            return self.expect_mark(Token::RParen).map(|()| query);
        }
        let mut table = quoted(&self.name()?);
        while self.mark(Token::Period) {
            table = format!("{table}.{}", quoted(&self.name()?));
        }
        let columns = match self.0.peek_token_ref().token {
            Token::LParen => self.columns()?.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", "),
            _ => "*".into(),
        };
        let parser =
            Parser::new(&PostgreSqlDialect {}).try_with_sql(&format!("SELECT {columns} FROM {table}"));
        screened(parser.and_then(|mut parser| parser.parse_statement()).map_err(syntax)?)
    }

    fn columns(&mut self) -> Result<Vec<String>, Problem> {
        let is_enclosed = self.mark(Token::LParen);
        let names = self.list(Self::name)?;
        if is_enclosed {
            self.expect_mark(Token::RParen)?;
        }
        Ok(names)
    }

    fn option(&mut self, options: &mut CopyOptions, is_enclosed: bool) -> Result<(), Problem> {
        let name = if self.take("force quote") { "force_quote".into() } else { self.name()? };
        self.take("as");
        let has_value = is_enclosed && !matches!(self.0.peek_token_ref().token, Token::Comma | Token::RParen);
        let invalid = |takes: &str| State::InvalidValue.because(format!("COPY's {name} takes {takes}"));
        let mut character = || match *self.value()?.as_bytes() {
            [byte] if !matches!(byte, b'\r' | b'\n') => Ok(Some(byte)),
            _ => Err(invalid("one ASCII character, and no line break")),
        };
        match name.as_str() {
            "delimiter" => options.delimiter = character()?,
            "quote" => options.quote = character()?,
            "escape" => options.escape = character()?,
            "null" => options.null = Some(self.value()?),
            "csv" => options.format = CopyFormat::Csv,
            "binary" => options.format = CopyFormat::Binary,
            "format" => {
                options.format = match self.value()?.to_lowercase().as_str() {
                    "text" => CopyFormat::Text,
                    "csv" => CopyFormat::Csv,
                    "binary" => CopyFormat::Binary,
                    _ => return Err(invalid("text, csv or binary")),
                }
            }
            "header" if !has_value => options.has_header = true,
            "header" => {
                options.has_header = match self.value()?.to_lowercase().as_str() {
                    "true" | "on" | "1" => true,
                    "false" | "off" | "0" => false,
                    _ => return Err(invalid("true or false")),
                }
            }
            "force_quote" if self.mark(Token::Mul) => options.quotes_all = true,
            "force_quote" => options.quoted_columns = self.columns()?,
            "encoding" if self.value()?.replace('-', "").eq_ignore_ascii_case("utf8") => {}
            "encoding" => return Err(invalid("only UTF8")),
            _ => return Err(State::Syntax.because(format!("COPY TO has no option \"{name}\""))),
        }
        Ok(())
    }
}
