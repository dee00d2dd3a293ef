//! Lays the cells of a row out as a line of CSV or JSON.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, Int32Array, Int32DictionaryArray};
use arrow_schema::Schema;

use super::cache::{Cache, Spellings};
use super::draft::Draft;
use crate::io::rows::write::cells::{Cells, Dialect, Quoting, can_spell, cells, write_string};
use crate::io::rows::write::{TableFormat, Target};
use crate::types::{Batch, Result};

pub(super) struct Layout {
    pub(super) header: Vec<u8>,
    /// `None` for JSON.
    quoting: Option<Quoting>,
    /// What begins a line.
    start: Vec<u8>,
    /// What follows each cell.
    ends: Vec<Vec<u8>>,
}

/// Writes the rows of one batch.
pub(super) struct Lines<'a> {
    start: &'a [u8],
    runs: Vec<Run<'a>>,
}

/// Adjacent columns.
struct Run<'a> {
    columns: Vec<(Cells<'a>, &'a [u8])>,
    /// Present if they are dictionaries whose text is worth remembering.
    memory: Option<(&'a Int32Array, Memory)>,
}

enum Memory {
    /// For keys that come in order, as those of the rows that a join repeats do.
    Last {
        key: Option<usize>,
        text: Vec<u8>,
    },
    All(Arc<Spellings>),
}

impl Layout {
    pub(super) fn new(target: &Target, schema: &Schema) -> Result<Self> {
        if let Some(field) = schema.fields().iter().find(|field| !can_spell(field.data_type())) {
            return Err(target.refuse_type(field));
        }
        let names = Vec::from_iter(schema.fields().iter().map(|field| field.name().as_bytes()));
        if target.format == TableFormat::Csv {
            Self::csv(target, &names)
        } else {
            Ok(Self::json(&names))
        }
    }

    fn csv(target: &Target, names: &[&[u8]]) -> Result<Self> {
        let separator = target.options.separator.unwrap_or(',');
        let is_taken = separator.is_alphanumeric() || "\"\r\n+-.:".contains(separator);
        if !separator.is_ascii() || is_taken {
            return Err(target.refuse(format_args!(
                "the separator cannot be {separator:?}: it must be ASCII, and no quote, line break \
                 or part of a number or a time"
            )));
        }
        let mut ends = vec![vec![separator as u8]; names.len() - 1];
        ends.push(vec![b'\n']);
        let quoting = || Quoting::new(separator as u8, target.options.defuse_formulas);
        let (careful, mut header) = (quoting().unambiguous(), Vec::new());
        if target.options.header.unwrap_or(true) {
            for (name, end) in names.iter().zip(&ends) {
                Dialect::Csv(&careful).write_text(name, &mut header);
                header.extend(end);
            }
        }
        let quoting = Some(if names.len() == 1 { careful } else { quoting() });
        Ok(Self { header, quoting, start: Vec::new(), ends })
    }

    fn json(names: &[&[u8]]) -> Self {
        let key = |before: u8, name: &[u8]| {
            let mut key = vec![before];
            write_string(name, &mut key);
            key.push(b':');
            key
        };
        let ends = names[1..].iter().map(|name| key(b',', name)).chain([b"}\n".into()]).collect();
        Self { header: Vec::new(), quoting: None, start: key(b'{', names[0]), ends }
    }

    pub(super) fn lines<'a>(&'a self, batch: &'a Batch, cache: &Cache) -> Result<Lines<'a>> {
        let dialect = self.quoting.as_ref().map_or(Dialect::Json, Dialect::Csv);
        let (mut runs, mut first) = (Vec::new(), 0);
        for run in batch.columns.chunk_by(|a, b| share_keys(codes(a), codes(b))) {
            let mut columns = Vec::with_capacity(run.len());
            for (column, end) in run.iter().zip(&self.ends[first..]) {
                columns.push((cells(column, dialect)?, &**end));
            }
            let memory = codes(&run[0]).map(|leader| leader.keys()).and_then(|keys| {
                if keys.values().is_sorted() {
                    return Some((keys, Memory::Last { key: None, text: Vec::new() }));
                }
                let dictionaries =
                    Vec::from_iter(run.iter().filter_map(codes).map(|it| it.values()));
                Some((keys, Memory::All(cache.find(first, &dictionaries, batch.rows)?)))
            });
            runs.push(Run { columns, memory });
            first += run.len();
        }
        Ok(Lines { start: &self.start, runs })
    }
}

impl Lines<'_> {
    pub(super) fn write(&mut self, row: usize, draft: &mut Draft) -> Result<()> {
        if !self.start.is_empty() {
            draft.text.extend_from_slice(self.start);
        }
        for Run { columns, memory } in &mut self.runs {
            let Some((keys, memory)) = memory.as_mut().filter(|(keys, _)| keys.is_valid(row))
            else {
                spell(columns, row, &mut draft.text)?;
                continue;
            };
            let key = keys.value(row) as usize;
            match memory {
                Memory::Last { key: last, text } => {
                    if last.replace(key) != Some(key) {
                        text.clear();
                        spell(columns, row, text)?;
                    }
                    draft.text.extend_from_slice(text);
                }
                Memory::All(spellings) if let Some(text) = spellings.get(key) => {
                    draft.push_cached(spellings, key, text)
                }
                Memory::All(spellings) => {
                    let start = draft.text.len();
                    spell(columns, row, &mut draft.text)?;
                    spellings.offer(key, &draft.text[start..]);
                    if let Some(text) = spellings.get(key) {
                        draft.text.truncate(start);
                        draft.push_cached(spellings, key, text);
                    }
                }
            }
        }
        Ok(())
    }
}

fn spell(columns: &[(Cells, &[u8])], row: usize, out: &mut Vec<u8>) -> Result<()> {
    for (cells, end) in columns {
        cells(row, out)?;
        match end {
            [byte] => out.push(*byte),
            _ => out.extend_from_slice(end),
        }
    }
    Ok(())
}

fn codes(column: &ArrayRef) -> Option<&Int32DictionaryArray> {
    column.as_dictionary_opt::<Int32Type>()
}

/// Whether two columns can be one run: neither is a dictionary, or both have the same keys.
fn share_keys(a: Option<&Int32DictionaryArray>, b: Option<&Int32DictionaryArray>) -> bool {
    let (Some(a), Some(b)) = (a, b) else { return a.is_none() && b.is_none() };
    let (ours, theirs) = (a.keys().values(), b.keys().values());
    // A filter gives each column its own copy of the keys.
    a.values().len() == b.values().len()
        && (ours.ptr_eq(theirs) || ours == theirs)
        && a.keys().nulls() == b.keys().nulls()
}
