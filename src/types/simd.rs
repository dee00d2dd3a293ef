//! The choice of instruction set.

use std::sync::LazyLock;

use fearless_simd::Level;

/// An instruction set that this processor has and that kernels are built for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Isa {
    /// What the compiler's target promises: SSE2 on x86-64, NEON on AArch64.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

impl Isa {
    /// The widest one, or the one that `NDTILE_SIMD` names if the processor has it.
    pub(crate) fn best() -> Self {
        static BEST: LazyLock<Isa> = LazyLock::new(|| {
            let (available, wanted) = (Isa::available(), std::env::var("NDTILE_SIMD"));
            let named = (available.iter()).find(|isa| wanted.as_deref() == Ok(isa.name()));
            *named.or(available.last()).unwrap_or(&Isa::Baseline)
        });
        *BEST
    }

    /// All that this processor has, narrowest first.
    pub(crate) fn available() -> Vec<Self> {
        let wide = [
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx512().map(Self::Avx512),
        ];
        let all = std::iter::once(Some(Self::Baseline)).chain(wide);
        all.flatten().collect()
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
        }
    }

    /// Runs `body` compiled for this instruction set. The closure, and all that it calls in its
    /// loops, must be `#[inline(always)]`.
    #[inline(always)]
    pub(crate) fn run<R>(self, body: impl FnOnce() -> R) -> R {
        match self {
            Self::Baseline => body(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(token) => fearless_simd::Simd::vectorize(token, body),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(token) => fearless_simd::Simd::vectorize(token, body),
        }
    }
}

/// Starts to bring `place` into the cache, where the instruction set has a stable way to.
#[inline(always)]
pub(crate) fn prefetch<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, and is harmless at any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(place.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = place;
}

/// How many elements ahead an entry of a table is prefetched: about one miss to memory.
pub(crate) const LOOKAHEAD: usize = 32;

/// Whether `table` is unlikely to be in a near cache, so that its entries are worth a [`prefetch`].
pub(crate) fn is_distant<T>(table: &[T]) -> bool {
    size_of_val(table) > 64 << 10
}
