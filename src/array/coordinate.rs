//! A coordinate: a lazy array that lies along some axes of another, and is read only on demand.

use std::sync::{Arc, LazyLock};

use super::ancillary::Bounds;
use super::dynamic::Built;
use super::time::{TimeUnits, convert_times};
use super::{DynArray, packing};
use crate::compute::{Compute, Runtime};
use crate::graph::NodeRef;
use crate::io::Attributes;
use crate::types::{DType, Dims, IndexMap, Origin, Result, Term};

/// How deep two graphs are compared before their values are: enough for a view of a range.
const STRUCTURE_DEPTH: usize = 6;
/// Spellings of one unit that files mix, after CF and UDUNITS.
const SYNONYMS: [&[&str]; 5] = [
    &["degrees_north", "degree_north", "degrees_N", "degree_N", "degreesN", "degreeN"],
    &["degrees_east", "degree_east", "degrees_E", "degree_E", "degreesE", "degreeE"],
    &["hPa", "mbar", "millibar", "millibars"],
    &["m", "meter", "meters", "metre", "metres"],
    &["km", "kilometer", "kilometers", "kilometre", "kilometres"],
];

#[derive(Clone)]
pub(super) struct Coordinate {
    pub(super) name: String,
    /// The owner's axis for each of its own, ascending. A scalar coordinate has none.
    pub(super) axes: Dims,
    /// Unlabelled, and packed as `attributes` say. An error if it cannot be read.
    pub(super) stored: DynArray,
    pub(super) attributes: Arc<Attributes>,
    /// The table of a coordinate of text, in which `stored` holds positions.
    pub(super) table: Option<Arc<[String]>>,
    pub(super) bounds: Option<Bounds>,
}

/// Unless one is current, it works on the calling thread, so that building starts no threads.
pub(super) fn label_runtime() -> Result<Runtime> {
    static ALONE: LazyLock<Result<Runtime>> =
        LazyLock::new(|| Runtime::builder().threads(1).build());
    Runtime::chosen().map_or_else(|| ALONE.clone(), Ok)
}

/// Computes something about labels while a graph is built.
pub(super) fn compute_now<C: Compute>(lazy: &C) -> Result<C::Output> {
    lazy.compute_on(&label_runtime()?)
}

/// Whether both state units, which are neither the same nor both of time.
fn units_clash(a: &Attributes, b: &Attributes) -> bool {
    let Some((ours, theirs)) = a.text("units").zip(b.text("units")) else { return false };
    ours != theirs
        && !SYNONYMS.iter().any(|names| names.contains(&ours) && names.contains(&theirs))
        && (TimeUnits::of(a).is_none() || TimeUnits::of(b).is_none())
}

/// Whether two unlabelled arrays have the same shape and values, NaN included.
pub(super) fn same_values(a: &DynArray, b: &DynArray) -> Result<bool> {
    if same_graph(&a.built()?.node, &b.built()?.node, STRUCTURE_DEPTH) {
        return Ok(true);
    }
    Ok(a.shape()? == b.shape()?
        && compute_now(&(a.equal(b) | a.is_nan() & b.is_nan()).cast::<bool>().all())?)
}

fn same_graph(a: &NodeRef, b: &NodeRef, depth: usize) -> bool {
    Arc::ptr_eq(a, b)
        || depth > 0
            && (&a.op, &a.shape, a.inputs.len()) == (&b.op, &b.shape, b.inputs.len())
            && a.inputs.iter().zip(&b.inputs).all(|(a, b)| same_graph(a, b, depth - 1))
}

impl Coordinate {
    pub(super) fn of_numbers(name: &str, axes: Dims, values: &DynArray) -> Self {
        let attributes = values.built().map(|it| it.attributes().clone()).unwrap_or_default();
        let mut order: Dims = (0..axes.len()).collect();
        order.sort_by_key(|&own| axes[own]);
        Self {
            name: name.into(),
            axes: order.iter().map(|&own| axes[own]).collect(),
            stored: values.drop_labels().permuted_axes(&order[..]),
            attributes: attributes.into(),
            table: None,
            bounds: None,
        }
    }

    /// An array as a coordinate of its own axes, in order to compare it.
    pub(super) fn whole(name: &str, array: &Built) -> Self {
        Self::of_numbers(name, (0..array.rank()).collect(), &DynArray::new(Ok(array.clone())))
    }

    pub(super) fn of_texts(name: &str, axis: usize, texts: Arc<[String]>) -> Self {
        let positions = DynArray::arange(0, texts.len(), 1, DType::I64);
        Self { table: Some(texts), ..Self::of_numbers(name, Dims::from_elem(axis, 1), &positions) }
    }

    /// The coordinate of a view of its owner.
    pub(super) fn view(&self, map: &IndexMap, shape: &[usize], at: Origin) -> Self {
        let terms = || self.axes.iter().map(|&axis| map.0[axis]);
        let mut axes: Dims = terms().filter_map(Term::follows).collect();
        axes.sort_unstable();
        let own = |term: Term| {
            Term::new(term.offset, term.step, axes.partition_point(|&axis| axis < term.axis))
        };
        let shape: Dims = axes.iter().map(|&axis| shape[axis]).collect();
        let map: IndexMap = terms().map(own).collect();
        let bounds = self.bounds.as_ref().map(|bounds| bounds.view(&map, &shape, at));
        let stored = self.stored.then(|it| it.view(map, &shape, at));
        Self { axes, stored, bounds, ..self.clone() }
    }

    /// The numbers that it stands for, labelled with their name and attributes.
    pub(super) fn unpacked(&self, at: Origin) -> DynArray {
        packing::unpack(&self.as_stored(), at)
    }

    /// The stored numbers, labelled with their name and attributes.
    pub(super) fn as_stored(&self) -> DynArray {
        self.stored.then(|stored| {
            let mut labels = stored.labels_or_blank();
            (labels.name, labels.attributes) = (Some(self.name.clone()), self.attributes.clone());
            Ok(stored.clone().labelled(labels))
        })
    }

    /// The values of a coordinate of text.
    pub(super) fn texts(&self) -> Result<Option<Vec<String>>> {
        let Some(table) = &self.table else { return Ok(None) };
        let positions = compute_now(&self.stored.cast::<u64>())?;
        Ok(Some(positions.iter().map(|&position| table[position as usize].clone()).collect()))
    }

    /// Whether both stand for the same values, whatever their packing and their units of time.
    pub(super) fn agrees_with(&self, other: &Self, at: Origin) -> Result<bool> {
        if self.table.is_some() || other.table.is_some() {
            return Ok(self.texts()? == other.texts()?);
        }
        if units_clash(&self.attributes, &other.attributes) {
            return Ok(false);
        }
        match (self.stored.built(), other.stored.built()) {
            (Err(a), Err(b)) if a.cause() == b.cause() => return Ok(true),
            (Ok(a), Ok(b))
                if self.attributes == other.attributes
                    && same_graph(&a.node, &b.node, STRUCTURE_DEPTH) =>
            {
                return Ok(true);
            }
            _ => {}
        }
        let ours = self.unpacked(at).drop_labels();
        let theirs = convert_times(&other.unpacked(at), &self.attributes, at).drop_labels();
        // One decimal is two numbers in the two precisions.
        match (ours.dtype()?, theirs.dtype()?) {
            (DType::F32, DType::F64) | (DType::F64, DType::F32) => {
                same_values(&ours.astype(DType::F32), &theirs.astype(DType::F32))
            }
            _ => same_values(&ours, &theirs),
        }
    }
}
