//! A file of text as a table, and what scans have taught of it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow_schema::{DataType, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::parts::TextParts;
use super::scan::Scan;
use super::{Format, Input, MAX_COLUMNS, Notation, Seen};
use crate::io::input::malformed;
use crate::io::rows::{Parts, RowSource, ScanRequest, Sizes};
use crate::types::{Result, field, lock, position};

/// For how many columns a message says why they are text.
const OBJECTIONS: usize = 3;

/// What the start of a file says of it.
pub(crate) struct Layout {
    pub(crate) input: Input,
    pub(crate) format: Box<dyn Format>,
    pub(crate) notation: Notation,
    /// The offset of the first row.
    pub(crate) start: u64,
    /// The mean length of a row.
    pub(crate) row_bytes: usize,
    /// Decoded bytes for each stored one.
    pub(crate) expansion: f64,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) seen: Seen,
    /// The type that the user gave.
    pub(crate) fixed: Option<DataType>,
}

impl Column {
    pub(super) fn data_type(&self) -> DataType {
        self.fixed.clone().unwrap_or_else(|| self.seen.data_type())
    }
}

#[derive(Clone)]
pub(super) struct Knowledge {
    pub(super) columns: Vec<Column>,
    /// Whether a value holds a line break, so that rows can be found only from the start.
    pub(super) spans_lines: bool,
    /// How long a row scans leave room for, if that is more than a block.
    pub(super) longest_row: usize,
    pub(super) is_settled: bool,
}

/// What a scan found.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Lesson {
    /// New columns are added in this order.
    pub(super) columns: Vec<(String, Seen)>,
    pub(super) spans_lines: bool,
    pub(super) longest_row: usize,
    pub(super) settles: bool,
}

pub(super) struct Shared {
    pub(super) layout: Layout,
    knowledge: Mutex<Knowledge>,
}

impl Shared {
    pub(super) fn learn(&self, lesson: Lesson) -> Result<()> {
        let known = &mut *lock(&self.knowledge);
        let names = known.columns.iter().map(|column| column.name.clone());
        let places: HashMap<String, usize> = names.zip(0..).collect();
        for (name, seen) in lesson.columns {
            match places.get(&name) {
                Some(&place) => known.columns[place].seen = known.columns[place].seen | seen,
                None if known.columns.len() == MAX_COLUMNS => {
                    let cause = format!("it has more than {MAX_COLUMNS} columns");
                    return Err(malformed(&self.layout.input.name, cause));
                }
                None => known.columns.push(Column { name, seen, fixed: None }),
            }
        }
        known.spans_lines |= lesson.spans_lines;
        known.longest_row = known.longest_row.max(lesson.longest_row);
        known.is_settled |= lesson.settles;
        Ok(())
    }
}

pub(crate) struct TextSource(Arc<Shared>);

impl TextSource {
    pub(crate) fn new(layout: Layout, columns: Vec<Column>, spans_lines: bool) -> Self {
        let knowledge = Knowledge { columns, spans_lines, longest_row: 0, is_settled: false };
        Self(Arc::new(Shared { layout, knowledge: knowledge.into() }))
    }
}

impl RowSource for TextSource {
    fn name(&self) -> String {
        self.0.layout.input.name.clone()
    }

    fn schema(&self) -> SchemaRef {
        let columns = &lock(&self.0.knowledge).columns;
        let fields = columns.iter().map(|column| field(&column.name, column.data_type()));
        Arc::new(Schema::new(Vec::from_iter(fields)))
    }

    fn may_gain_columns(&self) -> bool {
        self.0.layout.format.may_gain_columns() && !lock(&self.0.knowledge).is_settled
    }

    fn size_hint(&self) -> usize {
        (self.0.layout.input.stored_len() as f64 * self.0.layout.expansion) as usize
    }

    fn scan(&self, request: &ScanRequest) -> Result<Arc<dyn Parts>> {
        let (schema, known) = (self.schema(), lock(&self.0.knowledge).clone());
        let wanted = request.columns.iter().map(|field| position(&schema, field.name()));
        let types = Vec::from_iter(request.columns.iter().map(|field| field.data_type().clone()));
        let wanted = wanted.collect::<Result<_>>()?;
        let scan = Scan::new(self.0.clone(), known, wanted, Some(types), request.sizes);
        Ok(Arc::new(TextParts::new(scan, request.sizes)))
    }

    fn settling(&self, sizes: Sizes) -> Result<Option<Arc<dyn Parts>>> {
        let known = lock(&self.0.knowledge).clone();
        if known.is_settled {
            return Ok(None);
        }
        let may_widen = |it: &Column| it.fixed.is_none() && !it.seen.has(Seen::TEXT);
        let wanted = (0..known.columns.len()).filter(|&at| may_widen(&known.columns[at])).collect();
        let scan = Scan::new(self.0.clone(), known, wanted, None, sizes);
        Ok(Some(Arc::new(TextParts::new(scan, sizes))))
    }

    fn objections(&self, sizes: Sizes) -> Vec<Arc<dyn Parts>> {
        let known = Knowledge { is_settled: true, ..lock(&self.0.knowledge).clone() };
        let is_mixed = |it: &Column| {
            it.fixed.is_none() && it.seen.has(Seen::TEXT) && it.seen.without_text().is_typed()
        };
        let scan = |(at, column): (usize, &Column)| {
            let types = Some(vec![column.seen.without_text().data_type()]);
            let scan = Scan::new(self.0.clone(), known.clone(), vec![at], types, sizes);
            Arc::new(TextParts::new(scan, sizes)) as _
        };
        known
            .columns
            .iter()
            .enumerate()
            .filter(|it| is_mixed(it.1))
            .take(OBJECTIONS)
            .map(scan)
            .collect()
    }
}
