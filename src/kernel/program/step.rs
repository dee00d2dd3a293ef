//! The instructions of a program, and how each runs on one strip.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;

use smallvec::SmallVec;

use crate::kernel::elementwise::{Kernel, MAX_PORTS, Operand, Place, Ports};
use crate::kernel::map_op::Closure;
use crate::kernel::simd::Isa;
use crate::types::{DType, Error, ErrorKind, Origin, Result};

const NEGATIVE_POWER: &str = "an integer has no negative powers; cast it to a float first";

pub(super) enum Step {
    Kernel(Kernel, [Place; MAX_PORTS]),
    Call(Call),
    /// Fails if a signed integer exponent is negative.
    CheckExponents(Place, DType, Origin),
}

/// A call of a user's closure. Its result overlaps none of its arguments.
pub(super) struct Call {
    pub(super) closure: Closure,
    pub(super) arguments: Vec<Argument>,
    pub(super) result: Place,
    pub(super) origin: Origin,
}

pub(super) struct Argument {
    pub(super) place: Place,
    pub(super) dtype: DType,
    /// A register into which to expand it, if it can be a splat.
    pub(super) spare: Option<Place>,
}

impl Step {
    /// # Safety
    ///
    /// `table` is that of the step's program, and each entry holds a splat or `len` elements.
    #[inline(always)]
    pub(super) unsafe fn run(&self, isa: Isa, table: *const Operand, len: usize) -> Result<()> {
        // SAFETY: the caller's promise; lowering lets results overlap only what kernels allow.
        unsafe {
            match self {
                Self::Kernel(kernel, places) => kernel(isa, Ports { table, places }, len),
                Self::Call(call) => call.run(table, len)?,
                Self::CheckExponents(place, dtype, origin) => {
                    if any_negative(place.resolve(table), *dtype, len) {
                        return Err(origin.error(ErrorKind::Value, NEGATIVE_POWER));
                    }
                }
            }
        }
        Ok(())
    }
}

/// # Safety
///
/// `operand` has `len` positions of the signed `dtype`.
#[inline(never)]
unsafe fn any_negative(operand: Operand, dtype: DType, len: usize) -> bool {
    let sign_byte = if cfg!(target_endian = "little") { dtype.size() - 1 } else { 0 };
    let len = if operand.is_splat() { 1 } else { len };
    // SAFETY: the caller's promise.
    (0..len).any(|index| unsafe { *operand.at::<i8>(index * dtype.size()).add(sign_byte) } < 0)
}

impl Call {
    /// # Safety
    ///
    /// That of [`Step::run`].
    #[inline(never)]
    unsafe fn run(&self, table: *const Operand, len: usize) -> Result<()> {
        let Closure { output, function } = &self.closure;
        // SAFETY: the caller's promise; the result overlaps no argument.
        let (arguments, result) = unsafe {
            let arguments = self.arguments.iter().map(|argument| argument.strip(table, len));
            let result = self.result.resolve(table).at::<u8>(0);
            let arguments: SmallVec<[_; 4]> = arguments.collect();
            (arguments, slice::from_raw_parts_mut(result, len * output.size()))
        };
        if *output == DType::Bool {
            // Leftover bytes would not be valid as `bool`.
            result.fill(0);
        }
        catch_unwind(AssertUnwindSafe(|| function(&arguments, result)))
            .unwrap_or_else(|payload| Err(Error::panicked("the closure", &*payload)))
            .map_err(|error| error.at(self.origin))
    }
}

impl Argument {
    /// # Safety
    ///
    /// That of [`Step::run`]. The strip lasts until the next step.
    unsafe fn strip<'a>(&self, table: *const Operand, len: usize) -> &'a [u8] {
        let (size, bytes) = (self.dtype.size(), len * self.dtype.size());
        // SAFETY: the caller's promise; nothing else uses the spare register during this step.
        unsafe {
            let operand = self.place.resolve(table);
            let Some(spare) = self.spare.filter(|_| operand.is_splat()) else {
                return slice::from_raw_parts(operand.at(0), bytes);
            };
            let strip = slice::from_raw_parts_mut(spare.resolve(table).at(0), bytes);
            strip[..size].copy_from_slice(slice::from_raw_parts(operand.at(0), size));
            let mut filled = size;
            while filled < bytes {
                strip.copy_within(..filled.min(bytes - filled), filled);
                filled *= 2;
            }
            strip
        }
    }
}
