//! Ways into and out of a lazy array: memory, loans, random numbers and files.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndarray::{Array, ShapeBuilder, array};
use ndtile::Result;
use ndtile::prelude::*;

/// One name for each format that this build writes.
pub const FILE_NAMES: &[&str] = &[
    "x.npy",
    #[cfg(feature = "zarr")]
    "x.zarr",
];

#[test]
fn a_shared_array_is_not_copied_and_later_writes_do_not_reach_it() -> Result<()> {
    let mut shared = array![[1, 2], [3, 4]].into_shared();
    let lazy = LazyArray::from_ndarray(shared.clone().reversed_axes());
    assert!(!shared.is_unique());
    shared.fill(0);
    assert_eq!(lazy.compute()?, array![[1, 3], [2, 4]].into_dyn());
    Ok(())
}

#[test]
fn a_loan_ends_with_its_scope_even_on_a_panic() -> Result<()> {
    let data = array![[1, 2, 3], [4, 5, 6]];
    let escaped = ndtile::scope(|scope| {
        let lent = scope.lend(data.slice(s![..;-1, ..;2]));
        assert_eq!(lent.compute().unwrap(), array![[4, 6], [1, 3]].into_dyn());
        lent
    });
    assert!(escaped.sum().compute().is_err());

    let mut escaped = None;
    let unwound = catch_unwind(AssertUnwindSafe(|| {
        ndtile::scope(|scope| {
            escaped = Some(scope.lend(&data));
            panic!("leaving early");
        })
    }));
    assert!(unwound.is_err());
    assert!(escaped.unwrap().compute().is_err());
    Ok(())
}

#[test]
fn compute_into_fills_any_strides_and_nothing_else() -> Result<()> {
    let x = LazyArray::from_ndarray(array![[1, 2], [3, 4]]) * 10;
    let mut out = Array::zeros((2, 3).f());
    x.compute_into(&mut out.slice_mut(s![..;-1, ..;2]))?;
    assert_eq!(out, array![[30, 0, 40], [10, 0, 20]]);
    Ok(())
}

#[test]
fn persist_computes_once_and_keeps_the_chunks() -> Result<()> {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let x = LazyArray::from_fn([10], move |index| {
        counter.fetch_add(1, Relaxed);
        index[0] as u8
    });
    let kept = x.rechunk([4]).persist()?;
    assert!(calls.swap(0, Relaxed) >= 10);
    assert_eq!((kept.sum().compute()?, kept.chunks()?), (45, vec![4]));
    assert_eq!(calls.load(Relaxed), 0);
    Ok(())
}

#[test]
fn random_arrays_have_their_distributions() -> Result<()> {
    let shape = [200, 500];
    let uniform = LazyArray::<f32>::random(shape, 1);
    let (low, high, mean) = (uniform.min(), uniform.max(), uniform.mean()).compute()?;
    assert!(low >= 0.0 && high < 1.0 && (mean - 0.5).abs() < 0.005);
    assert!(uniform.not_equal(LazyArray::random(shape, 2)).mean().compute()? > 0.99);
    let normal = LazyArray::<f64>::normal(shape, 1);
    let (mean, spread) = (normal.mean(), normal.std(0.0)).compute()?;
    assert!(mean.abs() < 0.02 && (spread - 1.0).abs() < 0.02);
    let bytes = LazyArray::<i8>::integers(shape, -128, 128, 1);
    assert_eq!((bytes.min(), bytes.max()).compute()?, (-128, 127));
    Ok(())
}

#[test]
fn a_file_opens_as_any_type_that_holds_it() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    for name in FILE_NAMES {
        let path = folder.path().join(name);
        let x = LazyArray::from_ndarray(array![-3i16, 4, 5]).rechunk([2]);
        x.save(&path).codec(Codec::Zstd).compute()?;
        assert_eq!(LazyArray::<f32>::open(&path)?.compute()?, array![-3.0, 4.0, 5.0].into_dyn());
        assert!(LazyArray::<u32>::open(&path).is_err());
        let chunk = if name.ends_with("zarr") { 2 } else { 3 };
        assert_eq!(DynArray::open(&path)?.chunks()?, [chunk]);
    }
    Ok(())
}

#[cfg(feature = "zarr")]
#[test]
fn packed_values_unpack_unless_raw() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    write(
        ".zarray",
        br#"{"zarr_format": 2, "shape": [3], "chunks": [3], "dtype": "|i1", "order": "C",
            "compressor": null, "filters": null, "fill_value": -1}"#,
    );
    write(
        ".zattrs",
        br#"{"_ARRAY_DIMENSIONS": ["x"], "_Unsigned": "true", "scale_factor": 0.5, "add_offset": 1.0}"#,
    );
    write("0", &[2, 200, 255]);
    let unpacked = DynArray::open(folder.path())?;
    let raw = ndtile::OpenOptions::new().raw(true).open(folder.path())?;
    crate::numpy::as_numpy! { ulps 0;
        unpacked => "float64 [3]: 2.0 101.0 NaN";
        raw => "int8 [3]: 2 -56 -1";
    }
    Ok(())
}
