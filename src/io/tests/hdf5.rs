//! Files that h5py and netCDF4 wrote, whole and damaged.

use super::*;

#[test]
fn every_layout_reads_behind_a_user_block() {
    let (path, ranges) = (fixture("layouts.h5"), Access::Ranges { column_major: false });
    assert_ramp(&path, "bool", DType::Bool, Access::Chunks);
    assert_ramp(&path, "checked", DType::I32, Access::Chunks);
    assert_ramp(&path, "chunked", DType::U16, Access::Chunks);
    assert_ramp(&path, "half", DType::F32, Access::Chunks);
    assert_ramp(&path, "compact", DType::I8, ranges);
    assert_ramp(&path, "/group/contiguous", DType::F64, ranges);
    assert_eq!(read(&path, "scalar").unwrap(), [42.0]);
    assert_same(&read(&path, "sparse").unwrap(), &[0.0, -0.0, 1.5, 1.5]);
}

#[test]
fn the_one_data_variable_opens_without_a_name() {
    let Stored { source, packing } = open(&fixture("packed.nc"), None).unwrap();
    let (missing, scale, offset) = (vec![Value::of(i16::MIN)], Some(0.125), Some(280.0));
    assert_eq!(packing, Packing { missing, scale, offset, ..Packing::none(DType::F32) });
    let unpack = |x: f64| if x == -32768.0 { f64::NAN } else { x * 0.125 + 280.0 };
    let read = || read_in_steps(&*source, 1).unwrap().into_iter().map(unpack).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_same(&read(), &temperature()));
        }
    });
}

#[test]
fn netcdf_lists_variables_and_not_bare_dimensions() {
    let entries = list_arrays(&fixture("packed.nc")).unwrap();
    let names: Vec<_> = entries.iter().map(|entry| &entry.name).collect();
    assert_eq!(names, ["lat", "lat_bounds", "lon", "temperature", "time"]);
    assert_eq!(entries[1].dimensions, ["lat", "side"]);
    assert_eq!(entries[3].dimensions, ["time", "lat", "lon"]);
    assert_eq!(entries[3].chunk.as_deref(), Some(&[10, 18, 20][..]));
    assert_eq!(entries[3].codecs, ["shuffle", "gzip"]);
}

#[test]
fn unsigned_reinterprets_the_fill_value() {
    let packing = open(&fixture("layouts.h5"), Some("unsigned")).unwrap().packing;
    let (reinterpret, missing) = (Some(DType::U16), vec![Value::of(u16::MAX)]);
    assert_eq!(packing, Packing { reinterpret, missing, ..Packing::none(DType::F32) });
}

#[test]
fn what_cannot_be_opened_is_explained() {
    let path = fixture("layouts.h5");
    assert_fails(open(&path, None), "it holds bool, checked, chunked, compact, group/contiguous");
    assert_fails(open(&path, Some("absent")), "no array is named \"absent\"; it holds bool");
    assert_fails(open(&path, Some("group")), "group/contiguous");
    assert_fails(open(&path, Some("text")), "layouts.h5::text: dtype string is not supported");
    assert_fails(open(&path, Some("virtual")), "moved.h5");
}

#[test]
fn damage_is_an_error() {
    let (_directory, path) = scratch_copy("layouts.h5");
    // The low bytes of the first chunk of `checked`, which the shuffle has put together.
    replace(&path, "\x00\x07\x0e\x15\x31\x38", "\x00\x07\x0e\x15\x31\x39");
    assert_fails(read(&path, "checked"), "t::checked, chunk (0, 0, 0): ");
    edit(&path, |bytes| bytes.truncate(bytes.len() - 1));
    assert_fails(open(&path, Some("chunked")), "truncated");
}
