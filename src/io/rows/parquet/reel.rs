//! The data pages of a flat column, as one part meets them: each is either loaded or passed over.
//!
//! A page that has rows of several parts is decompressed by the first that wants it, and kept until
//! the last has come to it.

use std::sync::{Arc, Mutex};

use arrow_buffer::{BooleanBuffer, Buffer};

use super::header::{Header, PageKind, RLE};
use super::hybrid::validity;
use super::lots::Lot;
use super::pages::{Pages, Scratch};
use super::values::short_page;
use crate::io::rows::conform::corrupt;
use crate::io::rows::sharing::{Lazy, Leases};
use crate::types::{Result, lock};

#[derive(Default)]
pub(super) struct Page {
    pub(super) bytes: Lot,
    pub(super) rows: usize,
    pub(super) valid: Option<BooleanBuffer>,
    pub(super) encoding: i64,
    /// Where the values begin.
    pub(super) start: usize,
    is_shared: bool,
}

/// By their offsets in the file.
pub(super) type SharedPages = Leases<Lazy<Arc<Page>>>;

#[derive(Clone, Copy)]
pub(super) struct Sharing<'a> {
    /// The first row of each part that has any.
    pub(super) starts: &'a [usize],
    pub(super) pages: &'a SharedPages,
    /// The buffers of shared pages that all have left.
    pub(super) spares: &'a Mutex<Vec<Lot>>,
}

pub(super) struct Reel<'a> {
    pub(super) pages: Pages<'a>,
    /// The last that was loaded.
    pub(super) page: Arc<Page>,
    /// The first row of the next page.
    row: usize,
    next: Option<Next>,
    lot: Lot,
    sharing: Option<Sharing<'a>>,
}

struct Next {
    header: Header,
    shared: Option<Arc<Lazy<Arc<Page>>>>,
}

impl<'a> Reel<'a> {
    /// `pages` stand before the one that begins with `row`.
    pub(super) fn new(
        pages: Pages<'a>,
        row: usize,
        lot: Lot,
        sharing: Option<Sharing<'a>>,
    ) -> Self {
        Self { pages, page: Arc::default(), row, next: None, lot, sharing }
    }

    pub(super) fn is_sharing(&self) -> bool {
        self.sharing.is_some()
    }

    /// Passes whole pages within the next `rows` rows, and gives the rows that are left.
    pub(super) fn pass(&mut self, mut rows: usize) -> Result<usize> {
        while rows > 0 {
            let next = self.take_next()?;
            if next.header.values > rows {
                self.next = Some(next);
                break;
            }
            rows -= next.header.values;
            self.row += next.header.values;
            self.pages.pass(&next.header);
        }
        Ok(rows)
    }

    /// Loads the next page if it is shared and no other task is at it. The last is then gone.
    pub(super) fn offer(&mut self, scratch: &mut Scratch) -> Result<()> {
        self.leave();
        let next = self.take_next()?;
        if let Some(shared) = &next.shared {
            shared.get_unless_busy(|| self.load(&next, scratch))?;
        }
        self.next = Some(next);
        Ok(())
    }

    pub(super) fn turn(&mut self, scratch: &mut Scratch) -> Result<()> {
        self.leave();
        let next = self.take_next()?;
        self.page = match &next.shared {
            Some(shared) => shared.get(false, || self.load(&next, scratch))?,
            None => self.load(&next, scratch)?,
        };
        self.row += next.header.values;
        self.pages.pass(&next.header);
        Ok(())
    }

    /// Its own buffer, for the next task.
    pub(super) fn into_lot(mut self) -> Lot {
        self.leave();
        self.lot
    }

    fn leave(&mut self) {
        let Some(page) = Arc::into_inner(std::mem::take(&mut self.page)) else { return };
        match self.sharing {
            Some(sharing) if page.is_shared => lock(sharing.spares).push(page.bytes),
            _ if page.bytes.is_empty() => {}
            _ => self.lot = page.bytes,
        }
    }

    fn take_next(&mut self) -> Result<Next> {
        if let Some(next) = self.next.take() {
            return Ok(next);
        }
        let header = self.pages.peek_data()?;
        if header.values as i64 > self.pages.chunk.num_values() {
            return Err(corrupt("a page has more values than its column"));
        }
        let shared = self.sharing.and_then(|Sharing { starts, pages, .. }| {
            let later = &starts[starts.partition_point(|&start| start <= self.row)..];
            let parts = 1 + later.partition_point(|&start| start < self.row + header.values);
            (parts > 1).then(|| pages.take(self.pages.at as usize, parts, Lazy::default))
        });
        Ok(Next { header, shared })
    }

    fn load(&mut self, next: &Next, scratch: &mut Scratch) -> Result<Arc<Page>> {
        let (header, is_shared) = (&next.header, next.shared.is_some());
        let mut bytes = match self.sharing {
            Some(sharing) if is_shared => lock(sharing.spares).pop().unwrap_or_default(),
            _ => std::mem::take(&mut self.lot),
        };
        self.pages.read(header, scratch, &mut bytes)?;
        let sections = self.pages.sections(header, &bytes).ok_or_else(short_page)?;
        let (levels, rows) = (&bytes[sections.definition], header.values);
        let valid = match header.kind {
            _ if self.pages.chunk.column_descr().max_def_level() == 0 => None,
            // The deprecated packing begins at the highest bit.
            PageKind::Data { definition, .. } if definition != RLE => {
                let bits = Buffer::from_iter(levels.iter().map(|byte| byte.reverse_bits()));
                Some(BooleanBuffer::new(bits, 0, rows))
            }
            _ => validity(levels, rows).ok_or_else(short_page)?,
        };
        let (encoding, start) = (header.encoding, sections.values);
        Ok(Arc::new(Page { bytes, rows, valid, encoding, start, is_shared }))
    }
}
