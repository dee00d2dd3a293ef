//! Arrays from, and writes into, datasets that the caller has open through the `hdf5` crate.

use std::sync::Arc;

use super::dynamic::Built;
use super::{DynArray, LazyArray};
use crate::compute::{Compute, Requests, Results};
use crate::graph::Node;
use crate::io::{HeldDataset, Source};
use crate::types::{Element, Grid, Origin, Result};

/// A pending write into an [`hdf5::Dataset`].
///
/// The result goes to a temporary file first. So the dataset may be one of the inputs, and a
/// computation that fails leaves it as it was. The last step copies into the caller's open file,
/// and is no safer against a kill or a full disk than any other write through libhdf5.
#[derive(Clone, Debug)]
#[must_use = "nothing is written until this is computed"]
pub struct SaveHdf5 {
    array: DynArray,
    dataset: hdf5::Dataset,
    origin: Origin,
}

impl Compute for SaveHdf5 {
    type Output = ();

    fn request(&self, requests: &mut Requests) -> Result<()> {
        let node = &self.array.built()?.node;
        let target =
            HeldDataset::new(&self.dataset).and_then(|it| it.target(&node.shape, node.dtype));
        requests.push(Node::write(
            node,
            target.map_err(|error| error.at(self.origin))?,
            self.origin,
        ));
        Ok(())
    }

    fn take_output(&self, _: &mut Results) -> Result<()> {
        Ok(())
    }
}

impl DynArray {
    /// The stored numbers of a dataset, read through libhdf5, with no labels and no unpacking.
    #[track_caller]
    pub fn from_hdf5(dataset: &hdf5::Dataset) -> Result<Self> {
        let at = Origin::here("from_hdf5");
        let source = HeldDataset::new(dataset).map_err(|error| error.at(at))?;
        let grid = Grid::regular(&source.info().shape, &source.info().chunk);
        Ok(Self::new(Ok(Built::new(Node::source(Arc::new(source), at)?, grid))))
    }

    /// A pending write into a dataset of the same shape and dtype.
    #[track_caller]
    pub fn save_hdf5(&self, dataset: &hdf5::Dataset) -> SaveHdf5 {
        SaveHdf5 {
            array: self.clone(),
            dataset: dataset.clone(),
            origin: Origin::here("save_hdf5"),
        }
    }
}

impl<T: Element> LazyArray<T> {
    /// [`DynArray::from_hdf5`], refusing a dataset whose values `T` cannot all hold.
    #[track_caller]
    pub fn from_hdf5(dataset: &hdf5::Dataset) -> Result<Self> {
        let (array, at) = (DynArray::from_hdf5(dataset)?, Origin::here("from_hdf5"));
        Self::holding(&array, "DynArray::from_hdf5(..)?", at)
    }

    /// A pending write. See [`DynArray::save_hdf5`].
    #[track_caller]
    pub fn save_hdf5(&self, dataset: &hdf5::Dataset) -> SaveHdf5 {
        self.0.save_hdf5(dataset)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, ArrayD, arr0};

    use crate::prelude::*;

    fn table() -> Array2<i32> {
        Array2::from_shape_fn((7, 7), |(row, column)| 10 * row as i32 - column as i32)
    }

    #[test]
    fn a_dataset_is_read_and_overwritten_by_its_own_transpose() {
        let directory = tempfile::tempdir().unwrap();
        let file = hdf5::File::create(directory.path().join("x.h5")).unwrap();
        let table = table();
        let builder = || file.new_dataset_builder().with_data(&table);
        for dataset in [builder().create("a"), builder().chunk((2, 3)).deflate(1).create("b")] {
            let dataset = dataset.unwrap();
            let x = LazyArray::<i32>::from_hdf5(&dataset).unwrap();
            x.t().save_hdf5(&dataset).compute().unwrap();
            assert_eq!(dataset.read_2d::<i32>().unwrap(), table.t());
            let refusal = |save: super::SaveHdf5| save.compute().unwrap_err().to_string();
            assert!(refusal(x.cast::<f64>().save_hdf5(&dataset)).contains("cannot write float64"));
            assert!(
                refusal(x.slice(s![1.., ..]).save_hdf5(&dataset)).contains("(6, 7) does not fit")
            );
        }
        let flag = file.new_dataset_builder().with_data(&arr0(false)).create("flag").unwrap();
        LazyArray::from_ndarray(arr0(true)).save_hdf5(&flag).compute().unwrap();
        let flag: ArrayD<bool> = LazyArray::from_hdf5(&flag).unwrap().compute().unwrap();
        assert_eq!(flag, arr0(true).into_dyn());
    }

    #[cfg(feature = "hdf5")]
    #[test]
    fn each_library_reads_and_extends_what_the_other_wrote() {
        let directory = tempfile::tempdir().unwrap();
        for name in ["x.h5", "x.nc"] {
            let path = directory.path().join(name);
            LazyArray::from_ndarray(table()).rechunk([2, 3]).save(&path).compute().unwrap();
            {
                let file = hdf5::File::open_rw(&path).unwrap();
                let ours = file.dataset("data").unwrap();
                assert_eq!(ours.read_2d::<i32>().unwrap(), table());
                ours.resize((14, 7)).unwrap();
                ours.write_slice(&table(), (7.., ..)).unwrap();
                let builder = file.new_dataset_builder().chunk((3, 2)).shuffle().deflate(4);
                builder.with_data(&table()).create("theirs").unwrap();
            }
            let open =
                |name| LazyArray::<i32>::open(format!("{}::{name}", path.display())).unwrap();
            assert_eq!(open("theirs").compute().unwrap(), table().into_dyn());
            assert_eq!(open("data").slice(s![7.., ..]).compute().unwrap(), table().into_dyn());
        }
    }
}
