//! The discrete Fourier transform of contiguous lanes that fit in memory.

mod plans;
pub(crate) mod roots;

use bytemuck::{Pod, cast_slice_mut};
use num_traits::AsPrimitive;
use rustfft::FftNum;

use self::plans::{Method, Plan, Recipe};
use self::roots::Twiddles;
use crate::kernel::block::{ApplyKernel, Block, BlockMut};
use crate::kernel::simd::Isa;
use crate::types::{Complex, DType, Dims, Error, ErrorKind, Result};

/// Short lanes go through every step in batches of about this many bytes, which stay in L1.
const BATCH_BYTES: usize = 16 << 10;

/// NumPy's `fft`, `ifft`, `rfft` and `irfft`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Forward,
    Inverse,
    RealForward,
    RealInverse,
}

impl Kind {
    pub(crate) fn is_inverse(self) -> bool {
        matches!(self, Self::Inverse | Self::RealInverse)
    }

    /// The transform in the same direction between complex numbers.
    pub(crate) fn complex(self) -> Self {
        if self.is_inverse() { Self::Inverse } else { Self::Forward }
    }

    /// The dtype of the result. Only single precision stays single.
    pub(crate) fn output_dtype(self, input: DType) -> DType {
        let complex = if input.part() == DType::F32 { DType::C64 } else { DType::C128 };
        if self == Self::RealInverse { complex.part() } else { complex }
    }
}

/// A transform along the last axis. Input lanes that are too short are padded with zeros.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transform {
    pub(crate) kind: Kind,
    /// The number of points in the signal, at least 1.
    pub(crate) len: usize,
    /// What every result is multiplied by.
    pub(crate) scale: f64,
}

impl Transform {
    pub(crate) fn input_len(self) -> usize {
        if self.kind == Kind::RealInverse { self.len / 2 + 1 } else { self.len }
    }

    pub(crate) fn output_len(self) -> usize {
        if self.kind == Kind::RealForward { self.len / 2 + 1 } else { self.len }
    }
}

/// The kernel of a [`Transform`], on lanes of at most its input length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lanes {
    pub(crate) transform: Transform,
    /// That of the input: a float for `RealForward`, complex for `RealInverse`, else either.
    pub(crate) dtype: DType,
    /// If this is the first step of a longer transform, the length of that. Element `k` of the lane
    /// at index `j` of the axis before is then multiplied by that one's root to the power `j * k`.
    pub(crate) part_of: Option<usize>,
}

impl Lanes {
    /// Whether one lane, its result, its scratch and its plan take at most `bytes`.
    pub(crate) fn fits(&self, bytes: usize) -> bool {
        self.recipe().is_small() && self.work_bytes() + 2 * self.lane_bytes() <= bytes
    }

    fn recipe(&self) -> Recipe {
        let Transform { kind, len, .. } = self.transform;
        let method = match kind {
            _ if !self.dtype.is_complex() => Method::FromReal,
            Kind::RealInverse => Method::ToReal,
            Kind::Inverse => Method::Inverse,
            Kind::Forward | Kind::RealForward => Method::Forward,
        };
        Recipe { method, len, size: 2 * self.dtype.part().size() }
    }

    fn lane_bytes(&self) -> usize {
        self.transform.len * self.recipe().size
    }

    /// The plan is on the heap, and is counted here so that it is reserved while it is used.
    fn work_bytes(&self) -> usize {
        let recipe = self.recipe();
        self.twiddle_bytes() + self.lane_bytes() + recipe.scratch_bytes() + recipe.plan_bytes()
    }

    fn twiddle_bytes(&self) -> usize {
        self.part_of.map_or(0, |_| Twiddles::scratch_bytes(self.transform.len))
    }

    fn run_as<T>(&self, input: &Block, mut output: BlockMut, scratch: &mut [u8]) -> Result<()>
    where
        T: FftNum + Pod,
        f64: AsPrimitive<T>,
    {
        let (plan, region) = (self.recipe().plan::<T>(), output.region.clone());
        let last = region.rank() - 1;
        let (table, scratch) = scratch.split_at_mut(self.twiddle_bytes());
        let is_inverse = self.transform.kind.is_inverse();
        let mut twiddles = self.part_of.map(|whole| Twiddles::new(whole, is_inverse, table));
        let scratch_bytes = self.lane_bytes() + self.recipe().scratch_bytes();
        let scratch = cast_slice_mut(&mut scratch[..scratch_bytes]);

        // In floats, of which a complex number has two.
        let width = |len: usize, dtype: DType| len * dtype.size() / size_of::<T>();
        let from = width(input.region.len[last], input.dtype);
        let to = width(region.len[last], output.dtype);
        let batch = (BATCH_BYTES / self.lane_bytes()).max(1);
        let scale: T = self.transform.scale.as_();
        let inputs = input.elements::<T>().chunks(batch * from);
        let outputs = output.elements::<T>().chunks_mut(batch * to);
        for (number, (input, output)) in inputs.zip(outputs).enumerate() {
            self.run_batch(&plan, (input, from), (output, to), scratch)
                .map_err(|cause| Error::new(ErrorKind::Value, cause))?;
            if let Some(twiddles) = &mut twiddles {
                for (lane, output) in (number * batch..).zip(output.chunks_exact_mut(to)) {
                    let row = region.start[last - 1] + lane % region.len[last - 1];
                    twiddles.turn::<T>(row, cast_slice_mut(output));
                }
            }
            if self.transform.scale != 1.0 {
                Isa::best().run(
                    #[inline(always)]
                    || output.iter_mut().for_each(|part| *part = *part * scale),
                );
            }
        }
        Ok(())
    }

    /// Each side comes with the width of its lanes.
    fn run_batch<T: FftNum + Pod>(
        &self,
        plan: &Plan<T>,
        (input, from): (&[T], usize),
        (output, to): (&mut [T], usize),
        scratch: &mut [Complex<T>],
    ) -> Result<(), realfft::FftError> {
        let (len, half) = (self.transform.len, self.transform.len / 2 + 1);
        // realfft overwrites its input, so it gets a copy.
        let (copy, scratch) = scratch.split_at_mut(len);
        let lanes = input.chunks_exact(from).zip(output.chunks_exact_mut(to));
        match plan {
            Plan::Complex(fft) if from == to => {
                output.copy_from_slice(input);
                fft.process_with_scratch(cast_slice_mut(output), scratch);
            }
            Plan::Complex(fft) => {
                lanes.for_each(|(input, output)| copy_padded(input, output));
                fft.process_with_scratch(cast_slice_mut(output), scratch);
            }
            Plan::FromReal(fft) => {
                let signal = &mut cast_slice_mut(copy)[..len];
                for (input, output) in lanes {
                    let (low, high) = cast_slice_mut(output).split_at_mut(half);
                    copy_padded(input, signal);
                    fft.process_with_scratch(signal, low, scratch)?;
                    high.iter_mut().rev().zip(&low[1..]).for_each(|(high, low)| *high = low.conj());
                    if self.transform.kind.is_inverse() {
                        low.iter_mut().chain(high).for_each(|z| z.im = T::zero() - z.im);
                    }
                }
            }
            Plan::ToReal(fft) => {
                let spectrum = &mut copy[..half];
                for (input, output) in lanes {
                    copy_padded(input, cast_slice_mut(spectrum));
                    // The spectrum of a real signal is real at these, and NumPy takes it to be.
                    spectrum[0].im = T::zero();
                    if len.is_multiple_of(2) {
                        spectrum[half - 1].im = T::zero();
                    }
                    fft.process_with_scratch(spectrum, output, scratch)?;
                }
            }
        }
        Ok(())
    }
}

fn copy_padded<T: Pod>(from: &[T], to: &mut [T]) {
    let (given, rest) = to.split_at_mut(from.len());
    given.copy_from_slice(from);
    rest.fill(T::zeroed());
}

impl ApplyKernel for Lanes {
    fn scratch_bytes(&self, _inputs: &[Dims], _output: &[usize]) -> usize {
        self.work_bytes()
    }

    fn run(&self, inputs: &[Block], output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        match self.dtype.part() {
            DType::F32 => self.run_as::<f32>(&inputs[0], output, scratch),
            _ => self.run_as::<f64>(&inputs[0], output, scratch),
        }
    }
}
