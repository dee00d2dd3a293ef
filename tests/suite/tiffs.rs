//! TIFF files that the `tiff` crate wrote, whole and damaged.

use std::fs::{self, File};
use std::path::Path;

use ndarray::{Array3, ArrayD};
use ndtile::ErrorKind;
use ndtile::prelude::*;
use tiff::encoder::colortype::Gray16;
use tiff::encoder::{Compression, DeflateLevel, Predictor, TiffEncoder};

use crate::fixtures::runtime;

fn write(path: &Path, compression: Compression, predictor: Predictor) -> ArrayD<u16> {
    let values = Array3::from_shape_fn((3, 11, 9), |(z, y, x)| (z * 7919 + y * 331 + x / 3) as u16);
    let file = TiffEncoder::new(File::create(path).unwrap()).unwrap();
    let mut file = file.with_compression(compression).with_predictor(predictor);
    for page in values.outer_iter() {
        let mut image = file.new_image::<Gray16>(9, 11).unwrap();
        image.rows_per_strip(4).unwrap();
        image.write_data(page.as_slice().unwrap()).unwrap();
    }
    values.into_dyn()
}

#[test]
fn every_compression_reads_only_the_wanted_page() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), Runtime::builder().build().unwrap());
    let deflate = Compression::Deflate(DeflateLevel::Fast);
    for compression in [Compression::Uncompressed, Compression::Lzw, Compression::Packbits, deflate]
    {
        for predictor in [Predictor::None, Predictor::Horizontal] {
            let path = folder.path().join("x.tif");
            let values = write(&path, compression, predictor);
            let x = LazyArray::<u16>::open(&path).unwrap();
            assert_eq!(x.compute().unwrap(), values);
            let crop = x.slice(s![1, 3..9, 2..]).compute_on(&runtime).unwrap();
            assert_eq!(crop, values.slice(s![1, 3..9, 2..]).into_dyn());
            assert_eq!(runtime.take_stats().chunks_read, 1);
        }
    }
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.tif");
    let runtime = runtime(1, "8MiB");
    write(&path, Compression::Lzw, Predictor::Horizontal);
    let whole = fs::read(&path).unwrap();
    let outcome = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        DynArray::open(&path).and_then(|x| x.compute_on(&runtime))
    };
    for len in (0..whole.len()).step_by(7) {
        assert_eq!(outcome(&whole[..len]).unwrap_err().kind(), ErrorKind::Format, "cut to {len}");
    }
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x55;
        assert!(
            outcome(&bytes).err().is_none_or(|error| error.kind() != ErrorKind::Panic),
            "byte {at}"
        );
    }
}
