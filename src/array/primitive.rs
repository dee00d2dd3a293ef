//! What operations with block kernels are built from. The results have no labels and declare no chunks.

use std::sync::Arc;

use super::DynArray;
use super::dynamic::Built;
use crate::compute::{self, Runtime};
use crate::graph::{Node, NodeRef, Op};
use crate::kernel::block::{Apply, Gather};
use crate::memory::Held;
use crate::schedule::Workers;
use crate::types::{
    ByteSize, DType, Dims, Error, ErrorKind, Origin, Result, row_major_strides, volume,
};

/// The bytes that a computation has to work in, and the sizes that follow from them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room(pub(super) usize);

impl Room {
    /// What the current runtime has left.
    pub(crate) fn current() -> Result<Self> {
        Ok(Self(Runtime::current()?.budget().unpinned()))
    }

    /// All of it, for work that cannot be divided.
    #[cfg(feature = "linalg")]
    pub(crate) fn bytes(self) -> usize {
        self.0
    }

    /// The most that a kernel's least boxes, or a gather's chunk, tiles and scratch, should take
    /// together. The planner then has room for the rest of the task, and for several tasks.
    pub(crate) fn block_bytes(self) -> usize {
        self.0 / 16
    }

    /// The most that an operation should hold for the whole computation, as a table or an index.
    pub(crate) fn table_bytes(self) -> usize {
        self.0 / 8
    }
}

fn nodes(arrays: &[&DynArray]) -> Result<Vec<NodeRef>> {
    arrays.iter().map(|array| Ok(Arc::clone(&array.built()?.node))).collect()
}

impl DynArray {
    pub(crate) fn from_apply(
        apply: Apply,
        inputs: &[&Self],
        dtype: DType,
        shape: &[usize],
        at: Origin,
    ) -> Self {
        Self::of_node(
            nodes(inputs).and_then(|inputs| Node::apply(apply, &inputs, dtype, shape, at)),
        )
    }

    pub(crate) fn from_gather(gather: Gather, inputs: &[&Self], dtype: DType, at: Origin) -> Self {
        Self::of_node(nodes(inputs).and_then(|inputs| Node::gather(gather, &inputs, dtype, at)))
    }

    /// An array of known dtype and shape that `build` makes each time a computation of it starts,
    /// unless it is empty. `build` gets `inputs` without labels or declared chunks, and may compute.
    pub(crate) fn deferred(
        inputs: &[&Self],
        dtype: DType,
        shape: &[usize],
        at: Origin,
        build: impl Fn(&[Self], Room) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        let expansion = Arc::new(move |inputs: &[NodeRef], room| {
            let inputs: Vec<Self> = inputs.iter().map(|it| Self::of_node(Ok(it.clone()))).collect();
            build(&inputs, Room(room)).and_then(|array| array.node()).map_err(|error| error.at(at))
        });
        Self::of_node(nodes(inputs).and_then(|it| Node::defer(expansion, &it, dtype, shape, at)))
    }

    /// The smallest box that comes cheaply: a chunk of what is decoded whole, or else a short run.
    pub(crate) fn grain(&self, room: Room) -> Result<Dims> {
        Ok(compute::grain(&self.built()?.node, room.0))
    }

    /// The same values, for several rounds to read. Those of delayed calls go to a file now.
    pub(crate) fn rereadable(&self, room: Room) -> Result<Self> {
        let node = self.node()?;
        Ok(match compute::is_slow(&node, room.0) {
            true => Self::of_node(Ok(compute::persist(&node, 0, &Runtime::current()?)?)),
            false => self.clone(),
        })
    }

    /// Whether its elements lie in memory in row-major order already, and are not just lent.
    pub(super) fn is_held(&self) -> bool {
        let Ok(Built { node, .. }) = self.built() else { return false };
        let Op::Resident(array) = &node.op else { return false };
        let dense = row_major_strides(&array.shape);
        let is_dense = |axis: usize| array.shape[axis] == 1 || array.strides[axis] == dense[axis];
        array.lease().is_none() && (0..dense.len()).all(is_dense)
    }

    /// In memory if it is there or takes at most `most_bytes`, and otherwise in a file.
    fn stored(&self, most_bytes: usize) -> Result<NodeRef> {
        let node = self.node()?;
        if self.is_held() {
            Ok(node)
        } else {
            compute::persist(&node, most_bytes, &Runtime::current()?)
        }
    }

    /// A copy that the budget counts, of a table that was built outside it.
    pub(super) fn charged(&self) -> Result<Self> {
        Ok(Self::of_node(compute::persist(&self.node()?, usize::MAX, &Runtime::current()?)))
    }

    /// Evaluates now, into memory. Gives an array that reads the result, and its row-major elements.
    pub(crate) fn held(&self) -> Result<(Self, Held)> {
        let node = self.stored(usize::MAX)?;
        let bytes = volume(&node.shape) * node.dtype.size();
        let Op::Resident(array) = &node.op else {
            let cause = format!("a table of {} does not fit; raise the limit", ByteSize(bytes));
            return Err(Error::new(ErrorKind::Memory, cause));
        };
        let elements = std::ptr::slice_from_raw_parts(array.first, bytes);
        // SAFETY: a stored array is dense, and its `Resident` owns it.
        let held = unsafe { Held::new(elements, array.0.clone()) };
        Ok((Self::of_node(Ok(node)), held))
    }

    /// Evaluates now, into memory if that takes little of the limit and into a file otherwise.
    pub(crate) fn kept(&self) -> Result<Self> {
        let most = Runtime::current()?.budget().keepable(Room::current()?.table_bytes());
        let node = self.stored(most)?;
        Ok(Self::new(Ok(Built { node, weak: None, ..self.built()?.clone() })))
    }
}
