//! Reads the commands of which sqlparser knows only some forms, a word at a time.

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use crate::dialect::folded;
use crate::error::{Problem, State, syntax};

pub(super) struct Words<'a>(pub(super) Parser<'a>);

impl Words<'_> {
    /// Takes these words, if they all come next.
    pub(super) fn take(&mut self, words: &str) -> bool {
        let found = words.split(' ').enumerate().all(|(ahead, word)| {
            matches!(&self.0.peek_nth_token_ref(ahead).token,
                Token::Word(next) if next.quote_style.is_none() && next.value.eq_ignore_ascii_case(word))
        });
        if found {
            words.split(' ').for_each(|_| self.0.advance_token());
        }
        found
    }

    pub(super) fn take_one<'w>(&mut self, choices: &[&'w str]) -> Option<&'w str> {
        choices.iter().copied().find(|words| self.take(words))
    }

    pub(super) fn expect<'w>(&mut self, choices: &[&'w str]) -> Result<&'w str, Problem> {
        self.take_one(choices).ok_or_else(|| self.unexpected(&choices.join(" or ").to_uppercase()))
    }

    pub(super) fn mark(&mut self, mark: Token) -> bool {
        self.0.consume_token(&mark)
    }

    pub(super) fn expect_mark(&mut self, mark: Token) -> Result<(), Problem> {
        self.0.expect_token(&mark).map(drop).map_err(syntax)
    }

    pub(super) fn is_at_end(&self) -> bool {
        matches!(self.0.peek_token_ref().token, Token::EOF | Token::SemiColon)
    }

    pub(super) fn unexpected(&self, wanted: &str) -> Problem {
        State::Syntax.because(format!("expected {wanted}, found {}", self.0.peek_token_ref()))
    }

    pub(super) fn name(&mut self) -> Result<String, Problem> {
        self.0.parse_identifier().map(|name| folded(&name)).map_err(syntax)
    }

    pub(super) fn name_or_all(&mut self) -> Result<Option<String>, Problem> {
        if self.take("all") { Ok(None) } else { self.name().map(Some) }
    }

    pub(super) fn number(&mut self) -> Option<String> {
        let (sign, ahead) = match self.0.peek_token_ref().token {
            Token::Minus => ("-", 1),
            Token::Plus => ("", 1),
            _ => ("", 0),
        };
        let Token::Number(digits, _) = self.0.peek_nth_token(ahead).token else { return None };
        (0..=ahead).for_each(|_| self.0.advance_token());
        Some(format!("{sign}{digits}"))
    }

    /// A number, a word or a string.
    pub(super) fn value(&mut self) -> Result<String, Problem> {
        match self.number() {
            Some(number) => Ok(number),
            None if matches!(self.0.peek_token_ref().token, Token::Word(_)) => self.name(),
            None => self.0.parse_literal_string().map_err(syntax),
        }
    }

    /// One or more, with commas between them.
    pub(super) fn list<T>(
        &mut self,
        one: impl Fn(&mut Self) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let mut all = vec![one(self)?];
        while self.mark(Token::Comma) {
            all.push(one(self)?);
        }
        Ok(all)
    }
}
