//! The picture of a lazy value that users hold.

use std::path::Path;

use super::Diagram;
use super::dot::dot;
use crate::io::Document;
use crate::types::{Error, ErrorKind, Result};

/// The graph of a lazy value, as written and as planned. See
/// [`Compute::visualize`](crate::Compute::visualize).
///
/// ```
/// use ndtile::prelude::*;
///
/// let graph = LazyArray::<f64>::random([100], 1).sqrt().visualize()?;
/// assert!(graph.dot().contains("sqrt"));
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Visualization {
    written: Diagram,
    planned: Diagram,
}

impl Visualization {
    pub(crate) fn new(written: &Diagram, planned: &Diagram) -> Self {
        Self { written: written.folded(), planned: planned.folded() }
    }

    fn panels(&self) -> [(&str, &Diagram); 2] {
        [("As written", &self.written), ("As planned", &self.planned)]
    }

    /// Both graphs in Graphviz's DOT language.
    pub fn dot(&self) -> String {
        dot(&self.panels())
    }

    /// Both graphs side by side, as an SVG document.
    #[cfg(feature = "pictures")]
    pub fn svg(&self) -> String {
        super::svg(&self.panels())
    }

    /// Writes an `.svg` or a `.dot` file, and replaces any that is there.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let refuse = |cause| Error::new(ErrorKind::Value, format!("{}: {cause}", path.display()));
        let text = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("dot") => self.dot(),
            #[cfg(feature = "pictures")]
            Some("svg") => self.svg(),
            #[cfg(not(feature = "pictures"))]
            Some("svg") => return Err(refuse("SVG needs the feature `pictures`")),
            _ => return Err(refuse("a graph is saved as .svg or .dot")),
        };
        Document::begin(path, true)?.publish(text.as_bytes())
    }

    /// Shows the graphs in an evcxr notebook.
    #[cfg(feature = "pictures")]
    pub fn evcxr_display(&self) {
        super::html::show_in_notebook(&self.svg());
    }
}
