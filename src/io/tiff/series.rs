//! Gathers pages into arrays: as their descriptions say, and otherwise by their layouts.
//!
//! A description that does not fit the pages is ignored, since tools copy them without updating them.

use std::collections::HashMap;

use super::description::{self, Claim};
use super::page::{Layout, NO_PREDICTOR, Page, Part, UNCOMPRESSED};
use crate::types::{Dims, check_shape, volume};

/// Short strips are read together, in chunks of up to this size.
const CHUNK_BYTES: usize = 256 << 10;

pub(super) struct Series {
    pub(super) layout: Layout,
    pub(super) shape: Dims,
    pub(super) dimensions: Vec<String>,
    /// The axes that are a plane's height, width and samples, where those are longer than 1.
    pub(super) inner: [Option<usize>; 3],
    /// The axes before this one count planes.
    pub(super) leading: usize,
    /// Those of every plane; or one for them all, if they lack directories.
    pub(super) parts: Vec<Part>,
    /// Whether each plane is one uncompressed run of bytes.
    pub(super) is_plain: bool,
}

/// How many pages `claim` takes, and the series that it is but for its parts.
fn fit(claim: &Claim, layout: &Layout) -> Option<(usize, Series)> {
    check_shape(&claim.shape).ok()?;
    let (mut inner, mut leading) = ([None; 3], claim.shape.len());
    for (slot, len) in inner.iter_mut().zip([layout.height, layout.width, layout.samples]).rev() {
        if len > 1 {
            leading = claim.shape[..leading]
                .iter()
                .rposition(|&len| len != 1)
                .filter(|&it| claim.shape[it] == len)?;
            *slot = Some(leading);
        }
    }
    let planes = volume(&claim.shape[..leading]);
    // tifffile writes Q for an axis that it knows nothing of, and I for a plain sequence.
    let name = |axis: char| {
        if "QI".contains(axis) { String::new() } else { axis.to_lowercase().collect() }
    };
    let (layout, shape, dimensions) =
        (layout.clone(), claim.shape.clone(), claim.axes.chars().map(name).collect());
    (planes > 0 && planes.is_multiple_of(layout.planes)).then(|| {
        let pages = planes / layout.planes;
        (
            pages,
            Series {
                layout,
                shape,
                dimensions,
                inner,
                leading,
                parts: Vec::new(),
                is_plain: false,
            },
        )
    })
}

impl Series {
    fn with_pages<'a>(mut self, pages: impl IntoIterator<Item = &'a Page>) -> Self {
        self.parts = pages.into_iter().flat_map(|page| &page.parts).copied().collect();
        let layout = &self.layout;
        let is_run = |plane: &[Part]| {
            plane.iter().zip((0..).step_by(layout.part[0])).all(|(part, row)| {
                part.offset.checked_sub(plane[0].offset) == Some(layout.bytes(row) as u64)
                    && part.bytes >= layout.bytes(layout.part[0].min(layout.height - row)) as u64
            })
        };
        self.is_plain = (layout.compression, layout.predictor) == (UNCOMPRESSED, NO_PREDICTOR)
            && layout.obstacle().is_none()
            && layout.bits >= 8
            && layout.part[1] == layout.width
            && self.parts.chunks(layout.parts_in_plane()).all(is_run);
        self
    }

    /// Where its elements begin, if they all follow each other.
    pub(super) fn start(&self) -> Option<u64> {
        let (first, layout) = (self.parts.first().filter(|_| self.is_plain)?.offset, &self.layout);
        let mut planes = self.parts.iter().step_by(layout.parts_in_plane()).zip(0u64..);
        let plane_bytes = layout.bytes(layout.height) as u64;
        planes.all(|(part, plane)| part.offset == first + plane * plane_bytes).then_some(first)
    }

    /// The height and the width of a chunk.
    pub(super) fn chunk_in_plane(&self) -> [usize; 2] {
        let (layout, [rows, columns]) = (&self.layout, self.layout.part);
        let strips = match layout.across() {
            _ if self.is_plain => usize::MAX,
            1 => (CHUNK_BYTES / layout.bytes(rows)).max(1),
            _ => 1,
        };
        [rows.saturating_mul(strips).min(layout.height), columns]
    }

    pub(super) fn chunk(&self) -> Dims {
        let ([rows, columns], mut chunk) =
            (self.chunk_in_plane(), Dims::from_elem(1, self.shape.len()));
        for (axis, len) in self.inner.into_iter().zip([rows, columns, self.layout.samples]) {
            axis.into_iter().for_each(|axis| chunk[axis] = len);
        }
        chunk
    }
}

/// Hands pages out to series, each at most once.
struct Dealer<'a> {
    pages: &'a [Page],
    is_taken: Vec<bool>,
    /// Each with the number of its first page.
    series: Vec<(usize, Series)>,
}

impl Dealer<'_> {
    /// Makes a series of the pages from `first` on, if they are what `claim` says. Gives their count.
    fn deal(&mut self, first: usize, claim: &Claim) -> Option<usize> {
        let (count, series) =
            fit(claim, &self.pages[first].layout).filter(|it| it.0 <= self.pages.len())?;
        let numbers = if claim.pages.is_empty() {
            (first..first + count).collect()
        } else {
            claim.pages.clone()
        };
        let suits = |&page: &usize| {
            self.pages
                .get(page)
                .is_some_and(|it| it.layout == series.layout && !self.is_taken[page])
        };
        if numbers.len() != count || !numbers.iter().all(suits) {
            return None;
        }
        numbers.iter().for_each(|&page| self.is_taken[page] = true);
        self.series.push((first, series.with_pages(numbers.iter().map(|&page| &self.pages[page]))));
        Some(count)
    }
}

/// The series whose planes follow `page` with no directories, if its description allows that.
fn undirected(page: &Page, claim: &Claim, file_bytes: u64) -> Result<Option<Series>, String> {
    let fitted = fit(claim, &page.layout).filter(|it| claim.may_lack_pages && it.0 > 1);
    let Some(mut series) = fitted.map(|it| it.1.with_pages([page])) else { return Ok(None) };
    let Some(offset) = series.start() else { return Ok(None) };
    let planes = volume(&series.shape[..series.leading]);
    let bytes = page.layout.bytes(page.layout.height).saturating_mul(planes) as u64;
    if offset.saturating_add(bytes) > file_bytes {
        return Err(format!(
            "truncated: it is too short for the {planes} planes that it describes"
        ));
    }
    series.parts = vec![Part { offset, bytes }];
    Ok(Some(series))
}

/// The error is a cause for a message.
pub(super) fn find(pages: Vec<Page>, file_bytes: u64) -> Result<Vec<Series>, String> {
    let first = pages.first().ok_or("it has no page of full resolution")?;
    let mut dealer =
        Dealer { pages: &pages, is_taken: vec![false; pages.len()], series: Vec::new() };
    let mut next = 0;
    for pixels in description::ome_images(&first.description) {
        let start = description::ome_first_page(pixels).unwrap_or(next);
        let claim =
            pages.get(start).and_then(|page| description::ome(pixels, &page.layout, pages.len()));
        next =
            claim.and_then(|claim| dealer.deal(start, &claim)).map_or(next, |count| start + count);
    }
    for (number, page) in pages.iter().enumerate() {
        let hyperstack =
            || description::hyperstack(&page.description, &page.layout).filter(|_| number == 0);
        let claim = description::shaped(&page.description).or_else(hyperstack);
        let Some(claim) = claim.filter(|_| !dealer.is_taken[number]) else { continue };
        // Pages that were appended one by one each describe only themselves, and are a stack.
        let is_one_of_many =
            pages.len() > 1 && fit(&claim, &page.layout).is_some_and(|it| it.0 == 1);
        let is_alone = pages
            .get(number + 1)
            .is_none_or(|next| description::shaped(&next.description).is_some());
        if is_alone && let Some(series) = undirected(page, &claim, file_bytes)? {
            dealer.is_taken[number] = true;
            dealer.series.push((number, series));
        } else if !is_one_of_many {
            dealer.deal(number, &claim);
        }
    }
    let mut stacks: HashMap<&Layout, Vec<usize>> = HashMap::new();
    for number in (0..pages.len()).filter(|&number| !dealer.is_taken[number]) {
        stacks.entry(&pages[number].layout).or_default().push(number);
    }
    for (layout, pages) in stacks {
        let shape = Claim::stacking(&[('I', pages.len())], layout).shape;
        let (first, axes) = (pages[0], String::new());
        let claim = Claim { shape, axes, may_lack_pages: false, pages };
        dealer.deal(first, &claim).ok_or("its pages are past the limit of 2^59 elements")?;
    }
    dealer.series.sort_by_key(|series| series.0);
    Ok(dealer.series.into_iter().map(|series| series.1).collect())
}
