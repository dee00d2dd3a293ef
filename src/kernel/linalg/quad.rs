//! Four neighbouring elements, and the one vector operation that a QR factorisation spends its time in.

/// The elements in a quad, and the reflectors in a panel.
pub(super) const SIDE: usize = 4;

pub(super) type Quad<T> = [T; SIDE];

pub(super) trait Lanes: Copy {
    /// `sum + factor * quad`, rounded once on every processor that can do so.
    fn add_multiple(self, sum: Quad<f64>, factor: f64, quad: Quad<f64>) -> Quad<f64>;
}

/// Whatever the compiler's target promises.
#[derive(Clone, Copy)]
pub(super) struct Plain;

impl Lanes for Plain {
    #[inline(always)]
    fn add_multiple(self, sum: Quad<f64>, factor: f64, quad: Quad<f64>) -> Quad<f64> {
        std::array::from_fn(|at| match cfg!(target_arch = "aarch64") {
            true => factor.mul_add(quad[at], sum[at]),
            false => sum[at] + factor * quad[at],
        })
    }
}

/// Explicit vectors. Left to itself, the compiler vectorises across rows, at half the speed.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub(super) struct Wide<S>(pub(super) S);

#[cfg(target_arch = "x86_64")]
impl<S: fearless_simd::Simd> Lanes for Wide<S> {
    #[inline(always)]
    fn add_multiple(self, sum: Quad<f64>, factor: f64, quad: Quad<f64>) -> Quad<f64> {
        use fearless_simd::{SimdBase, SimdFloat, f64x4};
        let (sum, quad) = (f64x4::load_array(self.0, sum), f64x4::load_array(self.0, quad));
        quad.mul_add(f64x4::splat(self.0, factor), sum).into()
    }
}
