//! `reshape` and `ravel`, by the cheapest method that the array allows.

use std::sync::{Arc, LazyLock};

use crate::array::DynArray;
use crate::array::dynamic::Built;
use crate::array::primitive::Room;
use crate::array::table::methods;
use crate::graph::{Expansion, Node, NodeRef, Op, Resident};
use crate::kernel::shape::reshape::{chunk_like, gather, groups};
use crate::types::{
    Dims, Element, ErrorKind, Grid, IndexMap, Origin, Result, Strides, Term, Tuple, Value,
    check_shape, row_major_strides, volume,
};

methods! { |x, at| for LazyArray -> LazyArray: {
    /// The same elements in row-major order, in another shape. One length may be -1, for what is
    /// left. Axes that are neither merged nor split keep their names and coordinates.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let pairs = LazyArray::<i32>::arange(0, 6, 1).reshape([-1, 2]);
    /// assert_eq!(pairs.sum_axis(1).compute()?.as_slice(), Some(&[1, 5, 9][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn reshape<Element>(shape: impl AsRef<[isize]>) -> T {
        let shape = Strides::from_slice(shape.as_ref());
        x.later(move |x| x.reshaped(&resolve(&shape, &x.node.shape, at)?, at))
    }
    /// All elements along one axis, in row-major order.
    #[doc(alias = "flatten")]
    fn ravel<Element>() -> T { x.later(move |x| x.reshaped(&[volume(&x.node.shape)], at)) }
}}

#[cfg(feature = "linalg")]
impl DynArray {
    /// A reshape of values that are computed in long lanes. It takes several chunks even where one
    /// would fit and spare an exchange, so that threads share it. `shape` has the same volume.
    pub(crate) fn reshaped_in_parts(&self, shape: Dims, at: Origin) -> Result<Self> {
        /// A smaller array has the chunks of one this large, which are worth a task.
        const LEAST_SHARED_BYTES: usize = 16 << 20;
        let bytes = volume(&shape).saturating_mul(self.dtype()?.size());
        Ok(Self::deferred(&[self], self.dtype()?, &shape.clone(), at, move |inputs, room| {
            let room = Room(room.0.min(bytes.max(LEAST_SHARED_BYTES)));
            Ok(Self::of_node(expand(&inputs[0].node()?, &shape, room, at)))
        }))
    }
}

fn resolve(wanted: &[isize], from: &[usize], at: Origin) -> Result<Dims> {
    let mut shape: Dims = wanted.iter().map(|len| len.unsigned_abs()).collect();
    let (known, unknown) = (volume(&shape), wanted.iter().filter(|&&len| len < 0).count());
    let open = wanted.iter().position(|&len| len == -1).filter(|_| unknown == 1 && known > 0);
    if let Some(axis) = open {
        shape[axis] = volume(from) / known;
    }
    if volume(&shape) != volume(from) || unknown > usize::from(open.is_some()) {
        let cause = format!("shape {} cannot become {}", Tuple(from), Tuple(wanted));
        return Err(at.error(ErrorKind::Shape, cause));
    }
    check_shape(&shape).map_err(|error| error.at(at))?;
    Ok(shape)
}

/// The positions and the lengths of the axes whose length is not 1.
fn long_axes(shape: &[usize]) -> (Dims, Dims) {
    shape.iter().copied().enumerate().filter(|&(_, len)| len != 1).unzip()
}

/// The map that follows the axes which both shapes have, and is 0 along the others.
fn shared_axes(from: &[usize], to: &[usize]) -> IndexMap {
    let ((from_axes, from_lens), (to_axes, to_lens)) = (long_axes(from), long_axes(to));
    let mut map: IndexMap = from.iter().map(|_| Term::fixed(0)).collect();
    if volume(from) > 0 {
        for group in groups(&from_lens, &to_lens) {
            if group.from.len() == 1 && group.to.len() == 1 {
                map.0[from_axes[group.from.start]] = Term::new(0, 1, to_axes[group.to.start]);
            }
        }
    }
    map
}

impl Built {
    /// `shape` has the volume of this array.
    pub(in crate::array) fn reshaped(&self, shape: &[usize], at: Origin) -> Result<Self> {
        let from = &self.node.shape;
        if from[..] == *shape {
            return Ok(Self { weak: None, ..self.clone() });
        }
        let map = shared_axes(from, shape);
        let lost =
            (0..from.len()).filter(|&axis| from[axis] != 1 && map.0[axis].step == 0).collect();
        let labels = self.own_labels().map(|it| it.without_coordinates(lost).view(&map, shape, at));
        Ok(Self::new(reshaped(&self.node, shape, at)?, self.reshaped_grid(&map, shape))
            .labelled(labels))
    }

    /// Merged and split axes declare chunks as large as before, if there were any.
    fn reshaped_grid(&self, shared: &IndexMap, shape: &[usize]) -> Grid {
        let (kept, from) = (self.grid.view(shared, shape), &self.node.shape);
        let ((from_axes, from_lens), (to_axes, to_lens)) = (long_axes(from), long_axes(shape));
        if self.grid == Grid::open(from.len()) || from_lens == to_lens || volume(shape) == 0 {
            return kept;
        }
        let own = self.grid.chunk_shape(from, self.node.dtype.size());
        let own: Dims = from_axes.iter().map(|&axis| own[axis]).collect();
        let mut chunk = Dims::from_elem(1, shape.len());
        for (axis, len) in to_axes.into_iter().zip(chunk_like(&from_lens, &to_lens, &own)) {
            chunk[axis] = len;
        }
        kept.or(&Grid::regular(shape, &chunk))
    }
}

/// The expansion of every reshape, by which one is known. A second input carries the shape.
static RESHAPE: LazyLock<Arc<Expansion>> = LazyLock::new(|| {
    Arc::new(|inputs, room| expand(&inputs[0], &inputs[1].shape, Room(room), inputs[1].origin))
});

fn reshaped(node: &NodeRef, shape: &[usize], at: Origin) -> Result<NodeRef> {
    let node = match &node.op {
        Op::Defer(expansion) if Arc::ptr_eq(&expansion.0, &RESHAPE) => &node.inputs[0],
        _ => node,
    };
    if let Some(free) = without_moving(node, shape, at) {
        return free;
    }
    let inputs = [Arc::clone(node), Node::fill(Value::of(false), shape, at)?];
    Node::defer(Arc::clone(&RESHAPE), &inputs, node.dtype, shape, at)
}

fn without_moving(node: &NodeRef, shape: &[usize], at: Origin) -> Option<Result<NodeRef>> {
    if volume(shape) == 0 || long_axes(&node.shape).1 == long_axes(shape).1 {
        return Some(Node::view(node, shared_axes(&node.shape, shape), shape, at));
    }
    match &node.op {
        Op::Fill(value) => Some(Node::fill(*value, shape, at)),
        // Their values follow from the row-major position.
        Op::Generate(rule) => Some(Node::generate(*rule, shape, at)),
        _ => Some(Node::resident(restrided(node, shape)?, at)),
    }
}

/// An array in memory, or a view of one, in `shape`, if strides can say that.
fn restrided(node: &Node, shape: &[usize]) -> Option<Resident> {
    let (under, map) = match &node.op {
        Op::View(map) => (&*node.inputs[0], map.clone()),
        _ => (node, IndexMap::identity(&node.shape)),
    };
    let Op::Resident(array) = &under.op else { return None };
    let stride = |axis| map.follower(axis).map_or(0, |(under, it)| it.step * array.strides[under]);
    let ((from_axes, from), (to_axes, to)) = (long_axes(&node.shape), long_axes(shape));
    let mut strides = Strides::from_elem(0, shape.len());
    for group in groups(&from, &to) {
        let least = stride(from_axes[group.from.end - 1]);
        let dense = |lens: &[usize]| row_major_strides(lens).into_iter().map(|it| it * least);
        if !dense(&from[group.from.clone()]).eq(from_axes[group.from].iter().map(|&it| stride(it)))
        {
            return None;
        }
        for (&axis, stride) in to_axes[group.to.clone()].iter().zip(dense(&to[group.to])) {
            strides[axis] = stride;
        }
    }
    let skipped =
        map.0.iter().zip(&array.strides).map(|(term, by)| term.offset as isize * by).sum();
    // SAFETY: each group steps evenly through the elements that the view has in it.
    Some(unsafe { array.restrided(skipped, shape, &strides) })
}

fn expand(node: &NodeRef, shape: &[usize], room: Room, at: Origin) -> Result<NodeRef> {
    if let Some(free) = without_moving(node, shape, at) {
        return free;
    }
    let (input, to) = (DynArray::of_node(Ok(Arc::clone(node))).squeeze(), long_axes(shape).1);
    let (grain, size) = (input.grain(room)?, node.dtype.size());
    let gather = gather(input.shape()?, &to, &grain, size, room.block_bytes());
    reshaped(&DynArray::from_gather(gather, &[&input], node.dtype, at).node()?, shape, at)
}
