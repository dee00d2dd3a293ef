//! Files of text as parts of whole lines, for readers that parse the lines themselves.
//!
//! They are cut as [tables](super::parts) are: a plain file into ranges, and any other by parts that
//! take turns at its stream. No line end is ever quoted, so nothing is guessed.
//!
//! In a job there are no turns. A part of a stream unpacks its way past the earlier parts, from where
//! another task of its process has stopped.

use std::hash::Hash;
use std::io::Read;
use std::sync::Mutex;

use super::input::{Stream, fill};
use super::{Fault, Input, whole_lines};
use crate::io::rows::{Sizes, Task, Turns};
use crate::journal;
use crate::types::{ByteSize, Error, ErrorKind, Result, lock};

/// What is read and parsed at once, so that it stays in the cache.
const BLOCK_BYTES: usize = 64 << 10;
/// Little text has about this many parts, unless they would be shorter than `SMALL_PART_BYTES`.
const SMALL_INPUT_PARTS: usize = 16;
const SMALL_PART_BYTES: usize = 512 << 10;
/// A range is not held all at once, so it may be this many times a part's usual size.
const RANGE_RATIO: usize = 4;

#[derive(Clone)]
pub(crate) struct LineFile {
    input: Input,
    /// Decoded bytes for each stored one.
    expansion: f64,
}

impl LineFile {
    pub(crate) fn new(input: Input) -> Result<Self> {
        let expansion =
            if input.is_plain() { 1.0 } else { input.sample(SMALL_PART_BYTES)?.expansion };
        Ok(Self { input, expansion })
    }
}

/// Why a reader of some lines stopped.
pub(crate) enum Stop {
    /// With the offset of the line in them, and the cause.
    BadLine(usize, String),
    Failed(Error),
}

/// Takes some whole lines.
type Each<'a> = &'a mut dyn FnMut(&str) -> Result<(), Stop>;

pub(crate) struct LineParts {
    files: Vec<Cut>,
    /// The text that a part of a stream aims at. It holds up to twice that.
    stream_bytes: usize,
    most_line_bytes: usize,
    /// In a job, streams that no task is reading, each with the number of the part that it has come to.
    parked: Option<Mutex<Vec<(usize, Position)>>>,
}

type Position = (Stream, Pending);

/// A file, and its parts.
struct Cut {
    input: Input,
    first: usize,
    count: usize,
    /// The stored bytes of a part.
    step: u64,
    stream: Turns<Option<Position>>,
}

/// Text that begins with a line, and is not yet given.
#[derive(Default)]
struct Pending {
    text: Vec<u8>,
    offset: u64,
    has_ended: bool,
}

impl LineParts {
    /// There is at least one file.
    pub(crate) fn new(files: &[LineFile], sizes: Sizes) -> Self {
        let total: f64 = files.iter().map(|it| it.input.stored_len() as f64 * it.expansion).sum();
        let aim = (total as usize / SMALL_INPUT_PARTS).max(SMALL_PART_BYTES);
        let (stream_bytes, mut next) = (aim.min(sizes.part_bytes), 0);
        let cut = |LineFile { input, expansion }: &LineFile| {
            let range_bytes = aim.min(sizes.part_bytes * RANGE_RATIO);
            let bytes = if input.is_plain() { range_bytes } else { stream_bytes };
            let step = (bytes as f64 / expansion).max(1.0) as u64;
            let (first, count) = (next, input.stored_len().div_ceil(step).max(1) as usize);
            next += count;
            Cut { input: input.clone(), first, count, step, stream: Turns::default() }
        };
        let files: Vec<Cut> = files.iter().map(cut).collect();
        journal::witness(|hasher| {
            files.iter().for_each(|file| (file.input.stored_len(), file.step).hash(hasher));
        });
        let parked = journal::role().map(|_| Mutex::default());
        Self { files, stream_bytes, most_line_bytes: sizes.task_bytes / 4, parked }
    }

    pub(crate) fn count(&self) -> usize {
        self.files.last().map_or(0, |file| file.first + file.count)
    }

    /// Lines longer than a block take more.
    pub(crate) fn heap_bytes(&self) -> usize {
        let held = |input: &Input| if input.is_plain() { 0 } else { 3 * self.stream_bytes };
        let each = self.files.iter().map(|file| file.input.heap_bytes() + held(&file.input));
        each.max().unwrap_or(0) + 4 * BLOCK_BYTES
    }

    pub(crate) fn is_remote(&self) -> bool {
        // More tasks at once would each fetch such a stream from its start.
        let skips = |file: &Cut| self.parked.is_some() && !file.input.is_plain() && file.count > 1;
        self.files.iter().any(|file| file.input.is_remote()) && !self.files.iter().any(skips)
    }

    pub(crate) fn read(&self, task: Task, each: Each) -> Result<()> {
        let file = &self.files[self.files.partition_point(|it| it.first <= task.number) - 1];
        let task = Task { number: task.number - file.first, count: file.count, ..task };
        let mut reader = Reader { parts: self, file, task, each };
        match &self.parked {
            _ if file.input.is_plain() => reader.read_range(),
            Some(parked) => reader.read_out_of_turn(parked),
            None => reader.read_in_turn(),
        }
    }
}

struct Reader<'a, 'b> {
    parts: &'a LineParts,
    file: &'a Cut,
    /// As the file counts it.
    task: Task<'a>,
    each: Each<'b>,
}

impl Reader<'_, '_> {
    fn read_range(&mut self) -> Result<()> {
        let Cut { input, step, .. } = self.file;
        let range = input.line_range(input.mark as u64, self.task.number, *step)?;
        let mut pending = Pending { offset: range.start, ..Pending::default() };
        let mut stored = input.stored_bytes(range);
        while !pending.has_ended {
            let before = pending.text.len();
            self.extend(&mut pending, &mut stored, BLOCK_BYTES.max(before))?;
            self.task.control.count_read(pending.text.len() - before);
            self.give(&mut pending)?;
        }
        Ok(())
    }

    fn read_in_turn(&mut self) -> Result<()> {
        let (turns, task) = (&self.file.stream, self.task);
        let mut turn = turns.wait(task)?;
        let mut position = turn.take().map_or_else(|| self.open(), Ok)?;
        let mut own = self.advance(&mut position)?;
        *turn = (!self.is_last()).then_some(position);
        drop(turn);
        turns.pass(task);
        self.give(&mut own)
    }

    /// Each task takes a stream out of `parked`, so it never has more than there were tasks at once.
    fn read_out_of_turn(&mut self, parked: &Mutex<Vec<(usize, Position)>>) -> Result<()> {
        let Self { parts, file, task, .. } = *self;
        let is_behind = |part: &usize| (file.first..=file.first + task.number).contains(part);
        let found = {
            let parked = &mut *lock(parked);
            let nearest = (0..parked.len()).max_by_key(|&at| Some(parked[at].0).filter(is_behind));
            nearest.map(|at| parked.remove(at)).filter(|(part, _)| is_behind(part))
        };
        let (part, mut position) =
            found.map_or_else(|| self.open().map(|it| (file.first, it)), Ok)?;
        for number in part - file.first..task.number {
            let (task, each) = (Task { number, ..task }, &mut |_: &str| Ok(()));
            Reader { parts, file, task, each }.advance(&mut position)?;
        }
        let mut own = self.advance(&mut position)?;
        self.give(&mut own)?;
        lock(parked).extend((!self.is_last()).then_some((file.first + task.number + 1, position)));
        Ok(())
    }

    fn is_last(&self) -> bool {
        self.task.number + 1 == self.task.count
    }

    fn open(&self) -> Result<Position> {
        let offset = self.file.input.mark as u64;
        let stream = self.file.input.stream_from(offset)?;
        self.task.control.count_read(stream.consumed() as usize);
        Ok((stream, Pending { offset, ..Pending::default() }))
    }

    /// Reads the lines that are completed while the decoder takes this part's share of the file.
    fn advance(&mut self, (stream, pending): &mut Position) -> Result<Pending> {
        let (step, task) = (self.file.step, self.task);
        let goal = if self.is_last() { u64::MAX } else { (task.number as u64 + 1) * step };
        let mut bytes = BLOCK_BYTES.max(pending.text.len());
        while !pending.has_ended && stream.consumed() < goal {
            let before = stream.consumed();
            self.extend(pending, &mut stream.text, bytes)?;
            task.control.count_read((stream.consumed() - before) as usize);
            bytes = BLOCK_BYTES;
            // Text that expands more than was expected is parsed during the turn.
            if pending.text.len() >= 2 * self.parts.stream_bytes {
                self.give(pending)?;
                bytes = bytes.max(pending.text.len());
            }
        }
        let whole = self.whole(pending)?;
        let rest = pending.text.split_off(whole);
        let text = std::mem::replace(&mut pending.text, rest);
        let own = Pending { text, offset: pending.offset, has_ended: true };
        pending.offset += whole as u64;
        Ok(own)
    }

    fn extend(&self, pending: &mut Pending, source: &mut dyn Read, bytes: usize) -> Result<()> {
        self.task.control.check()?;
        let len = pending.text.len();
        pending.text.resize(len + bytes, 0);
        let more =
            fill(source, &mut pending.text[len..]).map_err(|it| self.file.input.failed(it))?;
        pending.text.truncate(len + more);
        pending.has_ended = more < bytes;
        Ok(())
    }

    /// The length of its whole lines. It fails if what follows them is too long already.
    fn whole(&self, pending: &Pending) -> Result<usize> {
        let Pending { text, offset, has_ended } = pending;
        let whole = if *has_ended { text.len() } else { whole_lines(text) };
        if text.len() - whole <= self.parts.most_line_bytes {
            return Ok(whole);
        }
        let most = ByteSize(self.parts.most_line_bytes);
        let cause = format!("the line is longer than {most}; raise the memory limit");
        let error = self.file.input.locate(*offset, Fault::new(whole, cause), self.task.control);
        Err(if error.kind() == ErrorKind::Format {
            Error::new(ErrorKind::Memory, error)
        } else {
            error
        })
    }

    /// Gives its whole lines a block at a time, and keeps the rest.
    fn give(&mut self, pending: &mut Pending) -> Result<()> {
        let (whole, mut start) = (self.whole(pending)?, 0);
        while start < whole {
            self.task.control.check()?;
            let rest = &pending.text[start..whole];
            let len = rest.get(..2 * BLOCK_BYTES).map(whole_lines).filter(|&len| len > 0);
            let block = &rest[..len.unwrap_or(rest.len())];
            let outcome = match simdutf8::compat::from_utf8(block) {
                Ok(text) => (self.each)(text),
                Err(error) => Err(Stop::BadLine(error.valid_up_to(), "it is not UTF-8".into())),
            };
            outcome.map_err(|stop| match stop {
                Stop::Failed(error) => error,
                Stop::BadLine(at, cause) => {
                    let fault = Fault::new(start + at, cause);
                    self.file.input.locate(pending.offset, fault, self.task.control)
                }
            })?;
            start += block.len();
        }
        pending.text.drain(..whole);
        pending.offset += whole as u64;
        Ok(())
    }
}

/// Each line with its offset, and without its end: LF, CR or both.
#[inline]
pub(crate) fn lines_of(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (at, rest) = (next, text.as_bytes().get(next..).filter(|rest| !rest.is_empty())?);
        let len = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        next += len + 1 + usize::from(rest[len..].starts_with(b"\r\n"));
        Some((at, &text[at..at + len]))
    })
}
