//! The loops that make a kernel of a function of single elements.
//!
//! A block is read whole before any of it is written. So the compiler vectorises with no checks
//! for aliasing, and a kernel may run in place.

use std::mem::MaybeUninit;

use super::{Operand, Ports};
use crate::kernel::simd::Isa;

/// The most bytes of one operand in a block: two of the widest vectors.
pub(crate) const BLOCK_BYTES: usize = 128;

/// The elements in a splat, which is the most in a block.
pub(crate) const SPLAT_LEN: usize = 32;

/// A tuple with one element of each operand.
pub(super) trait Elements: Sized {
    type Operands: Copy;
    const COUNT: usize;
    /// The size of the largest element.
    const WIDEST: usize;

    /// # Safety
    ///
    /// `ports` has `COUNT` operands.
    unsafe fn operands(ports: Ports<'_>) -> Self::Operands;

    /// # Safety
    ///
    /// The block at `start` has this lane in every operand.
    unsafe fn read(operands: Self::Operands, start: usize, lane: usize) -> Self;
}

macro_rules! elements {
    ($count:literal: $($T:ident $port:literal),+) => {
        impl<$($T: Copy),+> Elements for ($($T,)+) {
            type Operands = [Operand; $count];
            const COUNT: usize = $count;
            const WIDEST: usize = 1 << ($(size_of::<$T>())|+).ilog2();

            #[inline(always)]
            unsafe fn operands(ports: Ports<'_>) -> Self::Operands {
                // SAFETY: the caller's promise.
                unsafe { [$(ports.get($port)),+] }
            }

            #[inline(always)]
            unsafe fn read(operands: Self::Operands, start: usize, lane: usize) -> Self {
                // SAFETY: the caller's promise.
                unsafe { ($(*operands[$port].at::<$T>(start).add(lane),)+) }
            }
        }
    };
}

elements!(1: A 0);
elements!(2: A 0, B 1);
elements!(3: A 0, B 1, C 2);
elements!(4: A 0, B 1, C 2, D 3);

const fn lanes<A: Elements, O>() -> usize {
    let widest = if A::WIDEST > size_of::<O>() { A::WIDEST } else { size_of::<O>() };
    if widest * SPLAT_LEN < BLOCK_BYTES { SPLAT_LEN } else { BLOCK_BYTES / widest }
}

/// Applies `function` to one position at a time.
///
/// # Safety
///
/// That of a [`Kernel`](super::Kernel).
#[inline(always)]
pub(super) unsafe fn singly<A: Elements, O>(
    ports: Ports<'_>,
    len: usize,
    function: impl Fn(A) -> O,
) {
    // SAFETY: the ports are the operands and one result, each with `len` positions.
    unsafe {
        let (operands, result) = (A::operands(ports), ports.get(A::COUNT).at::<O>(0));
        let mut index = 0;
        while index < len {
            // Volatile, so that no build time goes into vectorising this loop too.
            result.add(index).write_volatile(function(A::read(operands, index, 0)));
            index += 1;
        }
    }
}

/// Applies `function` to a block of positions at a time.
///
/// # Safety
///
/// That of a [`Kernel`](super::Kernel).
#[inline(always)]
pub(super) unsafe fn in_blocks<A: Elements, O>(
    isa: Isa,
    ports: Ports<'_>,
    len: usize,
    function: impl Fn(A) -> O,
) {
    let Some(last) = len.checked_sub(const { lanes::<A, O>() }) else {
        // SAFETY: the caller's promise.
        return unsafe { singly(ports, len, function) };
    };
    isa.run(
        #[inline(always)]
        // SAFETY: the ports are the operands and one result, and no block starts after `last`.
        move || unsafe {
            let lanes = const { lanes::<A, O>() };
            let (operands, result) = (A::operands(ports), ports.get(A::COUNT).at::<O>(0));
            // The last block may overlap the one before it, so it is read before any is written.
            let tail = block(operands, last, &function);
            let mut start = 0;
            while start < last {
                let values = block(operands, start, &function);
                result.add(start).copy_from_nonoverlapping(values.as_ptr().cast(), lanes);
                start += lanes;
            }
            result.add(last).copy_from_nonoverlapping(tail.as_ptr().cast(), lanes);
        },
    );
}

/// # Safety
///
/// Every operand has a whole block at `start`.
#[inline(always)]
unsafe fn block<A: Elements, O>(
    operands: A::Operands,
    start: usize,
    function: &impl Fn(A) -> O,
) -> [MaybeUninit<O>; SPLAT_LEN] {
    let mut values = [const { MaybeUninit::uninit() }; SPLAT_LEN];
    let mut lane = 0;
    while lane < const { lanes::<A, O>() } {
        // SAFETY: the caller's promise.
        values[lane] = MaybeUninit::new(function(unsafe { A::read(operands, start, lane) }));
        lane += 1;
    }
    values
}

/// The kernel of a function that vectorises, built for every instruction set.
macro_rules! vector_kernel {
    (|$($name:ident: $T:ty),+| $body:expr) => {
        (|isa, ports, len| {
            let function = |($($name,)+): ($($T,)+)| $body;
            // SAFETY: this closure is called only as a `Kernel`, which has the same contract.
            unsafe { $crate::kernel::elementwise::sweep::in_blocks(isa, ports, len, function) }
        }) as $crate::kernel::elementwise::Kernel
    };
}

/// The kernel of a function that gains nothing from vectors, built once.
macro_rules! scalar_kernel {
    (|$($name:ident: $T:ty),+| $body:expr) => {
        (|_, ports, len| {
            let function = |($($name,)+): ($($T,)+)| $body;
            // SAFETY: this closure is called only as a `Kernel`, which has the same contract.
            unsafe { $crate::kernel::elementwise::sweep::singly(ports, len, function) }
        }) as $crate::kernel::elementwise::Kernel
    };
}

/// Evaluates `$body` with `$T` naming the type that is listed for `$key`.
macro_rules! with_type {
    ($key:expr, $T:ident => $body:expr, $($pattern:pat => $type:ty),+) => {
        match $key {
            $($pattern => {
                type $T = $type;
                $body
            })+
        }
    };
}

/// Names the unsigned type that is as wide as `$dtype`.
macro_rules! with_bits {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::kernel::elementwise::sweep::with_type!(
            $dtype.size(), $T => $body, 1 => u8, 2 => u16, 4 => u32, _ => u64
        )
    };
}

/// Names the signed type that is as wide as `$dtype`.
macro_rules! with_signed {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::kernel::elementwise::sweep::with_type!(
            $dtype.size(), $T => $body, 1 => i8, 2 => i16, 4 => i32, _ => i64
        )
    };
}

/// Names the type of an integer dtype, or `u8` for `bool`.
macro_rules! with_integer {
    ($dtype:expr, $T:ident => $body:expr) => {
        if $dtype.is_signed() {
            $crate::kernel::elementwise::sweep::with_signed!($dtype, $T => $body)
        } else {
            $crate::kernel::elementwise::sweep::with_bits!($dtype, $T => $body)
        }
    };
}

/// Names the type of a float dtype.
macro_rules! with_float {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::kernel::elementwise::sweep::with_type!(
            $dtype.size(), $T => $body, 4 => f32, _ => f64
        )
    };
}

pub(super) use {
    scalar_kernel, vector_kernel, with_bits, with_float, with_integer, with_signed, with_type,
};
