//! Runtimes and stored arrays for the tests of every topic.

use ndtile::prelude::*;
#[cfg(feature = "zarr")]
use {ndarray::ArrayD, ndtile::Element, tempfile::TempDir};

pub fn runtime(threads: usize, memory: &str) -> Runtime {
    Runtime::builder().threads(threads).memory(memory).build().unwrap()
}

/// A folder, and a runtime that spills there.
#[cfg(feature = "zarr")]
pub struct Files {
    pub folder: TempDir,
    pub runtime: Runtime,
}

#[cfg(feature = "zarr")]
impl Files {
    pub fn new(threads: usize, limit: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let runtime = Runtime::builder().threads(threads).memory(limit).spill_dir(folder.path());
        Self { runtime: runtime.build().unwrap(), folder }
    }

    pub fn with_limit(limit: &str) -> Self {
        Self::new(3, limit)
    }

    pub fn stored<T: Element>(
        &self,
        name: &str,
        values: &ArrayD<T>,
        chunk: &[usize],
        codec: Codec,
    ) -> LazyArray<T> {
        saved(&self.folder, name, LazyArray::from_ndarray(values.clone()).rechunk(chunk), codec)
    }

    /// As the only array of the folder.
    pub fn compressed<T: Element>(&self, values: &ArrayD<T>, chunk: &[usize]) -> LazyArray<T> {
        stored(LazyArray::from_ndarray(values.clone()), chunk, &self.folder)
    }

    /// The value, and how many chunks it read.
    pub fn count<C: Compute>(&self, value: C) -> (C::Output, u64) {
        self.runtime.take_stats();
        (value.compute_on(&self.runtime).unwrap(), self.runtime.take_stats().chunks_read)
    }
}

/// `x` in compressed chunks, as the only array of `folder`.
#[cfg(feature = "zarr")]
pub fn stored<T: Element>(x: LazyArray<T>, chunk: &[usize], folder: &TempDir) -> LazyArray<T> {
    saved(folder, "x.zarr", x.rechunk(chunk), Codec::BloscLz4)
}

#[cfg(feature = "zarr")]
fn saved<T: Element>(folder: &TempDir, name: &str, x: LazyArray<T>, codec: Codec) -> LazyArray<T> {
    let path = folder.path().join(name);
    x.save(&path).codec(codec).compute().unwrap();
    LazyArray::open(path).unwrap()
}
