//! Copies whose source runs down the columns while the destination runs along the rows.
//!
//! The copy goes down a band of columns that is a cache line wide, so that it uses up each line of
//! either side at once, and power-of-two strides cannot evict a line that is half done. Source
//! columns are too short and too far apart for the hardware, so the next band is prefetched.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use super::{Panel, THIN_COLS, Transfer};
use crate::kernel::simd::Isa;

const CACHE_LINE_BYTES: usize = 64;
/// Rows copied together: few enough that the prefetched band is still cached when its turn comes.
const BAND_ROWS: usize = 512;
/// Rows in a tile that is read element by element: enough to repay finding the tile.
const GATHERED_ROWS: usize = 4;

/// Needs at least `THIN_COLS` columns.
pub(super) fn copy<T: Copy>(isa: Isa, mut transfer: Transfer) {
    if transfer.from.row_stride < 0 {
        transfer = transfer.upside_down(size_of::<T>());
    }
    for band in transfer.bands(size_of::<T>(), BAND_ROWS) {
        match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(_) | Isa::Avx512(_) if fits::<T, __m256i>(band) => isa.run(
                // SAFETY: both instruction sets include AVX2.
                #[inline(always)]
                move || unsafe { by_registers::<T, __m256i>(band) },
            ),
            // SAFETY: SSE2 is part of x86-64.
            #[cfg(target_arch = "x86_64")]
            _ if fits::<T, __m128i>(band) => unsafe { by_registers::<T, __m128i>(band) },
            // SAFETY: NEON is part of AArch64.
            #[cfg(target_arch = "aarch64")]
            _ if fits::<T, uint8x16_t>(band) => unsafe { by_registers::<T, uint8x16_t>(band) },
            _ if band.to.col_stride == 1 && band.rows >= GATHERED_ROWS => {
                let to = Panel { col_stride: 1, ..band.to };
                by_elements::<T, GATHERED_ROWS>(Transfer { to, ..band });
            }
            _ => by_elements::<T, 1>(band),
        }
    }
}

/// Calls `tile` on the corners of tiles of `height` by `width` that cover the transfer. It must be
/// at least that large: tiles at the edges move inwards, and copy some elements again.
#[inline(always)]
fn sweep<T>(transfer: Transfer, height: usize, width: usize, tile: impl Fn(Panel, Panel)) {
    let Transfer { from, to, rows, cols } = transfer;
    let size = size_of::<T>();
    let line = (CACHE_LINE_BYTES / size).max(width);
    let line_rows = (line / from.row_stride.unsigned_abs().max(1)).max(height);
    let mut left = 0;
    while left < cols {
        let right = cols.min(left + line);
        let mut top = 0;
        while top < rows {
            let bottom = rows.min(top + line_rows);
            for col in right..cols.min(right + line) {
                prefetch(from.at(size, top, col).ptr);
            }
            let mut row = top;
            while row < bottom {
                let mut col = left;
                while col < right {
                    let corner = (row.min(rows - height), col.min(cols - width));
                    tile(from.at(size, corner.0, corner.1), to.at(size, corner.0, corner.1));
                    col += width;
                }
                row += height;
            }
            top = bottom;
        }
        left = right;
    }
}

/// Asks for a line in L2. In L1 it could evict the band in use.
#[inline(always)]
fn prefetch(address: *const u8) {
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly));
    }
}

/// Serves any strides, in tiles of `HEIGHT` rows.
#[inline(always)]
fn by_elements<T: Copy, const HEIGHT: usize>(transfer: Transfer) {
    sweep::<T>(
        transfer,
        HEIGHT,
        THIN_COLS,
        // SAFETY: the tile lies within both panels.
        #[inline(always)]
        |from, to| unsafe {
            for row in 0..HEIGHT {
                // Reading first lets adjacent writes merge.
                let items: [T; THIN_COLS] =
                    std::array::from_fn(|col| from.element::<T>(row, col).read_unaligned());
                for (col, item) in items.into_iter().enumerate() {
                    to.element::<T>(row, col).write_unaligned(item);
                }
            }
        },
    );
}

/// Whether [`by_registers`] can do the transfer.
fn fits<T, R>(Transfer { from, to, rows, cols }: Transfer) -> bool {
    let size = size_of::<T>();
    size < 16
        && from.row_stride == 1
        && to.col_stride == 1
        && rows * size >= 16
        && cols * size >= size_of::<R>()
}

/// Transposes a square in each 16-byte half of a set of registers, by rounds of perfect shuffles.
///
/// # Safety
/// The transfer must [`fit`](fits), and the processor must have `R`.
#[inline(always)]
unsafe fn by_registers<T, R: Register>(transfer: Transfer) {
    let size = size_of::<T>();
    let from = Panel { row_stride: 1, ..transfer.from };
    let to = Panel { col_stride: 1, ..transfer.to };
    sweep::<T>(
        Transfer { from, to, ..transfer },
        16 / size,
        size_of::<R>() / size,
        // SAFETY: the tile lies within both panels, and the caller vouches for `R`.
        #[inline(always)]
        |from, to| unsafe {
            match size_of::<T>() {
                1 => shuffle_tile::<R, 16>(from, to),
                2 => shuffle_tile::<R, 8>(from, to),
                4 => shuffle_tile::<R, 4>(from, to),
                _ => shuffle_tile::<R, 2>(from, to),
            }
        },
    );
}

/// Copies `N` rows, each a register wide, of elements of `16 / N` bytes.
#[inline(always)]
unsafe fn shuffle_tile<R: Register, const N: usize>(from: Panel, to: Panel) {
    let size = 16 / N;
    // SAFETY: the caller vouches for the tile and for `R`, of which all bits are values.
    unsafe {
        let mut registers: [R; N] = std::mem::zeroed();
        for (col, register) in registers.iter_mut().enumerate() {
            *register = R::load(from.at(size, 0, col).ptr, from.at(size, 0, col + N).ptr);
        }
        for _ in 0..N.ilog2() {
            let before = registers;
            for pair in 0..N / 2 {
                let zipped = before[pair].zip(before[pair + N / 2], size);
                [registers[2 * pair], registers[2 * pair + 1]] = zipped;
            }
        }
        for (row, &register) in registers.iter().enumerate() {
            to.at(size, row, 0).ptr.cast::<R>().write_unaligned(register);
        }
    }
}

/// A vector of one or two halves of 16 bytes. Its methods need its instruction set.
trait Register: Copy {
    /// Reads 16 bytes at `low`, and 16 at `high` if there is a second half.
    unsafe fn load(low: *const u8, high: *const u8) -> Self;

    /// Alternates the `size`-byte elements of two registers, within each half.
    unsafe fn zip(self, other: Self, size: usize) -> [Self; 2];
}

#[cfg(target_arch = "x86_64")]
macro_rules! x86_register {
    ($register:ty, |$low:ident, $high:pat_param| $load:expr, $($size:pat => $front:ident $back:ident),*) => {
        impl Register for $register {
            #[inline(always)]
            unsafe fn load($low: *const u8, $high: *const u8) -> Self {
                // SAFETY: the caller's promise.
                unsafe { $load }
            }

            #[inline(always)]
            unsafe fn zip(self, other: Self, size: usize) -> [Self; 2] {
                // SAFETY: the caller's promise.
                unsafe { match size { $($size => [$front(self, other), $back(self, other)]),* } }
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
x86_register!(__m128i, |low, _| _mm_loadu_si128(low.cast()),
    1 => _mm_unpacklo_epi8 _mm_unpackhi_epi8,
    2 => _mm_unpacklo_epi16 _mm_unpackhi_epi16,
    4 => _mm_unpacklo_epi32 _mm_unpackhi_epi32,
    _ => _mm_unpacklo_epi64 _mm_unpackhi_epi64
);

#[cfg(target_arch = "x86_64")]
x86_register!(__m256i, |low, high| _mm256_loadu2_m128i(high.cast(), low.cast()),
    1 => _mm256_unpacklo_epi8 _mm256_unpackhi_epi8,
    2 => _mm256_unpacklo_epi16 _mm256_unpackhi_epi16,
    4 => _mm256_unpacklo_epi32 _mm256_unpackhi_epi32,
    _ => _mm256_unpacklo_epi64 _mm256_unpackhi_epi64
);

#[cfg(target_arch = "aarch64")]
impl Register for uint8x16_t {
    #[inline(always)]
    unsafe fn load(low: *const u8, _: *const u8) -> Self {
        // SAFETY: the caller's promise.
        unsafe { vld1q_u8(low) }
    }

    #[inline(always)]
    unsafe fn zip(self, other: Self, size: usize) -> [Self; 2] {
        macro_rules! zip {
            ($into:ident, $front:ident, $back:ident, $from:ident) => {{
                let (left, right) = ($into(self), $into(other));
                [$from($front(left, right)), $from($back(left, right))]
            }};
        }
        // SAFETY: the caller's promise.
        unsafe {
            match size {
                1 => [vzip1q_u8(self, other), vzip2q_u8(self, other)],
                2 => zip!(vreinterpretq_u16_u8, vzip1q_u16, vzip2q_u16, vreinterpretq_u8_u16),
                4 => zip!(vreinterpretq_u32_u8, vzip1q_u32, vzip2q_u32, vreinterpretq_u8_u32),
                _ => zip!(vreinterpretq_u64_u8, vzip1q_u64, vzip2q_u64, vreinterpretq_u8_u64),
            }
        }
    }
}
