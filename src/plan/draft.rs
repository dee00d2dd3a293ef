//! Passes as placement leaves them: what each computes, but not yet how it is cut.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::graph::{Resident, Shared};
use crate::io::Source;
use crate::kernel::block::Apply;
use crate::kernel::generator::Generator;
use crate::kernel::reducer::Reducer;
use crate::kernel::reduction::Reduction;
use crate::kernel::simd::Isa;
use crate::optimize::NodeId;
use crate::schedule::Needs;
use crate::stage::{Fold, Footprint, Method, Outlet};
use crate::store::Whole;
use crate::types::{
    AxisSet, Chunks, Cuts, DType, Dims, IndexMap, Origin, Region, Ruler, Term, Value, volume,
};

pub(super) struct Drafts {
    /// In an order in which they can run.
    pub(super) passes: Vec<PassDraft>,
    pub(super) arrays: Vec<ArrayDraft>,
    pub(super) computed: HashMap<NodeId, ComputedDraft>,
    /// Whether some reduction was thought to fit in a task.
    pub(super) has_narrow: bool,
}

/// A concatenation or a gather, as [`Computed`](crate::stage::Computed) describes it.
pub(super) struct ComputedDraft {
    pub(super) chunks: Chunks,
    pub(super) method: Method,
    pub(super) inputs: usize,
}

/// An array that a pass stores.
pub(super) struct ArrayDraft {
    /// Absent if it is stored in pieces.
    pub(super) whole: Option<Arc<Whole>>,
    /// What it takes of the limit from start to end.
    pub(super) fixed_bytes: usize,
    /// The tiles of its reader, if it is an exchange in pieces.
    pub(super) readers: Option<Cuts>,
}

impl ArrayDraft {
    pub(super) fn result(whole: &Arc<Whole>) -> Self {
        Self { whole: Some(Arc::clone(whole)), fixed_bytes: 0, readers: None }
    }

    pub(super) fn whole(shape: &[usize], size: usize) -> Self {
        Self { fixed_bytes: volume(shape) * size, ..Self::result(&Whole::own(shape, size)) }
    }

    pub(super) fn pieces(readers: Option<Cuts>) -> Self {
        Self { whole: None, fixed_bytes: 0, readers }
    }
}

pub(super) struct PassDraft {
    pub(super) shape: Dims,
    pub(super) origin: Origin,
    /// How many concatenations and gathers lie between it and a pass that is scheduled.
    pub(super) depth: usize,
    /// The main sweep, then the local ones. Each loads only from later ones, so they run backwards.
    pub(super) sweeps: Vec<SweepDraft>,
    /// The smallest tile that suits its kernels. Empty if it has none.
    pub(super) least_tile: Dims,
}

pub(super) struct SweepDraft {
    pub(super) footprint: Footprint,
    pub(super) shape: Dims,
    /// All that it covers in the course of the pass.
    pub(super) region: Region,
    /// The number of values, which are numbered from 0.
    pub(super) values: usize,
    /// In reverse: a value is defined after those that use it.
    pub(super) definitions: Vec<(usize, Definition)>,
    pub(super) drains: SmallVec<[DrainDraft; 1]>,
    /// In place of definitions: an Apply, and the sweep that fills each of its inputs.
    pub(super) kernel: Option<(NodeId, Arc<Apply>, Dims)>,
}

pub(super) enum Definition {
    Load(Input, IndexMap, DType),
    Constant(Value),
    Apply(NodeId, SmallVec<[usize; 3]>),
    Same(usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Input {
    Source(Shared<dyn Source>),
    Resident(Shared<Resident>),
    /// With the node that gives its shape.
    Generated(Generator, NodeId),
    Array(usize),
    Computed(NodeId),
    /// The result of this sweep of the same pass.
    Local(usize),
}

pub(super) struct DrainDraft {
    pub(super) value: usize,
    pub(super) dtype: DType,
    pub(super) reduce: Option<(Reduction, AxisSet, Origin)>,
    pub(super) to: Output,
}

#[derive(Clone)]
pub(super) enum Output {
    Array(usize),
    File(Arc<Outlet>),
    Local,
    /// Input `index` of a concatenation or a gather, from [`start`](crate::stage::Part::start) on.
    Part {
        of: NodeId,
        index: usize,
        start: Dims,
        chunk: Dims,
    },
}

impl PassDraft {
    pub(super) fn new(shape: &[usize], origin: Origin) -> Self {
        let main = SweepDraft::new(Footprint::identity(shape), shape, Region::whole(shape));
        Self { shape: shape.into(), origin, depth: 0, sweeps: vec![main], least_tile: Dims::new() }
    }

    /// Adds a local sweep over `footprint` of an array of `shape`. Gives its number and its indices.
    pub(super) fn add_sweep(&mut self, footprint: Footprint, shape: &[usize]) -> (usize, IndexMap) {
        let region = footprint.region(&Region::whole(&self.shape));
        let sweep = SweepDraft::new(footprint, shape, region);
        let map = sweep.own_indices();
        self.sweeps.push(sweep);
        (self.sweeps.len() - 1, map)
    }

    pub(super) fn has_kernels(&self) -> bool {
        self.sweeps.iter().any(|sweep| sweep.kernel.is_some())
    }

    /// How many elements its kernels take for each of its own, if that is more than one.
    pub(super) fn weight(&self) -> usize {
        let inputs = self.sweeps.iter().flat_map(|sweep| &sweep.kernel).flat_map(|it| &it.2);
        let most = inputs.map(|&input| self.sweeps[input].region.volume()).max();
        (most.unwrap_or(0) / volume(&self.shape)).max(1)
    }

    /// The largest element that its main sweep loads or gives, in bytes.
    pub(super) fn widest(&self) -> usize {
        let loaded = self.sweeps[0].loads().map(|(_, _, dtype)| dtype);
        loaded
            .chain(self.drains().iter().map(|drain| drain.dtype))
            .map(DType::size)
            .max()
            .unwrap_or(1)
    }

    pub(super) fn drains(&self) -> &[DrainDraft] {
        &self.sweeps[0].drains
    }

    /// The chunks in which it must give its results, if any.
    pub(super) fn written_chunks(&self) -> Option<Cuts> {
        self.drains().iter().find_map(|drain| drain.to.chunks(&self.shape))
    }
}

impl Output {
    /// Its chunks, as a pass of `shape` sees them.
    pub(super) fn chunks(&self, shape: &[usize]) -> Option<Cuts> {
        match self {
            Self::File(outlet) => {
                let info = outlet.target.info();
                let offsets = info.offset.iter().chain(std::iter::repeat(&0));
                let rulers = info.chunk.as_ref()?.iter().zip(offsets);
                Some(Cuts::new(
                    shape,
                    rulers.map(|(&len, &offset)| Ruler::every(len).through(offset, 1)),
                ))
            }
            Self::Part { chunk, .. } => Some(Cuts::regular(shape, chunk)),
            Self::Array(_) | Self::Local => None,
        }
    }

    /// What one write needs, with its scratch as the workspace.
    pub(super) fn needs(&self) -> Needs {
        let Self::File(outlet) = self else { return Needs::default() };
        let info = outlet.target.info();
        Needs { workspace: info.scratch_bytes, heap: info.heap_bytes, waits: info.is_remote }
    }
}

impl SweepDraft {
    pub(super) fn new(footprint: Footprint, shape: &[usize], region: Region) -> Self {
        Self {
            footprint,
            shape: shape.into(),
            region,
            values: 0,
            definitions: Vec::new(),
            drains: SmallVec::new(),
            kernel: None,
        }
    }

    /// The map from its indices to themselves.
    pub(super) fn own_indices(&self) -> IndexMap {
        let term = |axis: usize| match self.region.len[axis] > 1 {
            true => Term::new(0, 1, axis),
            false => Term::fixed(self.region.start[axis]),
        };
        (0..self.shape.len()).map(term).collect()
    }

    /// The sweeps whose results it takes.
    pub(super) fn locals(&self) -> impl Iterator<Item = usize> {
        let loaded = self.loads().filter_map(|(input, ..)| match *input {
            Input::Local(sweep) => Some(sweep),
            _ => None,
        });
        loaded.chain(self.kernel.iter().flat_map(|(.., inputs)| inputs.iter().copied()))
    }

    pub(super) fn new_value(&mut self) -> usize {
        self.values += 1;
        self.values - 1
    }

    /// In the order of the program's inputs.
    pub(super) fn loads(&self) -> impl Iterator<Item = (&Input, &IndexMap, DType)> {
        self.definitions.iter().rev().filter_map(|(_, definition)| match definition {
            Definition::Load(input, map, dtype) => Some((input, map, *dtype)),
            _ => None,
        })
    }

    /// The footprint of the local array that it fills.
    pub(super) fn result(&self) -> Footprint {
        let reduced = self.drains[0].axes();
        let kept = self.footprint.0.iter().enumerate().filter(|&(axis, _)| !reduced.contains(axis));
        Footprint(kept.map(|(_, &reach)| reach).collect())
    }
}

impl DrainDraft {
    pub(super) fn reducer(&self) -> Option<Reducer> {
        self.reduce.map(|(reduction, ..)| Reducer::new(reduction, self.dtype, Isa::best()))
    }

    /// Its reduced axes, if it has any.
    pub(super) fn axes(&self) -> AxisSet {
        self.reduce.map_or(AxisSet::default(), |(_, axes, _)| axes)
    }

    /// The elements that it gives for a box of shape `swept`.
    pub(super) fn results(&self, swept: &[usize]) -> usize {
        (0..swept.len())
            .filter(|&axis| !self.axes().contains(axis))
            .map(|axis| swept[axis])
            .product()
    }

    /// The bytes of its states for a box of shape `swept`.
    pub(super) fn state_bytes(&self, swept: &[usize]) -> usize {
        self.reducer().map_or(0, |reducer| Fold::state_bytes(reducer, self.results(swept)))
    }

    /// The bytes of its elements for a box of shape `swept`.
    pub(super) fn result_bytes(&self, swept: &[usize]) -> usize {
        self.results(swept) * self.output_dtype().size()
    }

    pub(super) fn output_dtype(&self) -> DType {
        self.reduce.map_or(self.dtype, |(reduction, ..)| reduction.output(self.dtype))
    }
}
