//! A node, its primitives, and the constructors of those that have no inputs.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::Resident;
use super::defer::Expansion;
use crate::io::{Source, Target};
use crate::kernel::block::{Apply, Gather};
use crate::kernel::generator::Generator;
use crate::kernel::map_op::MapOp;
use crate::kernel::reduction::Reduction;
use crate::types::{
    AxisSet, DType, Dims, IndexMap, Origin, Result, Value, check_shape, drop_links,
};

pub(crate) type NodeRef = Arc<Node>;

pub(crate) struct Node {
    pub(crate) op: Op,
    pub(crate) inputs: SmallVec<[NodeRef; 2]>,
    pub(crate) dtype: DType,
    pub(crate) shape: Dims,
    pub(crate) origin: Origin,
    /// Whether it is a Defer or has one under it.
    pub(crate) is_deferred: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Source(Shared<dyn Source>),
    Resident(Shared<Resident>),
    Fill(Value),
    Generate(Generator),
    View(IndexMap),
    /// Its inputs have its shape, except that a `Fill` may have any.
    Map(MapOp),
    /// Joins its inputs along this axis. There are at least two, and none is empty.
    Concat(usize),
    /// Drops `axes`, none of which is empty.
    Reduce {
        reduction: Reduction,
        axes: AxisSet,
    },
    Apply(Shared<Apply>),
    Gather(Shared<Gather>),
    /// Gone before a plan is made.
    Defer(Shared<Expansion>),
    /// Only ever a root.
    Write(Shared<dyn Target>),
}

/// Something that is equal only to itself, such as an open file.
pub(crate) struct Shared<T: ?Sized>(pub(crate) Arc<T>);

impl Node {
    pub(crate) fn source(source: Arc<dyn Source>, origin: Origin) -> Result<NodeRef> {
        let (dtype, shape) = (source.info().dtype, source.info().shape.clone());
        Self::leaf(Op::Source(Shared(source)), dtype, &shape, origin)
    }

    pub(crate) fn resident(array: Resident, origin: Origin) -> Result<NodeRef> {
        let (dtype, shape) = (array.dtype, array.shape.clone());
        Self::leaf(Op::Resident(Shared(Arc::new(array))), dtype, &shape, origin)
    }

    pub(crate) fn fill(value: Value, shape: &[usize], origin: Origin) -> Result<NodeRef> {
        Self::leaf(Op::Fill(value), value.dtype(), shape, origin)
    }

    pub(crate) fn generate(rule: Generator, shape: &[usize], origin: Origin) -> Result<NodeRef> {
        Self::leaf(Op::Generate(rule), rule.dtype(), shape, origin)
    }

    /// `target` must have been made for the shape and dtype of `input`.
    pub(crate) fn write(input: &NodeRef, target: Arc<dyn Target>, origin: Origin) -> NodeRef {
        input.then(Op::Write(Shared(target)), input.dtype, input.shape.clone(), origin)
    }

    /// Whether `other` is this node or lies under it.
    pub(crate) fn depends_on(&self, other: &Self) -> bool {
        let (mut pending, mut seen) = (vec![self], foldhash::HashSet::default());
        while let Some(node) = pending.pop() {
            if std::ptr::eq(node, other) {
                return true;
            }
            let inputs = node.inputs.iter().filter(|input| seen.insert(Arc::as_ptr(input)));
            pending.extend(inputs.map(Deref::deref));
        }
        false
    }

    fn leaf(op: Op, dtype: DType, shape: &[usize], origin: Origin) -> Result<NodeRef> {
        check_shape(shape).map_err(|error| error.at(origin))?;
        Ok(Self::new(op, smallvec![], dtype, shape.into(), origin))
    }

    pub(super) fn new(
        op: Op,
        inputs: SmallVec<[NodeRef; 2]>,
        dtype: DType,
        shape: Dims,
        origin: Origin,
    ) -> NodeRef {
        let is_deferred = matches!(op, Op::Defer(_)) || inputs.iter().any(|it| it.is_deferred);
        Arc::new(Self { op, inputs, dtype, shape, origin, is_deferred })
    }

    /// A node of any shape over `inputs`.
    pub(super) fn over(
        op: Op,
        inputs: &[NodeRef],
        dtype: DType,
        shape: &[usize],
        origin: Origin,
    ) -> Result<NodeRef> {
        check_shape(shape).map_err(|error| error.at(origin))?;
        match shape.contains(&0) {
            true => Self::empty(dtype, shape, origin),
            false => Ok(Self::new(op, inputs.into(), dtype, shape.into(), origin)),
        }
    }

    pub(super) fn then(
        self: &NodeRef,
        op: Op,
        dtype: DType,
        shape: Dims,
        origin: Origin,
    ) -> NodeRef {
        Self::new(op, smallvec![Arc::clone(self)], dtype, shape, origin)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        drop_links(self, |node| std::mem::take(&mut node.inputs));
    }
}

impl<T: ?Sized> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: ?Sized> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: ?Sized> Eq for Shared<T> {}

impl<T: ?Sized> Hash for Shared<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).cast::<()>().hash(state);
    }
}
