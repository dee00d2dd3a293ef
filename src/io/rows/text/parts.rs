//! Cuts text into parts.
//!
//! A part of a plain file is a range of bytes, moved on to the ends of lines. That is wrong if a
//! quoted value holds such a line end, but then the part before ends within quotes, and it is the
//! earliest to fail. So only the earliest failure is believed. Such a file, like a compressed one,
//! is read as a stream: parts take turns to cut whole rows from it, and parse them at the same time.
//!
//! Processes cannot take turns. So where a job shares out many streams, a part unpacks its way past
//! the earlier ones, from where another task of its process has stopped.

use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::input::{Stream, fill};
use super::scan::{Reader, Scan, Stop};
use super::source::Lesson;
use super::{MAX_COLUMNS, Seen};
use crate::io::rows::{Control, Emit, Parts, Sizes, Task, Turns};
use crate::journal::{Replicated, Spread, State};
use crate::types::{Error, Result, lock};

/// A part has at most this much text for each byte that it should give.
const MOST_TEXT_RATIO: usize = 4;
/// A small file has about this many parts, so that it too uses many cores, unless they would be
/// shorter than `SMALL_PART_BYTES`.
const SMALL_FILE_PARTS: usize = 16;
const SMALL_PART_BYTES: usize = 512 << 10;
/// The text that a part of a stream aims at, which it holds all at once.
const STREAM_PART_BYTES: usize = 1 << 20;

pub(super) struct TextParts {
    scan: Scan,
    count: usize,
    /// The stored bytes of a part.
    step: u64,
    /// What a part of a stream holds, if it is one.
    chunk_bytes: Option<usize>,
    stream: Turns<Option<Position>>,
    /// Set if its parts take no turns.
    parking: OnceLock<Arc<Parking>>,
    findings: Arc<Replicated<Findings>>,
}

/// Streams that no task is reading, each with the identity of its scan.
#[derive(Default)]
pub(crate) struct Parking(Mutex<Vec<(usize, Position)>>);

/// Takes whole rows, and their offset.
type Parse<'a> = &'a mut dyn FnMut(&[u8], u64) -> Result<(), Stop>;

#[derive(Default)]
struct Findings {
    /// The earliest part that asked for a replan, and why.
    lesson: Option<(usize, Lesson)>,
    survey: Survey,
}

/// Each with the number of its part.
#[derive(Serialize, Deserialize)]
enum Finding {
    Replan(usize, Lesson),
    Surveyed(usize, Lesson),
}

/// How far a stream has been cut.
struct Position {
    stream: Stream,
    /// The next to be cut.
    part: usize,
    /// The start of the next row, and its offset.
    rest: Vec<u8>,
    offset: u64,
    has_ended: bool,
}

#[derive(Default)]
struct Survey {
    parts: usize,
    /// With the first part that had the column, and its place there.
    columns: HashMap<String, ((usize, usize), Seen)>,
    spans_lines: bool,
}

impl TextParts {
    pub(super) fn new(scan: Scan, sizes: Sizes) -> Self {
        let layout = &scan.source.layout;
        let (stored, columns) = (layout.input.stored_len(), scan.known.columns.len());
        let width = |it: &DataType| it.primitive_width().unwrap_or(4 + layout.row_bytes / columns);
        let decoded = scan.types.iter().flatten().map(width).sum::<usize>().max(1);
        let text = (sizes.part_bytes * layout.row_bytes / decoded)
            .min(sizes.part_bytes * MOST_TEXT_RATIO)
            .min((stored as usize / SMALL_FILE_PARTS).max(SMALL_PART_BYTES));
        let (step, chunk_bytes) = if layout.input.is_plain() && !scan.known.spans_lines {
            (text.max(1) as u64, None)
        } else {
            let text = text.min(sizes.part_bytes).min(STREAM_PART_BYTES);
            let step = (text as f64 / layout.expansion).max(1.0) as u64;
            (step, Some(2 * text + scan.row_bytes))
        };
        let count = stored.div_ceil(step).max(1) as usize;
        let (stream, findings) = (Turns::default(), Replicated::new(Findings::default()));
        Self { scan, count, step, chunk_bytes, stream, parking: OnceLock::new(), findings }
    }

    fn read_range(&self, task: Task, reader: &mut Reader, emit: Emit) -> Result<(), Stop> {
        let layout = &self.scan.source.layout;
        let Range { start, end } = layout.input.line_range(layout.start, task.number, self.step)?;
        let mut text = layout.input.stored_bytes(start..end).take(end - start);
        let outcome = reader.read(&mut text, start, end - start, emit);
        task.control.count_read((end - start - text.limit()) as usize);
        match outcome {
            Err(Stop::Faulty(_, fault)) if fault.is_unclosed && end < layout.input.stored_len() => {
                Err(Stop::Learnt(Lesson { spans_lines: true, ..Lesson::default() }))
            }
            outcome => outcome,
        }
    }

    fn read_stream(
        &self,
        task: Task,
        chunk_bytes: usize,
        reader: &mut Reader,
        emit: Emit,
    ) -> Result<(), Stop> {
        let mut parse =
            |text: &[u8], offset| reader.read(&mut &*text, offset, text.len() as u64, emit);
        let (parking, is_last) = (self.parking.get(), task.number + 1 == self.count);
        let mut turn = self.takes_turns().then(|| self.stream.wait(task)).transpose()?;
        let found = match &mut turn {
            Some(turn) => turn.take(),
            None => parking.and_then(|it| it.take(self.identity(), task.number)),
        };
        let mut position = found.map_or_else(|| self.open(task), Ok)?;
        while position.part < task.number {
            self.cut(&mut position, chunk_bytes, task.control, &mut |_, _| Ok(()))?;
        }
        let (chunk, offset) = self.cut(&mut position, chunk_bytes, task.control, &mut parse)?;
        let mut position = (!is_last).then_some(position);
        if let Some(mut turn) = turn {
            *turn = position.take();
            drop(turn);
            self.stream.pass(task);
        }
        parse(&chunk, offset)?;
        if let Some((parking, position)) = parking.zip(position) {
            lock(&parking.0).push((self.identity(), position));
        }
        Ok(())
    }

    fn takes_turns(&self) -> bool {
        self.chunk_bytes.is_some() && self.count > 1 && self.parking.get().is_none()
    }

    fn identity(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn open(&self, task: Task) -> Result<Position> {
        let layout = &self.scan.source.layout;
        let stream = layout.input.stream_from(layout.start)?;
        task.control.count_read(stream.consumed() as usize);
        Ok(Position { stream, part: 0, rest: Vec::new(), offset: layout.start, has_ended: false })
    }

    /// Gives the rows that are completed while the decoder takes the next part's share of the file,
    /// and their offset. Text that expands more than was expected goes to `surplus` on the way.
    fn cut(
        &self,
        position: &mut Position,
        chunk_bytes: usize,
        control: &dyn Control,
        surplus: Parse,
    ) -> Result<(Vec<u8>, u64), Stop> {
        let layout = &self.scan.source.layout;
        let failed = |error| layout.input.failed(error);
        position.part += 1;
        let is_last = position.part == self.count;
        let goal = if is_last { u64::MAX } else { position.part as u64 * self.step };
        let is_due = |it: &Position| !it.has_ended && it.stream.consumed() < goal;
        let (mut chunk, mut offset) = (Vec::new(), position.offset);
        while is_due(position) {
            control.check()?;
            surplus(&chunk, offset)?;
            chunk.clear();
            chunk.reserve_exact(chunk_bytes);
            chunk.extend(std::mem::take(&mut position.rest));
            let before = position.stream.consumed();
            while is_due(position) && chunk.len() < chunk_bytes {
                let len = chunk.len();
                chunk.resize(chunk_bytes.min(len + self.scan.block_bytes), 0);
                let more = fill(&mut position.stream.text, &mut chunk[len..]).map_err(failed)?;
                position.has_ended = len + more < chunk.len();
                chunk.truncate(len + more);
            }
            control.count_read((position.stream.consumed() - before) as usize);
            let whole =
                if position.has_ended { chunk.len() } else { layout.format.whole_rows(&chunk) };
            offset = position.offset;
            if whole == 0 && chunk.len() == chunk_bytes {
                return Err(self.scan.long_row(offset));
            }
            position.rest = chunk.split_off(whole);
            position.offset += whole as u64;
        }
        Ok((chunk, offset))
    }
}

impl Parking {
    /// The stream of `scan` that is nearest before `part`. If there is none, another is dropped, so
    /// that there are never more than there were tasks at once.
    fn take(&self, scan: usize, part: usize) -> Option<Position> {
        let parked = &mut *lock(&self.0);
        let use_of = |(owner, position): &(usize, Position)| {
            Some(position.part).filter(|&next| *owner == scan && next <= part)
        };
        // Among equals the oldest.
        let best = (0..parked.len()).rev().max_by_key(|&at| use_of(&parked[at]))?;
        Some(parked.remove(best)).filter(|it| use_of(it).is_some()).map(|(_, position)| position)
    }
}

impl State for Findings {
    type Change = Finding;

    fn apply(&mut self, finding: Finding) -> Result<()> {
        match finding {
            Finding::Surveyed(part, lesson) => self.survey.add(part, lesson),
            Finding::Replan(part, _) if self.lesson.as_ref().is_some_and(|it| it.0 <= part) => {}
            Finding::Replan(part, lesson) => self.lesson = Some((part, lesson)),
        }
        Ok(())
    }
}

impl Survey {
    fn add(&mut self, part: usize, lesson: Lesson) {
        self.parts += 1;
        self.spans_lines |= lesson.spans_lines;
        for (place, (name, seen)) in lesson.columns.into_iter().enumerate() {
            // One too many is enough for the source to refuse them.
            if self.columns.len() <= MAX_COLUMNS {
                let entry = self.columns.entry(name).or_insert(((part, place), seen));
                *entry = (entry.0.min((part, place)), entry.1 | seen);
            }
        }
    }
}

impl Parts for TextParts {
    fn count(&self) -> usize {
        self.count
    }

    fn heap_bytes(&self) -> usize {
        let chunk = self.chunk_bytes.map_or(0, |bytes| bytes + self.scan.row_bytes);
        self.scan.heap_bytes() + self.scan.source.layout.input.heap_bytes() + chunk
    }

    fn spread(&self) -> Spread {
        if self.takes_turns() { Spread::Driver } else { Spread::Anywhere }
    }

    fn forgo_turns(&self, parking: &Arc<Parking>) {
        self.parking.get_or_init(|| Arc::clone(parking));
    }

    fn is_remote(&self) -> bool {
        self.scan.source.layout.input.is_remote()
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let (input, mut reader) =
            (&self.scan.source.layout.input, Reader::new(&self.scan, task.control));
        let outcome = match self.chunk_bytes {
            Some(bytes) => self.read_stream(task, bytes, &mut reader, emit),
            None => self.read_range(task, &mut reader, emit),
        };
        match outcome {
            Ok(()) if self.scan.types.is_some() => Ok(()),
            Ok(()) => self.findings.change(Finding::Surveyed(task.number, reader.lesson())),
            Err(Stop::Failed(error)) => Err(error),
            Err(Stop::Faulty(offset, fault)) => Err(input.locate(offset, fault, task.control)),
            Err(Stop::Learnt(lesson)) => {
                self.findings.change(Finding::Replan(task.number, lesson))?;
                Err(Error::replan(&input.name))
            }
        }
    }

    fn verify(&self, last: usize) -> Result<()> {
        let source = &self.scan.source;
        let Findings { lesson, survey } = std::mem::take(&mut *self.findings.lock());
        if let Some((_, lesson)) = lesson.filter(|(part, _)| *part <= last) {
            source.learn(lesson)?;
            return Err(Error::replan(&source.layout.input.name));
        }
        let Survey { parts, columns, spans_lines } = survey;
        if parts < self.count {
            return Ok(());
        }
        let mut columns = Vec::from_iter(columns);
        columns.sort_unstable_by_key(|(_, (first, _))| *first);
        let columns = columns.into_iter().map(|(name, (_, seen))| (name, seen)).collect();
        source.learn(Lesson {
            columns,
            spans_lines,
            longest_row: self.scan.row_bytes,
            settles: true,
        })
    }
}
