//! The typed faces: ndarray's arithmetic, and every pairing of arrays, scalars and numbers.

use ndarray::array;
use ndtile::Result;
use ndtile::prelude::*;

#[test]
fn division_is_ndarrays_except_by_zero() -> Result<()> {
    let eager = array![-7i32, 7, -1, 0].into_dyn();
    let x = LazyArray::from_ndarray(eager.clone());
    assert_eq!((&x / 2, &x % -2).compute()?, (&eager / 2, &eager % -2));
    assert_eq!((14 / &x).compute()?, array![-2, 2, -14, 0].into_dyn());
    Ok(())
}

#[test]
fn scalars_mix_with_arrays_scalars_and_numbers() -> Result<()> {
    let x = LazyArray::from_ndarray(array![1f32, 2.0, 6.0]);
    let (mean, max) = (x.mean(), x.max());
    let scalar: Scalar<f32> = (1.0 + (&max - &mean) * 5.0).sqrt().maximum(&mean);
    assert_eq!((&scalar, -&scalar, scalar.cast::<u8>()).compute()?, (4.0, -4.0, 4));
    assert_eq!((&x - &mean).compute()?, array![-2.0, -1.0, 3.0].into_dyn());
    assert_eq!((&max / &x).compute()?, array![6.0, 3.0, 1.0].into_dyn());
    assert_eq!(x.clip(2.0, mean).compute()?, array![2.0, 2.0, 3.0].into_dyn());
    assert!((max.greater(5.0) & !x.all().equal(false)).compute()?);
    Ok(())
}

#[test]
fn numbers_keep_the_element_type() -> Result<()> {
    let mask = LazyArray::from_ndarray(array![true, false]);
    assert_eq!(mask.if_else(1u8, 255).compute()?, array![1, 255].into_dyn());
    assert_eq!(mask.if_else(u64::MAX, 0).compute()?, array![u64::MAX, 0].into_dyn());
    assert_eq!((true ^ &mask).compute()?, array![false, true].into_dyn());
    assert_eq!((1 << mask.cast::<u8>()).compute()?, array![2, 1].into_dyn());
    Ok(())
}

#[test]
fn closures_change_type_and_broadcast() -> Result<()> {
    let column = LazyArray::from_ndarray(array![[1u8], [2]]);
    let even = LazyArray::arange(0, 3, 1).mapv(|n| n % 2 == 0);
    let both = column.zip_with(&even, |n, even| if even { f32::from(n) } else { -1.0 });
    assert_eq!(both.compute()?, array![[1.0, -1.0, 1.0], [2.0, -1.0, 2.0]].into_dyn());
    Ok(())
}

#[test]
fn dynamic_data_gives_up_only_its_own_type() -> Result<()> {
    let data = DynArray::arange(1, 4, 1, DType::I16).compute()?;
    assert_eq!(data.to_string(), "[1, 2, 3]");
    assert!(data.clone().into_array::<i32>().is_err());
    assert_eq!(data.into_array::<i16>()?, array![1, 2, 3].into_dyn());
    Ok(())
}
