//! Connected components.
//!
//! The labels and their count are both deferred over one node that keeps the mask as bits, so one
//! computation evaluates the input once, whichever of them it asks for.

use std::sync::Arc;

use ndarray::{ArrayRef, Dimension};

use crate::array::dynamic::Built;
use crate::array::labels::Labels;
use crate::array::primitive::Room;
use crate::array::typed::sealed::Face;
use crate::array::{DynArray, LazyArray, Scalar};
use crate::compute::{Compute, Runtime};
use crate::kernel::label::{Numbering, Pack, Paint, Structure, Survey, Tiles};
use crate::memory::Reservation;
use crate::schedule::Workers;
use crate::types::{DType, Element, ErrorKind, Origin, Result, Tuple, volume};

/// An element has up to 3^rank - 1 neighbours.
const MAX_LABELLED_RANK: usize = 10;
/// SciPy's bound: an array of this many elements gets `i64` labels.
const WIDE_ELEMENTS: usize = (1 << 31) - 2;

/// Which elements are neighbours.
enum Neighbours {
    /// Those a step apart along at most this many axes.
    Within(usize),
    /// The shape and the elements of a structure.
    Marked(Vec<usize>, Vec<bool>),
}

impl Neighbours {
    fn check(&self, rank: usize, at: Origin) -> Result<()> {
        let cause = match self {
            _ if rank > MAX_LABELLED_RANK => {
                format!("{rank} axes are past the limit of {MAX_LABELLED_RANK}")
            }
            Self::Within(0) => "the connectivity must be at least 1".into(),
            Self::Marked(shape, _) if shape.len() != rank || shape.iter().any(|&len| len != 3) => {
                format!("the structure has shape {}, not {}", Tuple(shape), Tuple(&vec![3; rank]))
            }
            Self::Marked(_, marks) if !marks.iter().eq(marks.iter().rev()) => {
                "the structure is not symmetric about its centre".into()
            }
            _ => return Ok(()),
        };
        Err(at.error(ErrorKind::Value, cause))
    }

    fn structure(&self, rank: usize) -> Structure {
        Structure::new(rank, |steps, place| match self {
            Self::Within(most) => steps.iter().filter(|&&step| step != 0).count() <= *most,
            Self::Marked(_, marks) => marks[place],
        })
    }
}

impl DynArray {
    /// Numbers the connected groups of non-zero elements from 1, in the row-major order of their
    /// first elements, and counts them. Neighbours are a step apart along at most `connectivity`
    /// axes, so 1 joins by faces only. The labels are `i32`, or `i64` from 2^31 - 2 elements on.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let mask = DynArray::from_ndarray(ndarray::array![[1, 0, 1], [0, 0, 1], [0, 1, 0]]);
    /// let (labels, count) = mask.label(1);
    /// assert_eq!(count.compute()?, 3);
    /// let expected = ndarray::array![[1, 0, 2], [0, 0, 2], [0, 3, 0]];
    /// assert_eq!(labels.cast::<i32>().compute()?, expected.into_dyn());
    /// assert_eq!(mask.label(2).1.compute()?, 2);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn label(&self, connectivity: usize) -> (Self, Scalar<i64>) {
        self.components(Neighbours::Within(connectivity), Origin::here("label"))
    }

    /// [`label`](Self::label) with the neighbours that `structure` marks around its centre. It has
    /// length 3 along each axis of this array, and is symmetric.
    #[track_caller]
    pub fn label_with<D: Dimension>(&self, structure: &ArrayRef<bool, D>) -> (Self, Scalar<i64>) {
        let marks =
            Neighbours::Marked(structure.shape().into(), structure.iter().copied().collect());
        self.components(marks, Origin::here("label"))
    }

    fn components(&self, neighbours: Neighbours, at: Origin) -> (Self, Scalar<i64>) {
        let neighbours = Arc::new(neighbours);
        let bits = self.later(move |x| kept_bits(x, at));
        let result = |build: fn(&Built, &Self, &Arc<Neighbours>, Origin) -> Result<Built>| {
            let neighbours = Arc::clone(&neighbours);
            Self::lazily([self, &bits], move |[x, bits]| {
                x.then(|x| {
                    neighbours.check(x.rank(), at).and_then(|()| build(x, bits, &neighbours, at))
                })
            })
        };
        (result(labels), Scalar::wrap(result(count)))
    }
}

impl<T: Element> LazyArray<T> {
    /// [`DynArray::label`]. The dtype of the labels depends on the size of the array.
    #[track_caller]
    pub fn label(&self, connectivity: usize) -> (DynArray, Scalar<i64>) {
        self.0.label(connectivity)
    }

    /// [`DynArray::label_with`].
    #[track_caller]
    pub fn label_with<D: Dimension>(
        &self,
        structure: &ArrayRef<bool, D>,
    ) -> (DynArray, Scalar<i64>) {
        self.0.label_with(structure)
    }
}

/// The packed mask. With one element or none there is nothing to join, and it is not packed.
fn kept_bits(x: &Built, at: Origin) -> Result<Built> {
    let mask = DynArray::of_node(Ok(x.node.clone())).converted(DType::Bool, at);
    if volume(&x.node.shape) <= 1 {
        return mask.into_built();
    }
    let (pack, shape) = Pack::apply(&x.node.shape);
    let bits = DynArray::from_apply(pack, &[&mask], DType::U64, &shape, at);
    DynArray::deferred(&[&bits], DType::U64, &shape, at, |bits, room| keep(&bits[0], room))
        .into_built()
}

/// Keeps the words in the order that gives a file long writes: a tile that is narrower than the array
/// has only a few words in each row, and then they go column by column.
fn keep(bits: &DynArray, room: Room) -> Result<DynArray> {
    let (grain, last) = (bits.grain(room)?, bits.ndim()? - 1);
    if last == 0 || grain[last] == bits.shape()?[last] || grain[last] >= grain[last - 1] {
        return bits.kept();
    }
    let rotated = |by: usize| Vec::from_iter((0..=last).map(|axis| (axis + by) % (last + 1)));
    Ok(bits.permuted_axes(rotated(last)).kept()?.permuted_axes(rotated(1)))
}

fn labels(x: &Built, bits: &DynArray, neighbours: &Arc<Neighbours>, at: Origin) -> Result<Built> {
    let (shape, neighbours) = (x.node.shape.clone(), Arc::clone(neighbours));
    let dtype = if volume(&shape) < WIDE_ELEMENTS { DType::I32 } else { DType::I64 };
    let labels = match volume(&shape) {
        0 | 1 => bits.converted(dtype, at),
        _ => DynArray::deferred(&[bits], dtype, &x.node.shape, at, move |bits, room| {
            let (tiles, numbering, memory) =
                survey(&bits[0], &shape, &neighbours, room.table_bytes(), room, at)?;
            Ok(DynArray::from_gather(
                Paint::gather(&tiles, numbering, memory),
                &[&bits[0]],
                dtype,
                at,
            ))
        }),
    };
    Ok(Built::new(labels.node()?, x.grid.clone())
        .labelled(x.own_labels().map(Labels::after_arithmetic)))
}

fn count(x: &Built, bits: &DynArray, neighbours: &Arc<Neighbours>, at: Origin) -> Result<Built> {
    let (shape, neighbours) = (x.node.shape.clone(), Arc::clone(neighbours));
    if volume(&shape) <= 1 {
        return bits.count_nonzero().into_built();
    }
    let build = move |bits: &[DynArray], room| {
        let (_, numbering, _) = survey(&bits[0], &shape, &neighbours, 0, room, at)?;
        Ok(DynArray::full((), numbering.count(), DType::I64))
    };
    DynArray::deferred(&[bits], DType::I64, &[], at, build).into_built()
}

/// Goes through the packed mask of an array of `shape`. The reservation covers the numbering,
/// and the pieces that are kept for painting, in at most `keep_bytes`.
fn survey(
    bits: &DynArray,
    shape: &[usize],
    neighbours: &Neighbours,
    keep_bytes: usize,
    room: Room,
    at: Origin,
) -> Result<(Arc<Tiles>, Numbering, Reservation)> {
    let mut tiles = Tiles::new(shape, neighbours.structure(shape.len()), room.block_bytes());
    let (kept, tiles) = (tiles.keep_within(keep_bytes), Arc::new(tiles));
    // Little else needs memory during this pass.
    let (most, runtime) = (4 * room.table_bytes(), Runtime::current()?);
    let reserve = |bytes| runtime.budget().overdraw(bytes).pin(bytes);
    let (survey, for_summaries) = (Survey::new(Arc::clone(&tiles), most)?, reserve(most + kept));
    DynArray::from_gather(survey.gather(), &[bits], DType::U64, at).max().compute()?;
    let numbering = survey.finish();
    drop(for_summaries);
    let memory = reserve(numbering.bytes() + kept);
    Ok((tiles, numbering, memory))
}
