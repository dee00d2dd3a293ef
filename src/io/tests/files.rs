//! NetCDF classic and `.npz`, whole and damaged, and many files at once.

use super::*;
use crate::io::container::Container;
use crate::io::netcdf::ClassicFile;

const RANGES: Access = Access::Ranges { column_major: false };

#[test]
fn every_version_of_netcdf_classic_reads() {
    for name in ["cdf1", "cdf2", "cdf5"] {
        let path = fixture(&format!("files/{name}.nc"));
        assert_ramp(&path, "short", DType::I16, RANGES);
        assert_ramp(&path, "double", DType::F64, RANGES);
        assert_ramp(&path, "x", DType::I8, RANGES);
        assert_eq!(read(&path, "scalar").unwrap(), [42.0]);
        let file = ClassicFile::new(&path).unwrap();
        assert_eq!(file.dimensions("short").unwrap(), ["z", "y", "x"]);
        assert_eq!(file.dimensions("city").unwrap(), ["z"]);
        assert_eq!(file.strings("city").unwrap().unwrap(), ["Oslo", "Zürich", ""]);
        assert_eq!(file.group_attributes("").unwrap().text("title"), Some("ramps"));
        let (source, attributes) = file.array("short").unwrap().unwrap();
        assert_eq!(source.info().shape[..], SHAPE);
        assert_eq!(attributes.numbers("valid_range"), [0i16, 100].map(Value::of));
    }
    assert_ramp(&fixture("files/lone_record.nc"), "", DType::I8, RANGES);
}

#[test]
fn netcdf_classic_counts_streamed_records_and_refuses_damage() {
    let (_directory, path) = scratch_copy("files/cdf2.nc");
    edit(&path, |bytes| bytes[4..8].fill(0xff));
    assert_eq!(read(&path, "double").unwrap(), ramp(DType::F64, 105));
    edit(&path, |bytes| bytes[4] = 0x7f);
    assert_fails(open(&path, Some("x")), "truncated");
    let whole = fs::read(fixture("files/cdf5.nc")).unwrap();
    // The last three bytes are padding.
    for len in (4..whole.len() - 3).step_by(7) {
        fs::write(&path, &whole[..len]).unwrap();
        assert_fails(open(&path, Some("x")), "truncated");
    }
}

/// Inverts bytes one at a time. Each read must give values or an error, and some an error.
#[track_caller]
pub(super) fn assert_survives_damage(name: &str, dataset: &str, step: usize) {
    let (_directory, path) = scratch_copy(name);
    let is_refused = |at: &usize| {
        edit(&path, |bytes| bytes[*at] ^= 0xff);
        let source =
            list_arrays(&path).and_then(|_| open(&path, Some(dataset))).map(|it| it.source);
        let is_sound = source.is_ok_and(|source| {
            let SourceInfo { shape, chunk, .. } = source.info();
            volume(shape).max(volume(chunk)) < 1000 && read_in_steps(&*source, usize::MAX).is_ok()
        });
        edit(&path, |bytes| bytes[*at] ^= 0xff);
        !is_sound
    };
    let len = fs::read(&path).unwrap().len();
    assert!((0..len).step_by(step).filter(is_refused).count() > 10);
}

#[test]
fn no_damage_makes_netcdf_classic_panic() {
    assert_survives_damage("files/cdf5.nc", "short", 1);
}

#[cfg(feature = "npz")]
#[test]
fn npz_members_read_stored_or_deflated() {
    for name in ["files/stored.npz", "files/deflated.npz"] {
        assert_ramp(&fixture(name), "rows", DType::I32, RANGES);
        assert_ramp(&fixture(name), "columns", DType::F64, Access::Ranges { column_major: true });
        assert_fails(open(&fixture(name), None), "it holds columns, ");
        assert_survives_damage(name, "rows", 3);
    }
    let (_directory, path) = scratch_copy("files/deflated.npz");
    assert_eq!(read(&path, "long").unwrap(), ramp(DType::F64, 40_000));
    edit(&path, |bytes| {
        let directory = bytes.windows(4).position(|window| window == b"PK\x01\x02").unwrap();
        bytes[directory + 16] ^= 1;
    });
    assert_fails(read(&path, "rows"), "t::rows: checksum mismatch");
    edit(&path, |bytes| bytes.truncate(1000));
    assert_fails(open(&path, Some("rows")), "a bad zip file");
}

#[test]
fn files_are_closed_and_reopened_but_never_confused() {
    let kinds = [
        ("npy/big_endian_v2.npy", ""),
        ("files/cdf1.nc", "short"),
        #[cfg(feature = "npz")]
        ("files/deflated.npz", "rows"),
        #[cfg(feature = "hdf5")]
        ("files/scales.h5", "run/data"),
    ];
    for (name, dataset) in kinds {
        let (directory, path) = scratch_copy(name);
        let opened = |_| open(&path, Some(dataset)).unwrap().source;
        let sources: Vec<_> = (0..300).map(opened).collect();
        for source in &sources[1..] {
            assert_eq!(read_in_steps(&**source, usize::MAX).unwrap(), ramp(DType::I32, 105));
        }
        #[cfg(target_os = "linux")]
        {
            let targets = fs::read_dir("/proc/self/fd").unwrap().flatten();
            let is_ours =
                |entry: &fs::DirEntry| fs::read_link(entry.path()).is_ok_and(|it| it == path);
            assert!(targets.filter(is_ours).count() <= 64);
        }
        let twin = directory.path().join("twin");
        fs::copy(&path, &twin).and_then(|_| fs::rename(&twin, &path)).unwrap();
        assert_fails(read_in_steps(&*sources[0], 1), "replaced or changed since it was opened");
    }
}
