//! The text of a file or of a member of a zip, as UTF-8. Offsets count decoded bytes.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs::{Encoding, UTF_8};
use flate2::CrcReader;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder};
use zip::{CompressionMethod, ZipArchive};

use super::Fault;
use super::decoding::Decoded;
use crate::io::container::contain_panic;
use crate::io::input::{invalid, malformed, read_error};
use crate::io::rows::Control;
use crate::io::rows::file::InputFile;
use crate::types::{Error, ErrorKind, Result};

/// What a decoder reads at once: enough to amortise a system call, or a request.
const LOCAL_READ_BYTES: usize = 32 << 10;
const REMOTE_READ_BYTES: usize = 1 << 20;
/// Deflate's window and tables, or what zstd holds beside its window.
const DECODER_BYTES: usize = 96 << 10;
/// Any zstd frame may have a window of 8 MiB, which is what the levels up to 19 use.
const COMMON_WINDOW_LOG: u32 = 23;
/// The endings of the members of a zip that may be meant when none is named.
const TABLE_ENDINGS: [&str; 9] =
    ["csv", "tsv", "tab", "psv", "txt", "dat", "tbl", "jsonl", "ndjson"];
/// What is read to find the end of a line.
const PROBE_BYTES: u64 = 4 << 10;
/// How many members a message lists.
const LISTED_MEMBERS: usize = 20;

#[derive(Clone)]
pub(crate) struct Input {
    file: InputFile,
    pub(crate) name: String,
    stored: Range<u64>,
    codec: Codec,
    encoding: Option<&'static Encoding>,
    /// The length of a UTF-8 byte order mark.
    pub(super) mark: usize,
}

#[derive(Clone, Copy)]
enum Codec {
    None,
    Gzip,
    Zstd { window: u64 },
    Zip { is_deflated: bool, crc: u32 },
}

/// The first bytes of the text, after any byte order mark.
pub(crate) struct Sample {
    pub(crate) text: Vec<u8>,
    pub(crate) start: usize,
    pub(crate) is_whole: bool,
    /// Decoded bytes for each stored one.
    pub(crate) expansion: f64,
}

/// The text from its start.
pub(super) struct Stream {
    pub(super) text: Box<dyn Read + Send>,
    consumed: Arc<AtomicU64>,
}

impl Stream {
    /// How many stored bytes the decoder has taken.
    pub(super) fn consumed(&self) -> u64 {
        self.consumed.load(Relaxed)
    }
}

impl Input {
    pub(crate) fn open(file: InputFile, member: Option<&str>, label: Option<&str>) -> Result<Self> {
        let (name, stored) = (file.name(), 0..file.len());
        let mut input = Self { file, name, stored, codec: Codec::None, encoding: None, mark: 0 };
        match (input.file.head(), member) {
            ([b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..], _) => {
                contain_panic(input.file.name(), || input.enter(member))?;
            }
            (_, Some(member)) => {
                let cause = format!("it is not a zip file, so it has no member {member:?}");
                return Err(malformed(&input.name, cause));
            }
            ([0x1f, 0x8b, ..], _) => input.codec = Codec::Gzip,
            // The second is a skippable frame, with which pzstd begins.
            (head @ ([0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]), _) => {
                input.codec = Codec::Zstd { window: zstd_window(head) };
            }
            ([b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] | [0xfd, b'7', b'z', b'X', ..], _) => {
                let cause = "bzip2 and xz are not read; unpack it, or pack it with gzip or zstd";
                return Err(malformed(&input.name, cause));
            }
            _ => {}
        }
        let head = match input.codec {
            Codec::None => input.file.head().to_vec(),
            _ => input.sample(3)?.text,
        };
        let named = label.map(|label| {
            let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
            // Python also writes `latin-1`, `utf_8` and `utf-8-sig`.
            let bare = label.trim_end_matches("-sig").replace(['-', '_'], "");
            find(label).or_else(|| find(&bare)).ok_or_else(|| {
                Error::new(ErrorKind::Value, format!("there is no encoding {label:?}"))
            })
        });
        match Encoding::for_bom(&head).or(named.transpose()?.map(|named| (named, 0))) {
            Some((encoding, mark)) if encoding == UTF_8 => input.mark = mark,
            other => input.encoding = other.map(|(encoding, _)| encoding),
        }
        Ok(input)
    }

    /// Narrows it to one member of a zip.
    fn enter(&mut self, member: Option<&str>) -> Result<()> {
        let bad = |cause| malformed(&self.name, format!("a bad zip file: {cause}"));
        let mut archive = ZipArchive::new(self.stored_bytes(0..self.file.len())).map_err(bad)?;
        let names = archive.file_names().map(|name| name.map(String::from));
        let names: Vec<String> = names.collect::<Result<_, _>>().map_err(bad)?;
        let mut files = Vec::from_iter(names.iter().enumerate());
        files.retain(|(_, name)| !name.ends_with('/') && !name.starts_with("__MACOSX/"));
        let is_meant = |name: &str| match (member, name.rsplit_once('.')) {
            (Some(member), _) => name == member,
            _ if files.len() == 1 => true,
            (_, split) => split.is_some_and(|it| TABLE_ENDINGS.contains(&&*it.1.to_lowercase())),
        };
        let [&(index, name)] = Vec::from_iter(files.iter().filter(|it| is_meant(it.1)))[..] else {
            let listed = Vec::from_iter(files.iter().take(LISTED_MEMBERS).map(|it| it.1));
            let cause = match member {
                Some(member) => format!("there is no member {member:?}, only {listed:?}"),
                None => format!("name one of its members {listed:?}, as in PATH::MEMBER"),
            };
            return Err(malformed(&self.name, cause));
        };
        let entry = archive.by_index_raw(index).map_err(bad)?;
        self.name = format!("{}::{name}", self.name);
        let is_deflated = entry.compression() == CompressionMethod::DEFLATE;
        if entry.encrypted() || !is_deflated && entry.compression() != CompressionMethod::STORE {
            return Err(malformed(&self.name, "it is encrypted, or neither stored nor deflated"));
        }
        let start = entry.data_start().unwrap_or(u64::MAX).min(self.file.len());
        self.stored = start..start.saturating_add(entry.compressed_size()).min(self.file.len());
        self.codec = Codec::Zip { is_deflated, crc: entry.crc32() };
        Ok(())
    }

    /// Whether the stored bytes are the text, so that it can be read from any offset.
    pub(super) fn is_plain(&self) -> bool {
        matches!(self.codec, Codec::None) && self.encoding.is_none()
    }

    pub(super) fn is_remote(&self) -> bool {
        self.file.is_remote()
    }

    pub(super) fn stored_len(&self) -> u64 {
        self.stored.end - self.stored.start
    }

    /// What a reader of it holds.
    pub(super) fn heap_bytes(&self) -> usize {
        let decoder = match self.codec {
            Codec::None => 0,
            Codec::Zstd { window } => DECODER_BYTES + window as usize,
            _ => DECODER_BYTES,
        };
        decoder + self.read_bytes() + self.file.request_bytes()
    }

    fn read_bytes(&self) -> usize {
        if self.is_remote() { REMOTE_READ_BYTES } else { LOCAL_READ_BYTES }
    }

    /// Large reads pass its buffer by.
    pub(super) fn stored_bytes(&self, range: Range<u64>) -> impl BufRead + Seek + Send + use<> {
        let bytes = range.end.saturating_sub(range.start).min(self.read_bytes() as u64);
        BufReader::with_capacity(bytes as usize, Span { file: self.file.clone(), range })
    }

    pub(super) fn stream(&self) -> io::Result<Stream> {
        let consumed = Arc::<AtomicU64>::default();
        let stored = Counted(self.stored_bytes(self.stored.clone()), Arc::clone(&consumed));
        let mut text: Box<dyn Read + Send> = match self.codec {
            Codec::None => Box::new(stored),
            Codec::Gzip => Box::new(MultiGzDecoder::new(stored)),
            Codec::Zstd { window } => {
                let mut decoder = zstd::Decoder::with_buffer(stored)?;
                decoder
                    .window_log_max(COMMON_WINDOW_LOG.max(window.next_power_of_two().ilog2()))?;
                Box::new(decoder)
            }
            Codec::Zip { is_deflated: false, crc } => {
                Box::new(Checked(CrcReader::new(stored), crc))
            }
            Codec::Zip { crc, .. } => {
                Box::new(Checked(CrcReader::new(DeflateDecoder::new(stored)), crc))
            }
        };
        if let Some(encoding) = self.encoding {
            text = Box::new(Decoded::new(text, encoding));
        }
        Ok(Stream { text, consumed })
    }

    /// A stream that has passed `offset`.
    pub(super) fn stream_from(&self, offset: u64) -> Result<Stream> {
        let mut stream = self.stream().map_err(|error| self.failed(error))?;
        let skipped = io::copy(&mut (&mut stream.text).take(offset), &mut io::sink());
        skipped.map(|_| stream).map_err(|error| self.failed(error))
    }

    /// Part `number` of plain text that is cut every `step` bytes from `first`, moved on to the ends of lines.
    pub(super) fn line_range(&self, first: u64, number: usize, step: u64) -> Result<Range<u64>> {
        let (from, len) = (first + number as u64 * step, self.stored_len());
        let line_start = |from, to| self.line_start(from, to).map_err(|it| self.failed(it));
        let start = if number == 0 { from } else { line_start(from, from + step)? };
        Ok(start..if start < len { line_start(from + step, len)? } else { start })
    }

    /// The offset after the first line end from `from` to `to`, or else the end of the file.
    fn line_start(&self, mut from: u64, to: u64) -> io::Result<u64> {
        while from < to.min(self.stored_len()) {
            let mut probe = self.stored_bytes(from..self.stored_len().min(from + PROBE_BYTES + 1));
            let probe = probe.fill_buf()?;
            if let Some(at) =
                memchr::memchr2(b'\n', b'\r', &probe[..probe.len().min(PROBE_BYTES as usize)])
            {
                return Ok(from + at as u64 + 1 + u64::from(probe[at..].starts_with(b"\r\n")));
            }
            from += PROBE_BYTES;
        }
        Ok(self.stored_len())
    }

    pub(crate) fn sample(&self, bytes: usize) -> Result<Sample> {
        let mut stream = self.stream().map_err(|error| self.failed(error))?;
        let mut text =
            vec![0; if self.is_plain() { bytes.min(self.file.len() as usize + 1) } else { bytes }];
        let len = fill(&mut stream.text, &mut text).map_err(|error| self.failed(error))?;
        text.truncate(len);
        text.drain(..self.mark.min(len));
        let expansion = len.max(1) as f64 / stream.consumed().max(1) as f64;
        Ok(Sample { text, start: self.mark, is_whole: len < bytes, expansion })
    }

    /// The text of about the last `bytes`, or none if it is compressed.
    pub(crate) fn tail(&self, bytes: usize) -> Result<Vec<u8>> {
        let Codec::None = self.codec else { return Ok(Vec::new()) };
        // Even, for UTF-16.
        let from = self.file.len().saturating_sub(bytes as u64) & !1;
        let stored = self.file.read_range(from..self.file.len())?;
        Ok(self.encoding.unwrap_or(UTF_8).decode_without_bom_handling(&stored).0.as_bytes().into())
    }

    pub(super) fn failed(&self, error: io::Error) -> Error {
        error.downcast::<Error>().unwrap_or_else(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => read_error(&self.name, error),
            _ => malformed(&self.name, error),
        })
    }

    /// The error for a fault in the block at `offset`. It reads all that comes before, to count lines.
    pub(crate) fn locate(&self, offset: u64, fault: Fault, control: &dyn Control) -> Error {
        let cause = match self.encoding.filter(|_| fault.is_bad_byte) {
            Some(it) => {
                format!("it has bytes that are not {}; check the option `encoding`", it.name())
            }
            None => fault.cause,
        };
        match self.line_at(offset + fault.at as u64, control) {
            Ok(line) => malformed(format_args!("{}, line {line}", self.name), cause),
            Err(error) => error,
        }
    }

    fn line_at(&self, offset: u64, control: &dyn Control) -> Result<usize> {
        let mut text = self.stream().map_err(|error| self.failed(error))?.text.take(offset);
        let (mut line, mut last, mut block) = (1, 0, vec![0; LOCAL_READ_BYTES]);
        loop {
            control.check()?;
            let len = fill(&mut text, &mut block).map_err(|error| self.failed(error))?;
            let Some(&end) = block[..len].last() else { return Ok(line) };
            let before = |at: usize| at.checked_sub(1).map_or(last, |at| block[at]);
            let ends = memchr::memchr2_iter(b'\n', b'\r', &block[..len]);
            line += ends.filter(|&at| (before(at), block[at]) != (b'\r', b'\n')).count();
            last = end;
        }
    }
}

/// Reads until `buffer` is full or the text ends, and gives how much it read.
pub(super) fn fill(text: &mut dyn Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut len = 0;
    while len < buffer.len() {
        match text.read(&mut buffer[len..])? {
            0 => break,
            more => len += more,
        }
    }
    Ok(len)
}

/// The window that the first frame needs (RFC 8878, 3.1.1.1), up to the most that zstd has.
fn zstd_window(head: &[u8]) -> u64 {
    let window = match *head {
        [0x28, _, _, _, flags, window, ..] if flags & 0x20 == 0 => {
            Some((8 + u64::from(window & 7)) << (7 + (window >> 3)))
        }
        [0x28, ..] => zstd::zstd_safe::get_frame_content_size(head).ok().flatten(),
        _ => None,
    };
    window.unwrap_or(1 << COMMON_WINDOW_LOG).min(1 << 31)
}

/// What is left of a range of a file.
struct Span {
    file: InputFile,
    range: Range<u64>,
}

impl Read for Span {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.range.end.saturating_sub(self.range.start).min(buffer.len() as u64) as usize;
        if len > 0 {
            self.file.read_at(self.range.start, &mut buffer[..len]).map_err(io::Error::other)?;
        }
        self.range.start += len as u64;
        Ok(len)
    }
}

/// Positions are those of the file.
impl Seek for Span {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(step) => self.range.end.checked_add_signed(step),
            SeekFrom::Current(step) => self.range.start.checked_add_signed(step),
        };
        self.range.start = position.ok_or_else(|| invalid("an offset is out of range"))?;
        Ok(self.range.start)
    }
}

/// Counts the bytes that are taken from a reader.
struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&len| _ = self.1.fetch_add(len as u64, Relaxed))
    }
}

impl<R: BufRead> BufRead for Counted<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.0.fill_buf()
    }

    fn consume(&mut self, len: usize) {
        self.0.consume(len);
        self.1.fetch_add(len as u64, Relaxed);
    }
}

/// Fails at its end unless what it gave has this checksum.
struct Checked<R>(CrcReader<R>, u32);

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() && self.0.crc().sum() != self.1 => {
                Err(invalid("checksum mismatch"))
            }
            len => Ok(len),
        }
    }
}
