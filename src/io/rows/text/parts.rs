//! Cuts text into parts.
//!
//! A part of a plain file is a range of bytes, moved on to the ends of lines. That is wrong if a
//! quoted value holds such a line end, but then the part before ends within quotes, and it is the
//! earliest to fail. So only the earliest failure is believed. Such a file, like a compressed one,
//! is read as a stream: parts take turns to cut whole rows from it, and parse them at the same time.

use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;
use std::sync::Mutex;

use arrow_schema::DataType;

use super::input::{Stream, fill};
use super::scan::{Reader, Scan, Stop};
use super::source::Lesson;
use super::{MAX_COLUMNS, Seen};
use crate::io::handles::lock;
use crate::io::rows::{Emit, Parts, Sizes, Task, Turns};
use crate::types::{Error, Result};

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
    /// The earliest part that asked for a replan, and why.
    lesson: Mutex<Option<(usize, Lesson)>>,
    survey: Mutex<Survey>,
}

/// How far a stream has been cut.
struct Position {
    stream: Stream,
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
        let (stream, lesson, survey) = Default::default();
        Self { scan, count, step, chunk_bytes, stream, lesson, survey }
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

    /// Reads the rows that are completed while the decoder takes this part's share of the file.
    fn read_stream(
        &self,
        task: Task,
        chunk_bytes: usize,
        reader: &mut Reader,
        emit: Emit,
    ) -> Result<(), Stop> {
        let layout = &self.scan.source.layout;
        let failed = |error| layout.input.failed(error);
        let mut turn = self.stream.wait(task)?;
        let position = match &mut *turn {
            Some(position) => position,
            unopened => {
                let stream = layout.input.stream_from(layout.start)?;
                task.control.count_read(stream.consumed() as usize);
                unopened.insert(Position {
                    stream,
                    rest: Vec::new(),
                    offset: layout.start,
                    has_ended: false,
                })
            }
        };
        let is_last = task.number + 1 == self.count;
        let goal = if is_last { u64::MAX } else { (task.number as u64 + 1) * self.step };
        let is_due = |it: &Position| !it.has_ended && it.stream.consumed() < goal;
        let (mut chunk, mut offset) = (Vec::new(), position.offset);
        while is_due(position) {
            // Text that expands more than was expected is parsed during the turn.
            reader.read(&mut &chunk[..], offset, chunk.len() as u64, emit)?;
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
            task.control.count_read((position.stream.consumed() - before) as usize);
            let whole =
                if position.has_ended { chunk.len() } else { layout.format.whole_rows(&chunk) };
            offset = position.offset;
            if whole == 0 && chunk.len() == chunk_bytes {
                return Err(self.scan.long_row(offset));
            }
            position.rest = chunk.split_off(whole);
            position.offset += whole as u64;
        }
        if is_last {
            *turn = None;
        }
        drop(turn);
        self.stream.pass(task);
        reader.read(&mut &chunk[..], offset, chunk.len() as u64, emit)
    }

    fn record(&self, part: usize, lesson: Lesson) {
        let survey = &mut *lock(&self.survey);
        survey.parts += 1;
        survey.spans_lines |= lesson.spans_lines;
        for (place, (name, seen)) in lesson.columns.into_iter().enumerate() {
            // One too many is enough for the source to refuse them.
            if survey.columns.len() <= MAX_COLUMNS {
                let entry = survey.columns.entry(name).or_insert(((part, place), seen));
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
            Ok(()) => {
                self.record(task.number, reader.lesson());
                Ok(())
            }
            Err(Stop::Failed(error)) => Err(error),
            Err(Stop::Faulty(offset, fault)) => Err(input.locate(offset, fault, task.control)),
            Err(Stop::Learnt(lesson)) => {
                let earliest = &mut *lock(&self.lesson);
                if earliest.as_ref().is_none_or(|(part, _)| task.number < *part) {
                    *earliest = Some((task.number, lesson));
                }
                Err(Error::replan(&input.name))
            }
        }
    }

    fn verify(&self, last: usize) -> Result<()> {
        let source = &self.scan.source;
        if let Some((_, lesson)) = lock(&self.lesson).take().filter(|(part, _)| *part <= last) {
            source.learn(lesson)?;
            return Err(Error::replan(&source.layout.input.name));
        }
        let Survey { parts, columns, spans_lines } = std::mem::take(&mut *lock(&self.survey));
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
