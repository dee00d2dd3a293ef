//! What the factorisations have in common: their dtypes, their checks, and results that share work.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use crate::array::primitive::Room;
use crate::array::{DynArray, Index};
use crate::compute::Runtime;
use crate::graph::Op;
use crate::kernel::block::{BlockMut, Fetch, Gather, GatherKernel};
use crate::kernel::linalg::dense::{self, Routine, Threads};
use crate::kernel::linalg::finite;
use crate::memory::Reservation;
use crate::schedule::{Place, Workers};
use crate::types::{
    AxisSet, ByteSize, Chunks, DType, Dims, ErrorKind, Origin, Result, Tuple, volume,
};

/// Builds several results at once: now if the shapes of `inputs` are known, and otherwise once they are.
pub(super) fn several<const I: usize, const N: usize>(
    inputs: [&DynArray; I],
    build: impl Fn([&DynArray; I]) -> Result<[DynArray; N]> + Send + Sync + 'static,
) -> [DynArray; N] {
    let shared = Arc::new((build, OnceLock::new()));
    std::array::from_fn(|index| {
        let shared = Arc::clone(&shared);
        DynArray::lazily(inputs, move |inputs| match shared.1.get_or_init(|| shared.0(inputs)) {
            Ok(results) => results[index].clone(),
            Err(error) => DynArray::of_node(Err(error.clone())),
        })
    })
}

/// A value that is made once a computation, as a deferred array is, for several arrays to be built from.
pub(super) struct Interim<T>(DynArray, PhantomData<T>);

/// Takes the value through the graph. No array reads its node, so it is never planned.
struct Carrier<T>(T);

impl<T: Any + Send + Sync> GatherKernel for Carrier<T> {
    fn run(&self, _: &mut dyn Fetch, _: BlockMut, _: &mut [u8]) -> Result<()> {
        unreachable!("an interim value is taken out before a plan")
    }
}

impl<T: Any + Send + Sync> Interim<T> {
    pub(super) fn new(
        x: &DynArray,
        at: Origin,
        make: impl Fn(&DynArray, Room) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        let carry = move |inputs: &[DynArray], room| {
            let gather = Gather {
                kernel: Box::new(Carrier(make(&inputs[0], room)?)),
                chunks: Chunks::regular(&[1], &[1]),
                overlapping: AxisSet::default(),
                inputs: Vec::new(),
                scratch_bytes: 0,
                heap_bytes: 0,
            };
            Ok(DynArray::from_gather(gather, &[], DType::U8, at))
        };
        Self(DynArray::deferred(&[x], DType::U8, &[1], at, carry), PhantomData)
    }

    pub(super) fn array(
        &self,
        dtype: DType,
        shape: &[usize],
        at: Origin,
        build: impl Fn(&T) -> Result<DynArray> + Send + Sync + 'static,
    ) -> DynArray {
        self.array_with([], dtype, shape, at, move |value, []| build(value))
    }

    /// An array that is built from the value and from `others`.
    pub(super) fn array_with<const N: usize>(
        &self,
        others: [&DynArray; N],
        dtype: DType,
        shape: &[usize],
        at: Origin,
        build: impl Fn(&T, [&DynArray; N]) -> Result<DynArray> + Send + Sync + 'static,
    ) -> DynArray {
        let inputs = Vec::from_iter(others.into_iter().chain([&self.0]));
        DynArray::deferred(&inputs, dtype, shape, at, move |inputs, _| {
            let node = inputs[N].node()?;
            let Op::Gather(gather) = &node.op else { unreachable!("it expands to a carrier") };
            let carrier = (&*gather.kernel as &dyn Any).downcast_ref::<Carrier<T>>();
            build(
                &carrier.expect("it carries a `T`").0,
                std::array::from_fn(|index| &inputs[index]),
            )
        })
    }
}

/// The dtype of the results for `inputs`, and the inputs without labels in the dtype of the arithmetic.
pub(super) fn widened<const N: usize>(inputs: [&DynArray; N]) -> Result<(DType, [DynArray; N])> {
    let mut dtype = DType::F32;
    for input in inputs {
        let own = input.dtype()?;
        dtype = dtype.promote(if own.part().is_float() { own } else { DType::F64 });
    }
    Ok((dtype, inputs.map(|input| input.drop_labels().astype(dtype.promote(DType::F64)))))
}

/// The rows and columns of a matrix.
pub(super) fn sides(x: &DynArray, at: Origin) -> Result<(usize, usize)> {
    match x.shape()? {
        &[rows, columns] => Ok((rows, columns)),
        shape => {
            Err(at.error(ErrorKind::Shape, format_args!("shape {} is no matrix", Tuple(shape))))
        }
    }
}

/// The conjugate transpose of each matrix.
pub(super) fn adjoint(x: &DynArray) -> DynArray {
    x.swap_axes(-1, -2).conj()
}

/// `x[..., start:stop]`.
pub(super) fn columns(x: &DynArray, start: usize, stop: usize) -> DynArray {
    x.index([Index::Ellipsis, Index::from(start as isize..stop as isize)])
}

/// A widened matrix whose NaN and infinities are errors.
pub(super) fn finite(x: &DynArray, at: Origin) -> Result<DynArray> {
    Ok(DynArray::from_apply(finite::apply(), &[x], x.dtype()?, x.shape()?, at))
}

impl Threads for Runtime {
    fn spare(&self) -> usize {
        self.threads() - 1
    }

    fn reserve(&self, bytes: usize) -> Option<Reservation> {
        self.budget().try_reserve(bytes)
    }

    fn start(&self, helper: Box<dyn FnOnce() + Send>) {
        self.spawn(helper, Place::Pool);
    }
}

/// Refuses a kernel on a matrix of `shape` if one run, with its inputs, takes more than there is.
pub(super) fn check_room(
    gather: &Gather,
    shape: &[usize],
    dtype: DType,
    room: Room,
    at: Origin,
) -> Result<()> {
    let tiles = gather.inputs.iter().map(|input| volume(&input.tile));
    let elements = tiles.fold(volume(&gather.chunks.cuts.spans()), usize::saturating_add);
    let own = gather.scratch_bytes.saturating_add(gather.heap_bytes);
    let bytes = elements.saturating_mul(dtype.size()).saturating_add(own);
    if bytes <= room.bytes() {
        return Ok(());
    }
    let (shape, bytes, room) = (Tuple(shape), ByteSize(bytes), ByteSize(room.bytes()));
    let cause = format!(
        "a matrix of shape {shape} is factored in memory, which needs {bytes}, but the limit leaves {room}; raise the limit"
    );
    Err(at.error(ErrorKind::Memory, cause))
}

/// What `routine` gives for each matrix of the widened `inputs[0]`, in the shape `result`.
pub(super) fn in_memory(
    routine: Routine,
    inputs: &[&DynArray],
    result: [usize; 2],
    at: Origin,
) -> Result<DynArray> {
    let (shape, dtype) = (inputs[0].shape()?, inputs[0].dtype()?);
    let depth = shape.len() - 2;
    let output: Dims = shape[..depth].iter().copied().chain(result).collect();
    Ok(DynArray::deferred(inputs, dtype, &output.clone(), at, move |inputs, room| {
        let (shape, grain) = (inputs[0].shape()?, inputs[0].grain(room)?);
        let threads = Box::new(Runtime::current()?);
        let gather =
            dense::gather(routine, shape, &grain, &output, dtype, room.block_bytes(), threads);
        check_room(&gather, &shape[depth..], dtype, room, at)?;
        let result = DynArray::from_gather(gather, &Vec::from_iter(inputs), dtype, at);
        // One matrix is one task, which the users of the result should not each repeat.
        if depth == 0 && routine != Routine::Solve { result.kept() } else { Ok(result) }
    }))
}
