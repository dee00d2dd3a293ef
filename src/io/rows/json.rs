//! Reading JSON Lines: one object a line, whose keys are the columns.
//!
//! A string is always text. A nested object or array is given as its JSON text.

mod split;

use std::sync::Arc;

use super::RowSource;
use super::file::InputFile;
use super::text::{Column, Format, Grid, Input, Layout, Notation, Seen, TextSource, check_utf8};
use crate::types::Result;
use split::JsonLines;

/// How much text the keys and types are inferred from. The later sizes are for long rows.
const SAMPLE_BYTES: [usize; 3] = [128 << 10, 1 << 20, 16 << 20];

/// Opens a file, compressed or not, or a member of a zip.
pub(crate) fn open(file: InputFile, member: Option<&str>) -> Result<Arc<dyn RowSource>> {
    let input = Input::open(file, member, None)?;
    let notation = Notation { quotes_mean_text: true, ..Notation::default() };
    let (mut columns, mut start, mut row_bytes, mut expansion) = (Vec::new(), 0, 1, 1.0);
    for bytes in SAMPLE_BYTES {
        let (mut sample, mut grid) = (input.sample(bytes)?, Grid::default());
        (start, expansion) = (sample.start as u64, sample.expansion);
        let faulty = |fault| input.locate(start, fault, &());
        let mut splitter = JsonLines.splitter(&[], &[]);
        let used = splitter.split(&mut sample.text, sample.is_whole, SAMPLE_BYTES[0], &mut grid);
        let text = &sample.text[..used.map_err(faulty)?];
        check_utf8(text).map_err(faulty)?;
        for (name, cells) in grid.added.into_iter().zip(&grid.columns) {
            columns.push(Column {
                name,
                seen: Seen::of_cells(text, cells, &notation),
                fixed: None,
            });
        }
        if grid.rows > 0 || sample.is_whole {
            row_bytes += text.len() / grid.rows.max(1);
            break;
        }
    }
    let layout =
        Layout { input, format: Box::new(JsonLines), notation, start, row_bytes, expansion };
    Ok(Arc::new(TextSource::new(layout, columns, false)))
}
