//! Regions and appends, against a plain vector that is changed in the same way.

use super::writing::*;
use super::*;

fn placed(shape: &[usize], dtype: DType, placement: Placement) -> Contents {
    contents(Form::Bare, [ArraySpec { placement, ..spec("", shape, dtype) }])
}

fn stage_placed(path: &Path, placement: Placement, values: &[f64]) -> Result<Vec<Box<dyn Sink>>> {
    stage_all(path, &placed(&[values.len()], DType::F64, placement), values, &KEEP)
}

fn at(start: &[usize]) -> Placement {
    Placement::Region(start.into())
}

/// Writes a region and appends along every axis of the array at `path`, which has three.
#[track_caller]
fn assert_updates(path: &Path) {
    let SourceInfo { dtype, mut shape, .. } = open(path, None).unwrap().source.info().clone();
    let mut expected = read(path, "").unwrap();
    for axis in [None, Some(0), Some(2), Some(1), Some(0)] {
        let (old, mut part) = (shape.clone(), Region::whole(&shape));
        match axis {
            None => part = [1..3, 1..4, 3..6].into_iter().collect(),
            Some(axis) => {
                part.set_range(axis, old[axis]..old[axis] + 2);
                shape[axis] += 2;
            }
        }
        let values = &ramp(dtype, part.volume() + 3)[3..];
        let placement = axis.map_or(at(&part.start), Placement::Append);
        publish(stage_all(path, &placed(&part.len, dtype, placement), values, &KEEP)).unwrap();
        let mut grown = vec![0.0; volume(&shape)];
        for (region, values) in [(&Region::whole(&old), &expected[..]), (&part, values)] {
            let places = offsets(region, &row_major_strides(&shape));
            places.into_iter().zip(values).for_each(|(at, &value)| grown[at] = value);
        }
        expected = grown;
        assert_eq!(read(path, "").unwrap(), expected, "{} along {axis:?}", path.display());
    }
}

#[test]
fn unaligned_regions_and_appends_are_exact() {
    for_each_format(|path| {
        let sharded = WriteOptions { shards: Some([4, 4, 4][..].into()), ..REPLACE };
        for options in [REPLACE, sharded, WriteOptions { zarr_v2: true, ..REPLACE }] {
            let new = placed(&SHAPE, DType::I32, Placement::New);
            publish(stage_all(path, &new, &ramp(DType::I32, 105), &options)).unwrap();
            assert_eq!(read(path, "").unwrap(), ramp(DType::I32, 105));
            assert_updates(path);
        }
        assert!(siblings(path).is_empty());
    });
}

#[cfg(feature = "zarr")]
#[test]
fn another_writers_layout_is_kept() {
    let v2 = ["blosc_fortran", "bz2", "raw_fortran", "fill_seven"];
    let v3 = ["gzip", "raw", "zstd_transposed", "shards", "shards_bare_index", "shards_two_codecs"];
    for (store, names) in [("v2.zarr", &v2[..]), ("v3.zarr", &v3[..])] {
        for name in names {
            let (_directory, path) = scratch_copy(&format!("{store}/{name}"));
            assert_updates(&path);
        }
    }
    let (_directory, half) = scratch_copy("v3.zarr/sparse");
    let region = placed(&[1], DType::F32, at(&[0]));
    assert_fails(targets(&half, &region, &KEEP), "cannot write dtype float16");
}

#[test]
fn an_empty_axis_is_appended_to() {
    for_each_format(|path| {
        publish(stage_placed(path, Placement::New, &[])).unwrap();
        for values in [&[1.0][..], &[], &[2.0, 3.0]] {
            publish(stage_placed(path, Placement::Append(0), values)).unwrap();
        }
        assert_eq!(read(path, "").unwrap(), [1.0, 2.0, 3.0]);
    });
}

#[test]
fn an_update_shows_only_once_published() {
    for_each_format(|path| {
        publish(stage_placed(path, Placement::New, &[1.0, 2.0, 3.0])).unwrap();
        let staged = [at(&[1]), Placement::Append(0)].map(|it| stage_placed(path, it, &[8.0, 9.0]));
        assert!(staged.iter().all(Result::is_ok));
        assert_eq!(read(path, "").unwrap(), [1.0, 2.0, 3.0]);
        drop(staged);
        assert_eq!(read(path, "").unwrap(), [1.0, 2.0, 3.0]);
        assert!(siblings(path).is_empty());
    });
}

#[test]
fn writers_that_share_a_chunk_keep_each_others_elements() {
    for_each_format(|path| {
        publish(stage_placed(path, Placement::New, &[0.0; 3])).unwrap();
        let places =
            [(at(&[0]), 1.0), (at(&[1]), 2.0), (Placement::Append(0), 4.0), (at(&[2]), 3.0)];
        let staged = places.map(|(placement, value)| stage_placed(path, placement, &[value]));
        staged.into_iter().try_for_each(publish).unwrap();
        assert_eq!(read(path, "").unwrap(), [1.0, 2.0, 3.0, 4.0]);
    });
}

#[test]
fn racing_appends_never_overwrite_each_other() {
    for_each_format(|path| {
        publish(stage_placed(path, Placement::New, &[1.0])).unwrap();
        let late = stage_placed(path, Placement::Append(0), &[3.0]);
        publish(stage_placed(path, Placement::Append(0), &[2.0])).unwrap();
        if path.is_dir() {
            assert_fails(publish(late), "another writer changed it");
            publish(stage_placed(path, Placement::Append(0), &[3.0])).unwrap();
        } else {
            publish(late).unwrap();
        }
        assert_eq!(read(path, "").unwrap(), [1.0, 2.0, 3.0]);
    });
}

#[test]
fn an_append_killed_before_its_metadata_leaves_no_trace() {
    for_each_format(|path| {
        publish(stage_placed(path, Placement::New, &[1.0])).unwrap();
        let document = if path.is_dir() { path.join("zarr.json") } else { path.into() };
        let before = fs::read(&document).unwrap();
        publish(stage_placed(path, Placement::Append(0), &[7.0; 4])).unwrap();
        edit(&document, |bytes| bytes[..before.len()].copy_from_slice(&before));
        assert_eq!(read(path, "").unwrap(), [1.0]);
        publish(stage_placed(path, Placement::Append(0), &[2.0, 3.0])).unwrap();
        assert_eq!(read(path, "").unwrap(), [1.0, 2.0, 3.0]);
    });
}

#[test]
fn an_update_that_does_not_fit_is_refused() {
    for_each_format(|path| {
        assert_fails(stage_placed(path, at(&[0]), &[1.0]), &path.display().to_string());
        publish(stage_placed(path, Placement::New, &[1.0, 2.0])).unwrap();
        assert_fails(stage_placed(path, at(&[usize::MAX]), &[1.0]), "does not fit in (2,)");
        assert_fails(stage_placed(path, Placement::Append(1), &[1.0]), "cannot append");
        let narrow = placed(&[1], DType::F32, at(&[0]));
        assert_fails(targets(path, &narrow, &KEEP), "float32 into an array of float64");
    });
}
