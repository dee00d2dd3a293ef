//! A picture of an array, as an output like any other.
//!
//! The values stream into bins, one a pixel or fewer, so an array of any size takes one pass, which
//! it shares with whatever is computed along with it.

mod axes;
mod bins;
mod dates;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::bins::Picture;
use super::dynamic::Built;
use super::{DynArray, LazyArray};
use crate::compute::{Compute, Requests, Results, Runtime};
use crate::graph::Node;
use crate::picture::plot::{Captions, HEIGHT, WIDTH};
use crate::picture::text::grouped;
use crate::types::{DType, Element, ErrorKind, Origin, Result, Tuple, volume};

/// The bins of a full-sized heat map take 9.4 MiB. Each of these limits that is not reached halves
/// both of its sides.
const LIMITS_FOR_DETAIL: [usize; 2] = [256 << 20, 64 << 20];

/// A pending picture of an array. See [`DynArray::plot`].
#[derive(Clone, Debug)]
#[must_use = "nothing is drawn until this is computed"]
pub struct Plot {
    array: DynArray,
    path: PathBuf,
    overwrite: bool,
    origin: Origin,
}

impl DynArray {
    /// Draws to a PNG file when computed: two axes as a heat map, and one as a line. Coordinates,
    /// names and units label it. Where a pixel covers many elements, the map shows their mean, and
    /// the line their range.
    ///
    /// ```
    /// use ndtile::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("noise.png");
    ///
    /// LazyArray::<f64>::random([30, 40], 1).plot(&path).compute()?;
    /// assert!(std::fs::read(&path).unwrap().starts_with(b"\x89PNG"));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn plot(&self, path: impl AsRef<Path>) -> Plot {
        let (path, origin) = (path.as_ref().into(), Origin::here("plot"));
        Plot { array: self.clone(), path, overwrite: false, origin }
    }
}

impl<T: Element> LazyArray<T> {
    /// Draws to a PNG file when computed. See [`DynArray::plot`].
    #[track_caller]
    pub fn plot(&self, path: impl AsRef<Path>) -> Plot {
        self.0.plot(path)
    }
}

impl Plot {
    /// Whether to replace a file that exists. By default that is an error.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }

    fn check(&self, node: &Node) -> Result<()> {
        let shape = Tuple(&node.shape);
        let (kind, cause) = if !self
            .path
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("png"))
        {
            (
                ErrorKind::Value,
                format!("{} does not end in .png", crate::io::remote::shown(&self.path)),
            )
        } else if node.dtype.is_complex() {
            (ErrorKind::DType, format!("cannot draw {}; take abs, real or imag first", node.dtype))
        } else if !matches!(node.shape.len(), 1 | 2) {
            (ErrorKind::Shape, format!("a picture shows one or two axes, and the shape is {shape}"))
        } else if volume(&node.shape) == 0 {
            (ErrorKind::Shape, format!("the shape {shape} has no elements to draw"))
        } else {
            return Ok(());
        };
        Err(self.origin.error(kind, cause))
    }
}

impl Compute for Plot {
    type Output = ();

    fn request(&self, requests: &mut Requests) -> Result<()> {
        let node = self.array.node()?;
        self.check(&node)?;
        let (array, limit) = (self.array.built()?, Runtime::current()?.memory_limit());
        let halvings = LIMITS_FOR_DETAIL.iter().filter(|&&it| limit < it).count();
        let steps = match node.shape[..] {
            [rows, columns] => {
                vec![rows.div_ceil(HEIGHT >> halvings), columns.div_ceil(WIDTH >> halvings)]
            }
            _ => vec![node.shape[0].div_ceil(WIDTH)],
        };
        let axes = (0..steps.len()).map(|axis| axes::axis(array, axis, steps[axis], self.origin));
        let (axes, captions) =
            (axes.collect::<Result<_>>()?, captions(array, &steps, self.origin)?);
        let picture = Picture::new(&self.path, self.overwrite, steps, axes, captions);
        let values = Node::cast(&node, DType::F64, self.origin)?;
        requests.push(Node::write(&values, Arc::new(Arc::new(picture)), self.origin));
        Ok(())
    }

    fn take_output(&self, _: &mut Results) -> Result<()> {
        Ok(())
    }
}

fn captions(array: &Built, steps: &[usize], at: Origin) -> Result<Captions> {
    let name = array.labels_or_blank().name.unwrap_or_default();
    let values = axes::caption(&name, array.attributes());
    let scalars = array.coordinates().iter().filter(|it| it.axes.is_empty());
    let scalars = scalars.map(|it| axes::scalar(it, at)).collect::<Result<Vec<_>>>()?.join(", ");
    let title = [name, scalars].into_iter().filter(|it| !it.is_empty());
    let note = match *steps {
        [1] | [1, 1] => String::new(),
        [rows, columns] => format!("means of blocks of {} × {}", grouped(rows), grouped(columns)),
        _ => format!("least to greatest of every {}", grouped(steps[0])),
    };
    Ok(Captions { title: Vec::from_iter(title).join(" at "), values, note })
}
