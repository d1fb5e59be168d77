//! The JSON that the parser gets to see, and the count of what it builds.

use std::{
    cell::Cell,
    collections::VecDeque,
    io::{self, BufRead, Read},
};

use serde::de;

use crate::{Cause, input::Input, limits, message, output, sniff::OPENING};

/// What the parser gets to see of a long string's start: enough for a message that is all escapes.
const STRING_BYTES: usize = 6 * message::RAW_BYTES;

// Derived deserializers take no state, so the count of what they build is the thread's.
thread_local! {
    /// What the value being parsed may still take. `None` once it has taken more.
    pub(super) static ROOM: Cell<Option<usize>> = const { Cell::new(Some(usize::MAX)) };
    /// Whether the parser is copying its input, for a field of doubtful type.
    pub(super) static COPYING: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn spend<E: de::Error>(bytes: usize) -> Result<(), E> {
    ROOM.set(ROOM.get().and_then(|room| room.checked_sub(bytes)));
    ROOM.get().map(drop).ok_or_else(|| E::custom("over the budget"))
}

/// Limits nesting, which serde_json does only for the values it keeps, and cuts the middle out of long
/// strings, which it would hold whole.
pub(super) struct Bounded<'a> {
    pub(super) input: Input<'a>,
    /// Whether lines that are no report may follow one.
    printed: bool,
    /// Such lines may be next.
    between: bool,
    depth: usize,
    /// The bytes so far of the string that is open.
    string: Option<usize>,
    /// The bytes still to come of an escape, where 5 means that its letter is next.
    escape: u8,
    cutting: bool,
    /// The last two stretches of a string that is being cut. Each begins between two characters.
    ends: [Vec<u8>; 2],
    /// What is still to be given of them, once it has ended.
    due: VecDeque<u8>,
}

impl<'a> Bounded<'a> {
    pub(super) fn new(input: Input<'a>, printed: bool) -> Self {
        Self {
            input,
            printed,
            between: false,
            depth: 0,
            string: None,
            escape: 0,
            cutting: false,
            ends: Default::default(),
            due: VecDeque::new(),
        }
    }

    /// Consumes what comes before the next report.
    fn pass_console(&mut self) -> io::Result<()> {
        const WINDOW: usize = 4096;
        if self.input.peek(WINDOW)?.trim_ascii_start().starts_with(b"{\"") {
            return Ok(());
        }
        loop {
            let bytes = self.input.peek(WINDOW)?;
            let start = OPENING.captures(bytes).and_then(|found| found.get(1)).map(|opening| opening.start());
            let is_last = start.is_some() || bytes.len() < WINDOW;
            // An opening may have begun in the last bytes.
            let passed = start.unwrap_or(if is_last { bytes.len() } else { bytes.len() - WINDOW / 2 });
            self.input.consume(passed);
            if is_last {
                return Ok(());
            }
        }
    }
}

impl Read for Bounded<'_> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let mut filled = self.due.read(buf)?;
        while filled == 0 {
            if std::mem::take(&mut self.between) {
                self.pass_console()?;
            }
            let bytes = self.input.fill_buf()?;
            let mut taken = bytes.len().min(buf.len());
            if taken == 0 {
                break;
            }
            for (index, &byte) in bytes[..taken].iter().enumerate() {
                match (&mut self.string, byte) {
                    (Some(length), _) if self.escape > 0 => {
                        *length += 1;
                        self.escape = if self.escape == 5 && byte != b'u' { 0 } else { self.escape - 1 };
                    }
                    (Some(_), b'"') => self.string = None,
                    (Some(length), _) => {
                        *length += 1;
                        // Never within a character.
                        let is_between = byte & 0xc0 != 0x80;
                        self.cutting |= *length > STRING_BYTES && is_between;
                        // The second bound is for bytes that are no UTF-8.
                        if self.ends[1].len() > output::RAW_BYTES + 3 * usize::from(!is_between) {
                            self.ends.swap(0, 1);
                            self.ends[1].clear();
                        }
                        self.escape = if byte == b'\\' { 5 } else { 0 };
                    }
                    (None, b'"') => self.string = Some(0),
                    (None, b'[' | b'{') if self.depth == limits::JSON_DEPTH => {
                        return Err(io::Error::other(Cause::TooDeep(limits::JSON_DEPTH)));
                    }
                    (None, b'[' | b'{') => self.depth += 1,
                    (None, b']' | b'}') => {
                        self.depth = self.depth.saturating_sub(1);
                        self.between = self.printed && self.depth == 0;
                    }
                    _ => {}
                }
                if self.cutting {
                    self.ends[1].push(byte);
                } else {
                    buf[filled] = byte;
                    filled += 1;
                }
                let has_cut = self.cutting && self.string.is_none();
                if has_cut {
                    (self.due, self.cutting) = (std::mem::take(&mut self.ends).concat().into(), false);
                }
                if self.between || has_cut {
                    taken = index + 1;
                    break;
                }
            }
            self.input.consume(taken);
            filled += self.due.read(&mut buf[filled..])?;
        }
        if COPYING.get() {
            spend::<serde_json::Error>(2 * filled)?;
        }
        Ok(filled)
    }
}
