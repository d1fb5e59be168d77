//! From raw bytes to buffered text, with a look ahead and a line count.

use std::io::{self, BufRead, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use sha2::{Digest, Sha256};

use crate::{Cause, budget::Budget, limits};

/// How much of a file is looked at to tell what it is.
pub(crate) const HEAD_BYTES: usize = 1 << 20;
const CHUNK_BYTES: usize = 64 << 10;

/// Unpacks the input if it is gzip.
pub(crate) fn gunzip<'a>(mut input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut magic = Vec::new();
    input.by_ref().take(2).read_to_end(&mut magic)?;
    let packed = magic == [0x1f, 0x8b];
    let whole = Cursor::new(magic).chain(input);
    Ok(if packed { Box::new(MultiGzDecoder::new(whole)) } else { Box::new(whole) })
}

/// Hashes a report as it is read, and stops it at the size limit.
pub(crate) struct Metered<R> {
    inner: R,
    hash: Sha256,
    bytes: u64,
}

impl<R: Read> Metered<R> {
    pub(crate) fn new(inner: R) -> Self {
        Self { inner, hash: Sha256::new(), bytes: 0 }
    }

    /// Reads to the end first, which also checks a gzip trailer.
    pub(crate) fn digest(mut self) -> io::Result<[u8; 32]> {
        io::copy(&mut self, &mut io::sink())?;
        Ok(self.hash.finalize().into())
    }
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let n = self.inner.read(buf)?;
        self.bytes += n as u64;
        if self.bytes > limits::REPORT_BYTES {
            return Err(io::Error::other(Cause::TooLarge));
        }
        self.hash.update(&buf[..n]);
        Ok(n)
    }
}

/// Text without its byte-order mark, in UTF-8 unless the input is invalid.
pub(crate) struct Input<'a> {
    inner: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    start: usize,
    line: u64,
    allowance: usize,
    pub(crate) budget: Budget,
}

impl<'a> Input<'a> {
    pub(crate) fn new(bytes: impl Read + 'a) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Self {
            inner: Box::new(text),
            buffer: Vec::new(),
            start: 0,
            line: 1,
            allowance: usize::MAX,
            budget: Budget::default(),
        }
    }

    /// The line of the next unread byte.
    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    /// Makes reading fail once `bytes` more are consumed. It bounds a parser that buffers.
    pub(crate) fn allow(&mut self, bytes: usize) {
        self.allowance = bytes;
    }

    /// The unread bytes at hand: at least `want` of them, unless the input ends first.
    pub(crate) fn peek(&mut self, want: usize) -> io::Result<&[u8]> {
        if self.buffer.len() - self.start < want {
            self.buffer.drain(..self.start);
            self.start = 0;
            let more = want.max(CHUNK_BYTES) - self.buffer.len();
            self.inner.by_ref().take(more as u64).read_to_end(&mut self.buffer)?;
        }
        Ok(&self.buffer[self.start..])
    }

    /// Consumes up to `end`, or all if it never comes, and tells which. `take` gets what it passes, in pieces.
    pub(crate) fn pass_until(&mut self, end: &[u8], mut take: impl FnMut(&[u8])) -> io::Result<bool> {
        loop {
            let bytes = self.peek(end.len())?;
            let found = match end {
                [byte] => memchr::memchr(*byte, bytes),
                _ => memchr::memmem::find(bytes, end),
            };
            let exhausted = bytes.len() < end.len();
            // The last bytes may be the start of `end`, so they wait for the next round.
            let passed = found.unwrap_or(if exhausted { bytes.len() } else { bytes.len() + 1 - end.len() });
            take(&bytes[..passed]);
            self.consume(passed);
            if found.is_some() || exhausted {
                return Ok(found.is_some());
            }
        }
    }

    /// Puts the first `cap` bytes of the next line in `line`, and returns its number.
    pub(crate) fn next_line(&mut self, line: &mut Vec<u8>, cap: usize) -> io::Result<Option<u64>> {
        let number = self.line;
        line.clear();
        let ended =
            self.pass_until(b"\n", |bytes| line.extend(&bytes[..bytes.len().min(cap - line.len())]))?;
        self.consume(usize::from(ended));
        Ok((ended || !line.is_empty()).then_some(number))
    }
}

impl BufRead for Input<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.allowance == 0 {
            return Err(io::Error::other(Cause::TooLong));
        }
        self.peek(1)
    }

    fn consume(&mut self, bytes: usize) {
        let passed = &self.buffer[self.start..self.start + bytes];
        self.line += memchr::memchr_iter(b'\n', passed).count() as u64;
        self.start += bytes;
        self.allowance = self.allowance.saturating_sub(bytes);
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let n = self.fill_buf()?.read(buf)?;
        self.consume(n);
        Ok(n)
    }
}
