//! Files that h5py and netCDF4 wrote, whole and damaged.

use super::*;
use crate::io::container::Container;
use crate::io::hdf5::Hdf5File;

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
    let entries = list_arrays(fixture("packed.nc")).unwrap();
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

#[test]
fn no_damage_makes_the_reader_panic() {
    files::assert_survives_damage("files/scales.h5", "run/data", 23);
}

#[test]
fn old_netcdf_names_its_dimensions_by_reference() {
    let file = Hdf5File::new(&fixture("files/old.nc"), false).unwrap();
    assert_eq!(file.dimensions("short").unwrap(), ["z", "y", "x"]);
    assert_eq!(file.dimensions("inner/turned").unwrap(), ["x", "y"]);
    assert_eq!(file.dimensions("y").unwrap(), ["x"]);
    assert_eq!(file.strings("city").unwrap().unwrap(), ["Oslo", "Zürich", ""]);
    assert_eq!(Vec::from_iter(file.group_attributes("").unwrap().0.keys()), ["title"]);
    assert_eq!(file.array("x").unwrap().unwrap().1, Attributes::default());
    let names: Vec<_> = file.members().unwrap().into_iter().map(|it| it.entry.name).collect();
    assert_eq!(names, ["city", "double", "inner/turned", "scalar", "short", "x", "y"]);
}

#[test]
fn scales_labels_and_attributes_are_found_through_links() {
    let path = fixture("files/links.h5");
    assert_ramp(&path, "group/soft", DType::F32, Access::Chunks);
    let file = Hdf5File::new(&path, false).unwrap();
    assert_eq!(file.dimensions("group/soft").unwrap(), ["city", "row", "x"]);
    assert_eq!(file.strings("outside/city").unwrap().unwrap(), ["Oslo", "Zürich", ""]);
    assert_eq!(file.group_attributes("outside").unwrap().text("site"), Some("north"));
    let flags = ("flags".into(), Attribute::Texts(vec!["low".into(), "high".into()]));
    assert_eq!(file.array("outside/data").unwrap().unwrap().1, Attributes([flags].into()));
    let names: Vec<_> = list_arrays(&path).unwrap().into_iter().map(|it| it.name).collect();
    assert_eq!(names, ["group/soft", "virtual"]);
    assert_fails(open(&path, Some("dangling")), "links.h5::nowhere, which is missing");
    assert_fails(open(&path, Some("loop")), "too many levels");
}

#[test]
fn a_virtual_dataset_needs_its_sources() {
    let (directory, path) = scratch_copy("files/links.h5");
    let sources = directory.path().join("scales.h5");
    fs::copy(fixture("files/scales.h5"), &sources).unwrap();
    assert_ramp(&path, "virtual", DType::F32, Access::Chunks);
    let source = open(&path, Some("virtual")).unwrap().source;
    fs::remove_file(sources).unwrap();
    assert_fails(read_in_steps(&*source, 1), "scales.h5");
    assert_fails(open(&path, Some("virtual")), "its source scales.h5::run/data is missing");
    assert_fails(open(&path, Some("group/soft")), "it links to scales.h5, which is missing");
}

#[test]
fn strict_mode_refuses_a_chunk_that_was_never_written() {
    let file = Hdf5File::new(&fixture("layouts.h5"), true).unwrap();
    let read = |name| read_in_steps(&*file.array(name).unwrap().unwrap().0, usize::MAX);
    assert_eq!(read("chunked").unwrap(), ramp(DType::U16, 105));
    assert_fails(
        read("sparse"),
        "sparse, chunk (1,): chunk at coordinates [1] has not been written",
    );
}
