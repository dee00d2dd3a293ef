//! The three conventions by which a page's description says how the pages from it on are arranged.

use super::page::Layout;
use crate::types::{Dims, MAX_RANK, volume};

/// An array that some pages may be.
pub(super) struct Claim {
    pub(super) shape: Dims,
    /// Empty, or one letter an axis.
    pub(super) axes: String,
    /// Whether all planes may follow the first with no directories of their own.
    pub(super) may_lack_pages: bool,
    /// For OME: the page of each plane, if the description lists them.
    pub(super) pages: Vec<usize>,
}

impl Claim {
    /// Pages of `layout` along `leading` axes. Those of length 1 are left out, as tifffile does.
    pub(super) fn stacking(leading: &[(char, usize)], layout: &Layout) -> Self {
        let inner = [
            ('S', layout.planes),
            ('Y', layout.height),
            ('X', layout.width),
            ('S', layout.samples),
        ];
        let kept =
            leading.iter().chain(&inner).filter(|(axis, len)| *len != 1 || "YX".contains(*axis));
        let (axes, shape) = kept.copied().unzip();
        Self { shape, axes, may_lack_pages: false, pages: Vec::new() }
    }
}

fn between<'a>(text: &'a str, start: &str, end: char) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// tifffile's `{"shape": [3, 4, 5], "axes": "ZYX"}`, in which the shape comes first.
pub(super) fn shaped(text: &str) -> Option<Claim> {
    let lengths = text.strip_prefix("{\"shape\": [")?.split_once(']')?.0.split(',');
    let shape: Dims =
        lengths.take(MAX_RANK + 1).map(|len| len.trim().parse().ok()).collect::<Option<_>>()?;
    let axes = between(text, "\"axes\": \"", '"')
        .filter(|axes| axes.is_ascii() && axes.len() == shape.len());
    let may_lack_pages = text.contains("\"truncated\": true");
    Some(Claim { shape, axes: axes.unwrap_or("").into(), may_lack_pages, pages: Vec::new() })
}

/// ImageJ's lines of `key=value`.
pub(super) fn hyperstack(text: &str, layout: &Layout) -> Option<Claim> {
    let text = text.strip_prefix("ImageJ=")?;
    let number = |key: &str| {
        let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        value.and_then(|value| value.trim_matches(['\0', ' ']).parse().ok()).unwrap_or(1)
    };
    let mut leading = [('T', number("frames")), ('Z', number("slices")), ('C', number("channels"))];
    if layout.planes > 1 && leading[2].1 == layout.planes {
        leading[2].1 = 1;
    }
    if leading.iter().all(|axis| axis.1 == 1) && layout.planes == 1 {
        leading[0] = ('I', number("images"));
    }
    Some(Claim { may_lack_pages: true, ..Claim::stacking(&leading, layout) })
}

/// Each XML element of this name, with or without a prefix: the text from it up to the next.
fn elements<'a>(xml: &'a str, name: &str) -> Vec<&'a str> {
    let opens = |&start: &usize| {
        let tag = xml[start + 1..].split(|c: char| c.is_whitespace() || "/><".contains(c)).next();
        tag.and_then(|tag| tag.rsplit(':').next()) == Some(name)
    };
    let starts = xml.match_indices('<').map(|found| found.0).filter(opens);
    let starts = Vec::from_iter(starts.chain([xml.len()]));
    starts.windows(2).map(|pair| &xml[pair[0]..pair[1]]).collect()
}

fn attribute<'a>(element: &'a str, name: &str) -> Option<&'a str> {
    let mut parts = element.split_once('>')?.0.split(['"', '\'']);
    let is_name = |part: &str| {
        part.split(|c: char| c.is_whitespace() || c == '=').rfind(|it| !it.is_empty()) == Some(name)
    };
    std::iter::from_fn(|| parts.next().zip(parts.next()))
        .find(|pair| is_name(pair.0))
        .map(|pair| pair.1)
}

/// The `Pixels` element of each image, if this is OME-XML.
pub(super) fn ome_images(text: &str) -> Vec<&str> {
    if elements(text, "OME").is_empty() { Vec::new() } else { elements(text, "Pixels") }
}

/// The first page of an OME image, if it names one.
pub(super) fn ome_first_page(pixels: &str) -> Option<usize> {
    attribute(elements(pixels, "TiffData").first()?, "IFD")?.parse().ok()
}

/// `None` unless it describes at most `most_pages`, all in one file.
pub(super) fn ome(pixels: &str, layout: &Layout, most_pages: usize) -> Option<Claim> {
    let number = |element, name: &str| attribute(element, name)?.parse::<usize>().ok();
    let order =
        attribute(pixels, "DimensionOrder")?.strip_prefix("XY").filter(|it| it.len() == 3)?;
    let length = |axis: char| {
        let samples = if axis == 'C' { layout.samples * layout.planes } else { 1 };
        Some((axis, number(pixels, &format!("Size{axis}"))?.div_ceil(samples)))
    };
    let leading: Vec<_> = order.chars().rev().map(length).collect::<Option<_>>()?;
    let count = volume(&Dims::from_iter(leading.iter().map(|axis| axis.1)));
    let files =
        Vec::from_iter(elements(pixels, "UUID").into_iter().map(|it| attribute(it, "FileName")));
    if count > most_pages || files.iter().any(|file| *file != files[0]) {
        return None;
    }
    let (listed, mut left) = (elements(pixels, "TiffData"), count);
    let mut pages = vec![usize::MAX; if listed.is_empty() { 0 } else { count }];
    for data in listed {
        let first = leading.iter().try_fold(0, |flat: usize, &(axis, len)| {
            let index = number(data, &format!("First{axis}")).unwrap_or(0);
            (index < len).then(|| flat * len + index)
        })?;
        let page = number(data, "IFD");
        let planes =
            number(data, "PlaneCount").unwrap_or(if page.is_some() { 1 } else { count - first });
        left = left.checked_sub(planes)?;
        for (later, slot) in pages[first..].iter_mut().take(planes).enumerate() {
            *slot = page.unwrap_or(0).saturating_add(later);
        }
    }
    Some(Claim { pages, ..Claim::stacking(&leading, layout) })
}
