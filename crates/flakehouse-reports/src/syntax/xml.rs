//! A cursor over XML elements that holds only the text it is asked for.
//!
//! quick-xml reads the markup. It would buffer a text or CDATA section whole, so those are passed
//! over here before it sees them. It knows no DTD, so a declared entity is never expanded.

use std::{
    borrow::Cow,
    io::BufRead,
    sync::{Arc, LazyLock},
};

use quick_xml::{
    Reader,
    escape::unescape,
    events::{BytesStart, Event},
};
use regex::{Captures, Regex};

use crate::{
    Cause, Format,
    budget::{Budget, OVERHEAD},
    error::{Fault, excerpt},
    input::Input,
    limits, message,
    output::Printed,
};

const CDATA: &[u8] = b"<![CDATA[";
const CDATA_END: &[u8] = b"]]>";

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("&#?[0-9A-Za-z]{1,10};").expect("a valid pattern"));

/// A start tag. Names are without their namespace prefix.
pub(crate) struct Element {
    pub(crate) name: String,
    pub(crate) line: u64,
    attributes: Vec<(String, String)>,
    depth: usize,
}

impl Element {
    /// The parent of the root elements.
    pub(crate) const DOCUMENT: Self = Self { name: String::new(), line: 1, attributes: Vec::new(), depth: 0 };

    pub(crate) fn find(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// An attribute's value; empty if absent.
    pub(crate) fn get(&self, name: &str) -> &str {
        self.find(name).unwrap_or_default()
    }

    /// The first of these attributes that is not empty.
    pub(crate) fn first(&self, names: &[&str]) -> &str {
        names.iter().map(|name| self.get(name)).find(|value| !value.is_empty()).unwrap_or_default()
    }

    /// The sum of these attributes, as counts.
    pub(crate) fn count(&self, names: &[&str]) -> u64 {
        names.iter().filter_map(|name| self.get(name).trim().parse().ok()).fold(0, u64::saturating_add)
    }

    pub(crate) fn is(&self, name: &str, value: &str) -> bool {
        self.get(name).eq_ignore_ascii_case(value)
    }

    /// Adds what it takes to `bytes`, the count for the elements that are open.
    fn new(
        tag: &BytesStart<'_>,
        line: u64,
        depth: usize,
        budget: &Budget,
        bytes: &mut usize,
    ) -> Result<Self, Cause> {
        let mut attributes = Vec::new();
        *bytes += 2 * tag.len();
        budget.parsed(*bytes)?;
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| Cause::Xml(error.to_string()))?;
            *bytes += 4 * OVERHEAD;
            budget.parsed(*bytes)?;
            let key = String::from_utf8_lossy(attribute.key.local_name().into_inner());
            attributes.push((key.into_owned(), unescaped(&attribute.value)));
        }
        let name = String::from_utf8_lossy(tag.local_name().into_inner()).into_owned();
        Ok(Self { name, line, attributes, depth })
    }
}

pub(crate) struct Xml<'a> {
    reader: Reader<Input<'a>>,
    buffer: Vec<u8>,
    depth: usize,
    /// By depth, the bytes of the open elements down to there.
    open_bytes: Vec<usize>,
    /// The last tag was `<empty/>`, and its end is still to be reported.
    closing: bool,
    begun: bool,
}

impl<'a> Xml<'a> {
    pub(crate) fn new(input: Input<'a>) -> Self {
        Self {
            reader: Reader::from_reader(input),
            buffer: Vec::new(),
            depth: 0,
            open_bytes: Vec::new(),
            closing: false,
            begun: false,
        }
    }

    /// The next root element, which must have one of `names`. Documents may be joined end to end.
    pub(crate) fn root(&mut self, names: &[&str], format: Format) -> Result<Option<Element>, Fault> {
        let first = !std::mem::replace(&mut self.begun, true);
        match self.child(&Element::DOCUMENT)? {
            Some(root) if !names.contains(&root.name.as_str()) => {
                Err(Cause::WrongFormat(format).at(root.line))
            }
            None if first => Err(Cause::WrongFormat(format).into()),
            root => Ok(root),
        }
    }

    /// The next child of `parent`, passing over what is left of the one before.
    pub(crate) fn child(&mut self, parent: &Element) -> Result<Option<Element>, Fault> {
        while let Some(element) = self.descendant(parent)? {
            if element.depth == parent.depth + 1 {
                return Ok(Some(element));
            }
        }
        Ok(None)
    }

    /// The next element at any depth within `parent`.
    pub(crate) fn descendant(&mut self, parent: &Element) -> Result<Option<Element>, Fault> {
        self.advance(parent, None)
    }

    /// The start of the text within `element`, without captured output.
    pub(crate) fn text(&mut self, element: &Element) -> Result<String, Fault> {
        Ok(self.text_and_output(element)?.0)
    }

    /// That, and the end of the captured output within it.
    pub(crate) fn text_and_output(&mut self, element: &Element) -> Result<(String, Printed), Fault> {
        let (mut text, mut output) = (String::new(), Printed::default());
        while let Some(inner) = self.advance(element, Some(&mut text))? {
            if inner.name.starts_with("system-") {
                self.output(&inner, &mut output)?;
                while self.descendant(&inner)?.is_some() {}
            } else if !text.is_empty() && text.len() < message::RAW_BYTES {
                text.truncate(text.trim_end().len());
                text.push('\n');
            }
        }
        Ok((text, output))
    }

    /// Adds the text of `element`, which has just begun, to the end of some `output`.
    pub(crate) fn output(&mut self, element: &Element, output: &mut Printed) -> Result<(), Fault> {
        output.push_line(b"");
        let mut has_more = !self.closing;
        while has_more {
            let input = self.reader.get_mut();
            let (mut escaped, mut literal) = (Printed::default(), Printed::default());
            has_more = text_piece(input, |bytes| escaped.push(bytes), |bytes| literal.push(bytes))
                .map_err(|cause| cause.at(element.line))?;
            if !escaped.bytes().trim_ascii().is_empty() {
                output.push(unescaped(escaped.bytes()).as_bytes());
            }
            output.push(literal.bytes());
        }
        Ok(())
    }

    fn advance(&mut self, parent: &Element, text: Option<&mut String>) -> Result<Option<Element>, Fault> {
        self.next_start(parent, text).map_err(|cause| cause.at(self.reader.get_ref().line()))
    }

    fn next_start(
        &mut self,
        parent: &Element,
        mut text: Option<&mut String>,
    ) -> Result<Option<Element>, Cause> {
        self.depth -= usize::from(std::mem::take(&mut self.closing));
        while self.depth >= parent.depth {
            self.pass_text(text.as_deref_mut())?;
            let line = self.reader.get_ref().line();
            self.reader.get_mut().allow(limits::ITEM_BYTES);
            self.buffer.clear();
            let event = self.reader.read_event_into(&mut self.buffer).map_err(cause)?;
            match &event {
                Event::Start(tag) | Event::Empty(tag) => {
                    self.depth += 1;
                    self.closing = matches!(event, Event::Empty(_));
                    if self.depth > limits::DEPTH {
                        return Err(Cause::TooDeep(limits::DEPTH));
                    }
                    self.open_bytes.truncate(self.depth - 1);
                    let mut bytes = self.open_bytes.last().copied().unwrap_or(0);
                    let element =
                        Element::new(tag, line, self.depth, &self.reader.get_ref().budget, &mut bytes)?;
                    self.open_bytes.push(bytes);
                    return Ok(Some(element));
                }
                Event::End(_) => self.depth = self.depth.saturating_sub(1),
                Event::Eof if self.depth == 0 => break,
                Event::Eof => return Err(Cause::truncated("it ends inside an element")),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Consumes text and CDATA up to the next markup.
    fn pass_text(&mut self, mut text: Option<&mut String>) -> Result<(), Cause> {
        let input = self.reader.get_mut();
        loop {
            let room = text.as_ref().map_or(0, |text| message::RAW_BYTES.saturating_sub(text.len()));
            let (mut escaped, mut literal) = (Vec::new(), Vec::new());
            let keep =
                |kept: &mut Vec<u8>, bytes: &[u8]| kept.extend(&bytes[..bytes.len().min(room - kept.len())]);
            let is_cdata =
                text_piece(input, |bytes| keep(&mut escaped, bytes), |bytes| keep(&mut literal, bytes))?;
            if let Some(text) = &mut text {
                if !escaped.trim_ascii().is_empty() {
                    text.push_str(&unescaped(&escaped));
                }
                text.push_str(&String::from_utf8_lossy(&literal));
            }
            if !is_cdata {
                return Ok(());
            }
        }
    }
}

/// Consumes the text up to the next markup, and that too if it is CDATA. Tells whether it was.
fn text_piece(
    input: &mut Input<'_>,
    escaped: impl FnMut(&[u8]),
    literal: impl FnMut(&[u8]),
) -> Result<bool, Cause> {
    input.pass_until(b"<", escaped)?;
    let is_cdata = input.peek(CDATA.len())?.starts_with(CDATA);
    if is_cdata {
        input.consume(CDATA.len());
        if !input.pass_until(CDATA_END, literal)? {
            return Err(Cause::truncated("it ends inside a CDATA section"));
        }
        input.consume(CDATA_END.len());
    }
    Ok(is_cdata)
}

/// Resolves references one by one: runners write `&#0;` and bare ampersands, which stay as text.
fn unescaped(raw: &[u8]) -> String {
    let text = String::from_utf8_lossy(raw);
    let resolve =
        |found: &Captures<'_>| unescape(&found[0]).map_or_else(|_| found[0].to_owned(), Cow::into_owned);
    if text.contains('&') { REFERENCE.replace_all(&text, resolve).into_owned() } else { text.into_owned() }
}

fn cause(error: quick_xml::Error) -> Cause {
    use quick_xml::{Error, errors::SyntaxError};
    match error {
        Error::Io(shared) => Arc::try_unwrap(shared).map_or_else(|e| Cause::Xml(e.to_string()), Cause::from),
        Error::Syntax(syntax) if syntax != SyntaxError::InvalidBangMarkup => {
            Cause::truncated("it ends inside a tag or comment")
        }
        other => Cause::Xml(excerpt(&other.to_string())),
    }
}
