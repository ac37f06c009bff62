//! Undoes how a file was stored: gzip, UTF-16 and byte-order marks. What comes out is UTF-8, valid or not.

use std::cell::Cell;
use std::io::{self, Cursor, Read};
use std::rc::Rc;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::Error;
use crate::error::past_limit;

const MOST_GZIP_LAYERS: usize = 3;
const MOST_UNPACKED: u64 = 8 << 30;

/// One line repeated for ever packs to about 1/400; only a bomb does better.
const MOST_PACKING_RATIO: u64 = 600;
const RATIO_APPLIES_FROM: u64 = 64 << 20;

/// How much is looked at to tell what an input is.
const START: u64 = 64 << 10;

const NOT_TEXT: [(&[u8], &str); 9] = [
    (b"\xfd7zXZ\0", "packed with xz; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "packed with zstd; unpack it first"),
    (b"BZh91AY", "packed with bzip2; unpack it first"),
    (b"PK\x03\x04", "a zip archive; unpack it first"),
    (b"LPKSHHRH", "a binary journal; read it with `journalctl -k --file FILE` and give that output"),
    (b"\x7fELF", "a program, not text"),
    (b"\x89PNG", "an image, not text"),
    (b"\xff\xd8\xff", "an image, not text"),
    (b"%PDF-", "a PDF, not text"),
];

/// The text of a saved input, however it was stored.
pub(crate) struct Input<'a> {
    start: Cursor<Vec<u8>>,
    /// An error met while looking ahead. It is held back until what came before it has been read.
    error: Option<io::Error>,
    rest: Box<dyn Read + 'a>,
}

impl<'a> Input<'a> {
    /// Unpacks and decodes `stored` as its first bytes call for.
    pub fn open(stored: impl Read + 'a) -> Result<Self, Error> {
        let packed = Rc::new(Cell::new(0));
        let mut input = Self::look_ahead(Counted { inner: stored, bytes: Rc::clone(&packed) });
        for layer in 0.. {
            if !input.start().starts_with(b"\x1f\x8b") {
                break;
            }
            if layer == MOST_GZIP_LAYERS {
                return Err(past_limit(format!("it has more than {MOST_GZIP_LAYERS} layers of gzip")).into());
            }
            input = Self::look_ahead(Unpacked { inner: MultiGzDecoder::new(input), packed: packed.clone(), bytes: 0 });
        }
        if let Some((_, what)) = NOT_TEXT.iter().find(|(magic, _)| input.start().starts_with(magic)) {
            return Err(Error::Binary(what));
        }
        if let Some(encoding) = utf16(input.start()) {
            input = Self::look_ahead(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(input));
        }
        if input.start().starts_with("\u{feff}".as_bytes()) {
            input.start.get_mut().drain(..3);
        }
        match input.error.take_if(|_| input.start.get_ref().is_empty()) {
            Some(error) => Err(error.into()),
            None => Ok(input),
        }
    }

    /// The first 64 KiB of the text.
    pub fn start(&self) -> &[u8] {
        self.start.get_ref()
    }

    fn look_ahead(mut reader: impl Read + 'a) -> Self {
        let mut start = Vec::new();
        let error = reader.by_ref().take(START).read_to_end(&mut start).err();
        // A terminal gives its end once, and would wait if it were asked again.
        let ended = (start.len() as u64) < START;
        Self { start: Cursor::new(start), error, rest: if ended { Box::new(io::empty()) } else { Box::new(reader) } }
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.start.read(buffer)? {
            0 => self.error.take().map_or_else(|| self.rest.read(buffer), Err),
            read => Ok(read),
        }
    }
}

/// Tells UTF-16 by its mark or, where that was lost, by every other byte being zero.
fn utf16(start: &[u8]) -> Option<&'static Encoding> {
    if let Some((marked, _)) = Encoding::for_bom(start) {
        return (marked == UTF_16LE || marked == UTF_16BE).then_some(marked);
    }
    let units = || start.chunks_exact(2).take(256);
    let mostly =
        |high: usize| units().filter(|unit| unit[high] == 0 && unit[1 - high] != 0).count() * 2 > units().len();
    [(1, UTF_16LE), (0, UTF_16BE)].into_iter().find_map(|(high, encoding)| mostly(high).then_some(encoding))
}

struct Counted<R> {
    inner: R,
    bytes: Rc<Cell<u64>>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&read| self.bytes.set(self.bytes.get() + read as u64))
    }
}

/// A gzip stream held to the limits, with errors that say what is wrong with the file.
struct Unpacked<R> {
    inner: R,
    packed: Rc<Cell<u64>>,
    bytes: u64,
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::new(error.kind(), "the gzip file is cut short"),
            io::ErrorKind::InvalidInput => io::Error::new(error.kind(), format!("the gzip file is damaged ({error})")),
            _ => error,
        })?;
        self.bytes += read as u64;
        if self.bytes > MOST_UNPACKED {
            return Err(past_limit(format!("it unpacks to more than the limit of {} GiB", MOST_UNPACKED >> 30)));
        }
        if self.bytes > RATIO_APPLIES_FROM.max(self.packed.get() * MOST_PACKING_RATIO) {
            return Err(past_limit(format!(
                "it unpacks to more than the limit of {MOST_PACKING_RATIO} times its size"
            )));
        }
        Ok(read)
    }
}
