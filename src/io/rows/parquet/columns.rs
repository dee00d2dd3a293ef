//! Draws batches from the columns of one part.
//!
//! Columns that have conditions are decoded first. Where no row passes, the others are skipped, and a
//! page that is skipped whole is not read.

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;

use super::flat::Flat;
use super::general::General;
use super::lots::Lot;
use super::pages::Scratch;
use super::scan::Wanted;
use crate::io::rows::conform::{conform, guarded};
use crate::io::rows::file::InputFile;
use crate::types::{Batch, Result};

/// A part stops testing after this many batches in a row in which some row passed.
const FUTILE_TESTS: usize = 3;

pub(super) enum Decoder<'a> {
    Flat(Box<Flat<'a>>),
    General(General),
}

struct Column<'a> {
    file: &'a InputFile,
    wanted: &'a Wanted,
    decoder: Decoder<'a>,
    /// Rows that are decoded and not yet taken.
    ready: Option<ArrayRef>,
}

pub(super) struct Columns<'a> {
    all: Vec<Column<'a>>,
    tests_left: usize,
}

impl<'a> Columns<'a> {
    pub(super) fn new(
        file: &'a InputFile,
        wanted: &'a [Wanted],
        decoders: Vec<Decoder<'a>>,
    ) -> Self {
        let tested = wanted.iter().filter(|it| !it.tests.is_empty()).count();
        let each = wanted.iter().zip(decoders);
        Self {
            all: each
                .map(|(wanted, decoder)| Column { file, wanted, decoder, ready: None })
                .collect(),
            tests_left: if 0 < tested && tested < wanted.len() { FUTILE_TESTS } else { 0 },
        }
    }

    /// Goes on by 1 to `rows` rows. It gives their number, and them unless none is wanted.
    pub(super) fn next(
        &mut self,
        mut rows: usize,
        scratch: &mut Scratch,
    ) -> Result<(usize, Option<Batch>)> {
        if self.tests_left > 0 {
            rows = self.decode(|it| !it.wanted.tests.is_empty(), rows, scratch)?;
            if !self.may_pass(rows) {
                self.tests_left = FUTILE_TESTS;
                self.all.iter_mut().for_each(|column| column.skip(rows));
                return Ok((rows, None));
            }
            self.tests_left -= 1;
        }
        rows = self.decode(|_| true, rows, scratch)?;
        let columns = self.all.iter_mut().filter_map(|column| column.take(rows));
        Ok((rows, Some(Batch::new(columns.collect(), rows))))
    }

    /// Gives the buffer of each column.
    pub(super) fn finish(self) -> Result<Vec<Lot>> {
        let finish = |Column { file, wanted, decoder, .. }: Column| match decoder {
            Decoder::Flat(flat) => guarded(file, Some(wanted.field.name()), || flat.finish()),
            Decoder::General(_) => Ok(Lot::default()),
        };
        self.all.into_iter().map(finish).collect()
    }

    /// Makes 1 to `rows` rows ready in each chosen column, and counts them.
    fn decode(
        &mut self,
        is_chosen: fn(&Column) -> bool,
        mut rows: usize,
        scratch: &mut Scratch,
    ) -> Result<usize> {
        for step in [Column::offer, Column::available, Column::decode] {
            for column in self.all.iter_mut().filter(|it| is_chosen(it)) {
                let (file, name) = (column.file, column.wanted.field.name());
                rows = match &column.ready {
                    Some(ready) => rows.min(ready.len()),
                    None => guarded(file, Some(name), || step(column, rows, scratch))?,
                };
            }
        }
        Ok(rows)
    }

    fn may_pass(&self, rows: usize) -> bool {
        let mut passing = BooleanBuffer::new_set(rows);
        for column in &self.all {
            for (test, ready) in
                column.wanted.tests.iter().flat_map(|it| Some(it).zip(column.ready.as_ref()))
            {
                if let Some(passes) = test(&ready.slice(0, rows)) {
                    passing = &passing & &passes;
                }
            }
        }
        passing.count_set_bits() > 0
    }
}

impl Column<'_> {
    /// Does what other parts would otherwise wait for, or do again.
    fn offer(&mut self, rows: usize, scratch: &mut Scratch) -> Result<usize> {
        match &mut self.decoder {
            Decoder::Flat(flat) => flat.offer(scratch).map(|()| rows),
            Decoder::General(_) => Ok(rows),
        }
    }

    fn available(&mut self, rows: usize, scratch: &mut Scratch) -> Result<usize> {
        match &mut self.decoder {
            Decoder::Flat(flat) => flat.available(rows, scratch),
            Decoder::General(general) => general.available(rows),
        }
    }

    fn decode(&mut self, rows: usize, _: &mut Scratch) -> Result<usize> {
        let column = match &mut self.decoder {
            Decoder::Flat(flat) => flat.take(rows)?,
            Decoder::General(general) => general.take(rows)?,
        };
        Ok(self.ready.insert(conform(column, self.wanted.field.data_type())?).len())
    }

    /// Up to `rows` of the rows that are ready.
    fn take(&mut self, rows: usize) -> Option<ArrayRef> {
        let ready = self.ready.take()?;
        if ready.len() <= rows {
            return Some(ready);
        }
        self.ready = Some(ready.slice(rows, ready.len() - rows));
        Some(ready.slice(0, rows))
    }

    fn skip(&mut self, rows: usize) {
        let rows = rows - self.take(rows).map_or(0, |it| it.len());
        match &mut self.decoder {
            Decoder::Flat(flat) => flat.skipped += rows,
            Decoder::General(general) => general.skipped += rows,
        }
    }
}
