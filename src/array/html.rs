//! An array as HTML: its sizes, chunks, coordinates and attributes. No value is read.

use super::dynamic::Built;
use super::{Attribute, DynArray, LazyArray};
use crate::picture::html::{self, Side};
use crate::picture::text::grouped;
use crate::types::{ByteSize, Element, Tuple, volume};

/// More lines than this would fill a side of the drawing.
const MOST_CUTS: usize = 16;
const MOST_LISTED: usize = 40;

impl DynArray {
    /// A fragment of HTML that shows the sizes, the chunk grid and the labels. It reads nothing.
    pub fn html(&self) -> String {
        if self.is_pending() {
            return html::view("Array", "shape unknown until read", &[]);
        }
        match self.built() {
            Ok(array) => {
                let note = format!("{} {}", array.node.dtype, Tuple(&array.node.shape));
                html::view(self.name().unwrap_or("Array"), &note, &array.html_parts())
            }
            Err(error) => html::view("Array", &format!("error: {error}"), &[]),
        }
    }

    /// Shows [`html`](Self::html) in an evcxr notebook.
    pub fn evcxr_display(&self) {
        html::show_in_notebook(&self.html());
    }
}

impl<T: Element> LazyArray<T> {
    /// A fragment of HTML that shows the sizes, the chunk grid and the labels. It reads nothing.
    pub fn html(&self) -> String {
        self.0.html()
    }

    /// Shows [`html`](Self::html) in an evcxr notebook.
    pub fn evcxr_display(&self) {
        self.0.evcxr_display();
    }
}

impl Built {
    fn html_parts(&self) -> [String; 5] {
        let (shape, size) = (&self.node.shape, self.node.dtype.size());
        let (chunk, labels) = (self.grid.chunk_shape(shape, size), self.labels_or_blank());
        let cuts = |axis: usize| self.grid.starts(axis, shape[axis], chunk[axis], MOST_CUTS);
        let bytes = |shape: &[usize]| ByteSize(volume(shape) * size).to_string();
        let chunks = volume(&Vec::from_iter((0..shape.len()).map(|axis| cuts(axis).0)));
        let sizes = [
            ["Bytes".into(), bytes(shape), bytes(&chunk)],
            ["Shape".into(), Tuple(shape).to_string(), Tuple(&chunk).to_string()],
            ["Count".into(), grouped(volume(shape)) + " elements", grouped(chunks) + " chunks"],
        ];
        let axes = (0..shape.len()).map(|axis| {
            let name = Some(labels.dimensions[axis].clone()).filter(|name| !name.is_empty());
            [name.unwrap_or_else(|| axis.to_string()), grouped(shape[axis]), grouped(cuts(axis).0)]
        });
        let sides = (shape.len().saturating_sub(3)..shape.len()).map(|axis| Side {
            name: labels.dimensions[axis].clone(),
            len: shape[axis],
            cuts: cuts(axis).1,
        });
        let is_drawn = !shape.is_empty() && volume(shape) > 0;
        let coordinates = labels.coordinates.iter().take(MOST_LISTED).map(|it| {
            let units = it.attributes.text("units").unwrap_or_default();
            [it.name.clone(), labels.dimensions_of(it).join(", "), units.into()]
        });
        let attributes = Attribute::all(&labels.attributes).into_iter().take(MOST_LISTED);
        [
            html::listing(["", "Array", "Chunk"], sizes),
            html::listing(["Axis", "Length", "Chunks"], axes),
            if is_drawn { html::chunk_grid(&Vec::from_iter(sides)) } else { String::new() },
            html::listing(["Coordinate", "Along", "Units"], coordinates),
            html::listing(["Attribute", "Value"], attributes.map(|(name, it)| [name, spelled(it)])),
        ]
    }
}

fn spelled(attribute: Attribute) -> String {
    match attribute {
        Attribute::Text(text) | Attribute::Json(text) => text,
        Attribute::Texts(texts) => texts.join(", "),
        Attribute::Numbers(numbers, _) => {
            Vec::from_iter(numbers.iter().take(MOST_LISTED).map(ToString::to_string)).join(", ")
        }
    }
}
