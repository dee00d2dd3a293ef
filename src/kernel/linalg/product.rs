//! Products of panels: faer's for floats, and a loop for integers. Kernels call them through
//! [`add_product`](crate::kernel::product::add_product).

use std::num::Wrapping;

use faer::linalg::matmul::matmul_with_conj;
use faer::traits::ComplexField;
use faer::{Accum, Conj, MatMut, MatRef, Par};

use crate::kernel::product::{Matrix, Multiply};
use crate::kernel::simd::Isa;
use crate::types::Complex;

/// Computes the transpose of the product, since faer's results are column-major.
fn by_faer<T: ComplexField + Copy>(
    out: &mut [T],
    stride: usize,
    [left, right]: [Matrix<T>; 2],
    one: T,
) {
    let [(a, conj_a), (b, conj_b)] = [left, right].map(|it| {
        let Matrix { elements, rows, columns, stride, .. } = it;
        let transposed = match it.is_transposed {
            true => MatRef::from_column_major_slice_with_stride(elements, rows, columns, stride)
                .transpose(),
            false => MatRef::from_column_major_slice_with_stride(elements, columns, rows, stride),
        };
        (transposed, if it.is_conjugate { Conj::Yes } else { Conj::No })
    });
    let out =
        MatMut::from_column_major_slice_with_stride_mut(out, right.columns, left.rows, stride);
    matmul_with_conj(out, Accum::Add, b, conj_b, a, conj_a, one, Par::Seq);
}

macro_rules! floats {
    ($($part:ty),*) => {$(
        impl Multiply for $part {
            fn add_panel(out: &mut [Self], stride: usize, left: Matrix<Self>, right: Matrix<Self>) {
                by_faer(out, stride, [left, right], 1.0);
            }
        }

        impl Multiply for Complex<$part> {
            fn conjugate(self) -> Self {
                self.conj()
            }

            fn real(self) -> Self {
                self.re.into()
            }

            fn add_panel(out: &mut [Self], stride: usize, left: Matrix<Self>, right: Matrix<Self>) {
                by_faer(out, stride, [left, right], Self::ONE);
            }
        }
    )*};
}

floats!(f32, f64);

/// The low bits of its products are those of every integer type.
impl Multiply for Wrapping<u64> {
    fn add_panel(out: &mut [Self], stride: usize, left: Matrix<Self>, right: Matrix<Self>) {
        let line = |index: usize, len: usize| &right.elements[index * right.stride..][..len];
        Isa::best().run(
            #[inline(always)]
            || {
                for row in 0..left.rows {
                    let sums = &mut out[row * stride..][..right.columns];
                    if right.is_transposed {
                        for (column, sum) in sums.iter_mut().enumerate() {
                            for (inner, &term) in line(column, right.rows).iter().enumerate() {
                                *sum += left.at(row, inner) * term;
                            }
                        }
                        continue;
                    }
                    for inner in 0..right.rows {
                        let factor = left.at(row, inner);
                        for (sum, &term) in sums.iter_mut().zip(line(inner, right.columns)) {
                            *sum += factor * term;
                        }
                    }
                }
            },
        );
    }
}
