//! The parts of complex numbers. Arithmetic on them is that of any array: see `graph::complex`.

use super::table::methods;
use super::{DynArray, FloatElement, NumericElement, promote};
use crate::kernel::map_op::MapOp;
use crate::types::{Complex, DType, Element, Origin, Value};

methods! { |x, at| for LazyArray -> LazyArray, Scalar -> Scalar: {
    /// The real part of each element.
    #[doc(alias = "re")]
    fn real<Element>() -> T::Real { x.part(MapOp::Real, at) }
    /// The imaginary part of each element, which for a real one is zero.
    #[doc(alias = "im")]
    fn imag<Element>() -> T::Real { x.part(MapOp::Imag, at) }
    /// The complex conjugate.
    #[doc(alias = "conjugate")]
    fn conj<NumericElement>() -> T {
        Self::lazily([x], move |[x]| match x.is(DType::is_complex) {
            true => x.real().joined(&-x.imag(), at),
            false => x.clone(),
        })
    }
    /// The angle from the positive real axis, in radians from -π to π.
    #[doc(alias = "arg")]
    fn angle<FloatElement>() -> T::Real { x.imag().atan2(x.real()) }
    /// The complex numbers with these real parts, and `imag` as their imaginary parts.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let z = LazyArray::<f64>::full([2], 3.0).with_imag(4.0);
    /// assert_eq!((&z * z.conj()).sum().compute()?, Complex::new(50.0, 0.0));
    /// assert_eq!(z.abs().max().compute()?, 5.0);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[doc(alias = "complex")]
    fn with_imag<FloatElement>[imag]() -> Complex<T> { x.joined(&imag, at) }
}}

impl DynArray {
    fn part(&self, op: MapOp, at: Origin) -> Self {
        Self::lazily([self], move |[x]| match op {
            _ if x.is(DType::is_complex) => {
                x.then(|z| promote::map(op.clone(), &[(z, z.node.dtype)], at))
            }
            MapOp::Real => x.clone(),
            _ => x.then(|x| x.always(Value::new(0.into(), x.node.dtype), at)),
        })
    }

    fn joined(&self, imag: &Self, at: Origin) -> Self {
        let (re, im) = self.floating_with(imag, at);
        Self::lazily([&re, &im], move |[re, im]| {
            re.then(|re| {
                let dtype = re.node.dtype.real_only(at)?;
                promote::map(MapOp::Complex, &[(re, dtype), (im.built()?, dtype)], at)
            })
        })
    }

    /// `linear` of a real array, or of each part of a complex one. Its results are floats.
    pub(crate) fn by_parts(&self, at: Origin, linear: impl Fn(&Self) -> Self) -> Self {
        match self.is(DType::is_complex) {
            true => linear(&self.real()).joined(&linear(&self.imag()), at),
            false => linear(self),
        }
    }
}
