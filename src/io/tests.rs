//! Reads the files in `data/`, which other implementations wrote, and what ndtile writes itself.

mod files;
#[cfg(feature = "hdf5")]
mod hdf5;
#[cfg(feature = "hdf5")]
mod hdf5_writing;
#[cfg(feature = "zarr")]
mod members;
mod npy;
#[cfg(any(feature = "zarr", feature = "hdf5"))]
mod packing;
#[cfg(feature = "remote")]
mod remote;
#[cfg(feature = "remote")]
mod server;
#[cfg(feature = "zarr")]
mod stores;
#[cfg(feature = "tables")]
mod tables;
mod updating;
mod writing;
#[cfg(feature = "zarr")]
mod zarr;

use std::fs;
use std::path::{Path, PathBuf};

use super::*;
use crate::types::{DType, Region, Result, Value, row_major_strides, volume};

/// The shape of most fixtures.
const SHAPE: [usize; 3] = [3, 5, 7];

/// An opened array, and how to unpack what it stores.
struct Stored {
    source: std::sync::Arc<dyn Source>,
    #[cfg(any(feature = "zarr", feature = "hdf5"))]
    packing: Packing,
}

/// Opens the array of this name, or else the only one that holds data.
fn open(path: &Path, name: Option<&str>) -> Result<Stored> {
    let catalog = Catalog::open(path, false)?;
    let name = name.map(|name| name.trim_matches('/')).filter(|name| !name.is_empty());
    let name = name.map_or_else(|| catalog.only_array(), |name| Ok(name.into()))?;
    let variable = catalog.variable(&name)?;
    Ok(Stored {
        #[cfg(any(feature = "zarr", feature = "hdf5"))]
        packing: variable.attributes.packing(variable.source.info().dtype).unwrap(),
        source: variable.source,
    })
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("data").join(name)
}

/// `ramp` in `data/make.py`.
fn ramp(dtype: DType, len: usize) -> Vec<f64> {
    let modulus = if dtype == DType::Bool { 2 } else { 101 };
    (0..len).map(|i| (i * 7 % 101 % modulus) as f64).collect()
}

/// `temperature` in `data/make.py`.
#[cfg(any(feature = "zarr", feature = "hdf5"))]
fn temperature() -> Vec<f64> {
    let at = |i: i32| {
        let (month, lat, lon) = (i / 36 / 18, i / 36 % 18, i % 36);
        let kelvin = 300 - 2 * (2 * lat - 17).abs() - (month % 12 - 6).abs();
        let island = lat / 3 == 2 && lon / 4 == 3;
        if island { f64::NAN } else { f64::from(kelvin) + f64::from(lon) / 8.0 }
    };
    (0..24 * 18 * 36).map(at).collect()
}

/// A buffer that holds leftovers, as the engine's do.
fn dirty(bytes: usize) -> Vec<u64> {
    vec![0xdead_beef_dead_beef; bytes.div_ceil(8)]
}

fn bytes_of(buffer: &mut [u64], len: usize) -> &mut [u8] {
    &mut bytemuck::cast_slice_mut(buffer)[..len]
}

/// The position of each index of `region` under `strides`, in row-major order.
fn offsets(region: &Region, strides: &[isize]) -> Vec<usize> {
    (0..region.rank()).fold(vec![0], |outer, axis| {
        let along = |base| region.range(axis).map(move |i| base + i * strides[axis] as usize);
        outer.into_iter().flat_map(along).collect()
    })
}

/// Reads a whole array as the engine would, in boxes of at most `step` where it may choose.
fn read_in_steps(source: &dyn Source, step: usize) -> Result<Vec<f64>> {
    let SourceInfo { dtype, shape, chunk, access, scratch_bytes, .. } = source.info();
    let step = if *access == Access::Chunks { usize::MAX } else { step };
    let end_of =
        |axis: usize, i: usize| (i + 1).next_multiple_of(chunk[axis]).min(i.saturating_add(step));
    let mut values = vec![0.0; volume(shape)];
    Region::whole(shape).split(end_of, |region| {
        let len =
            volume(if *access == Access::Chunks { chunk } else { &region.len }) * dtype.size();
        let (mut out, mut scratch) = (dirty(len), dirty(*scratch_bytes));
        let out = bytes_of(&mut out, len);
        let loaded = source.read(region, out, bytes_of(&mut scratch, *scratch_bytes))?;
        let from = offsets(&Region::whole(&region.len), &loaded.strides);
        for (to, from) in offsets(region, &row_major_strides(shape)).into_iter().zip(from) {
            let element = &out[from * dtype.size()..];
            assert!(*dtype != DType::Bool || element[0] <= 1);
            values[to] = Value::from_bytes(*dtype, element).number().to_f64();
        }
        Result::<()>::Ok(())
    })?;
    Ok(values)
}

fn read(path: &Path, dataset: &str) -> Result<Vec<f64>> {
    read_in_steps(&*open(path, Some(dataset))?.source, usize::MAX)
}

#[track_caller]
fn assert_ramp(path: &Path, dataset: &str, dtype: DType, access: Access) {
    let source = open(path, Some(dataset)).unwrap().source;
    let info = source.info();
    assert_eq!((info.dtype, info.access), (dtype, access), "{dataset}");
    for step in [1, 2, 5, usize::MAX] {
        let values = read_in_steps(&*source, step).unwrap();
        assert_eq!(values, ramp(dtype, volume(&info.shape)), "{dataset} in steps of {step}");
    }
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, expected: &str) {
    let Err(error) = result else { panic!("no error, where {expected:?} was expected") };
    assert!(error.cause().contains(expected), "{:?} lacks {expected:?}", error.cause());
}

/// Compares bits, so that the sign of zero counts and NaN equals itself.
#[track_caller]
fn assert_same(values: &[f64], expected: &[f64]) {
    assert_eq!(format!("{values:?}"), format!("{expected:?}"));
}

/// Copies a fixture to where a test may damage it. The copy lasts as long as the directory.
fn scratch_copy(name: &str) -> (tempfile::TempDir, PathBuf) {
    fn copy(from: &Path, to: &Path) {
        if from.is_file() {
            return fs::write(to, fs::read(from).unwrap()).unwrap();
        }
        fs::create_dir(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            copy(&entry.path(), &to.join(entry.file_name()));
        }
    }
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("t");
    copy(&fixture(name), &path);
    (directory, path)
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn replace(path: &Path, old: &str, new: &str) {
    edit(path, |bytes| {
        let at = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
        bytes.splice(at..at + old.len(), new.bytes());
    });
}

#[test]
fn formats_that_are_not_read_are_named() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("x.npy");
    assert_fails(open(&path, None), "x.npy: ");
    for (content, expected) in [("a,b\n1,2\n", "not a Zarr, HDF5"), ("", "not a Zarr, HDF5")] {
        fs::write(&path, content).unwrap();
        assert_fails(open(&path, None), expected);
    }
    #[cfg(not(feature = "remote"))]
    assert_fails(open(Path::new("s3://a/b?c"), None), "s3://a/b: ndtile was built without");
    #[cfg(not(feature = "zarr"))]
    assert_fails(open(&fixture("temperature.zarr"), None), "`zarr` feature");
    #[cfg(not(feature = "hdf5"))]
    assert_fails(open(&fixture("packed.nc"), None), "`hdf5` feature");
}

#[test]
fn a_dataset_splits_from_its_path() {
    let split = |text: &str| split_dataset(Path::new(text));
    assert_eq!(split("a.nc"), ("a.nc".into(), None));
    assert_eq!(split("a.nc::g/x::y"), ("a.nc".into(), Some("g/x::y".into())));
    #[cfg(unix)]
    {
        let directory = tempfile::tempdir().unwrap();
        let odd = directory.path().join("a::b.nc");
        fs::write(&odd, "").unwrap();
        assert_eq!(split_dataset(&odd), (odd.clone(), None));
        assert_eq!(split(&format!("{}::x", odd.display())), (odd, Some("x".into())));
    }
}
