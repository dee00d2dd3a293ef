//! Labels and packing into files and out of them, and many files as one array.

use std::fs;
use std::path::PathBuf;

use ndtile::prelude::*;
use ndtile::{OpenOptions, Result};
use tempfile::TempDir;

use crate::labels::{along, cause, field, in_units, list, times, values};

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn open(&self, name: &str) -> DynArray {
        DynArray::open(self.path(name)).unwrap()
    }
}

#[test]
fn labels_survive_a_save() -> Result<()> {
    let folder = Folder::new();
    let x = field().with_text_coordinate("lat", ["n", "m", "s"]).with_coordinate("height", 2.0);
    for version in [2, 3] {
        x.save(folder.path("x.zarr")).zarr_format(version).overwrite(true).compute()?;
        let back = folder.open("x.zarr");
        assert_eq!((back.name(), back.dimensions()), (Some("t"), x.dimensions()));
        assert_eq!(back.coordinate_names(), ["time", "lat", "height"]);
        assert_eq!(back.attributes()["units"], "K".into());
        assert_eq!(values(&back.sel("time", "2000-01-02").sel("lat", "m")), [4.]);
    }
    Ok(())
}

#[test]
fn members_share_coordinates_that_agree() -> Result<()> {
    let (folder, x) = (Folder::new(), field());
    x.save(folder.path("x.zarr::a")).compute()?;
    (&x * 2).save(folder.path("x.zarr::b")).compute()?;
    let flipped = x.flip("lat").save(folder.path("x.zarr::c")).overwrite(true);
    assert!(cause(flipped.compute()).contains("\"lat\" differs from the stored one"));

    let dataset = Dataset::open(folder.path("x.zarr"))?;
    let sum = dataset.get("a") + dataset.get("b");
    dataset.with("c", sum).with_attribute("title", "sums").save(folder.path("y.zarr")).compute()?;
    let back = Dataset::open(folder.path("y.zarr"))?;
    assert_eq!(Vec::from_iter(back.names()), ["a", "b", "c"]);
    assert_eq!(back.attributes()["title"], "sums".into());
    assert_eq!(values(&back.get("c").sel("lat", 10)), [6., 15.]);
    Ok(())
}

#[test]
fn an_append_looks_for_repeated_labels_within_the_limit() -> Result<()> {
    let folder = Folder::new();
    along("n", DynArray::arange(0, 200_000, 2, DType::I32))
        .save(folder.path("x.zarr"))
        .compute()?;
    let append = |label: i32, memory| {
        let save = along("n", list(&[label])).save(folder.path("x.zarr")).append("n");
        save.compute_on(&Runtime::builder().memory(memory).build()?)
    };
    append(200_000, "4MiB")?;
    assert!(cause(append(4, "4MiB")).contains("raise the limit"));
    assert!(cause(append(4, "16MiB")).contains("already"));
    append(5, "16MiB")
}

#[test]
fn an_append_converts_times_and_checks_the_rest() -> Result<()> {
    let (folder, x) = (Folder::new(), field());
    let append = |array: &DynArray| array.save(folder.path("x.zarr")).append("time").compute();
    let at = |hours: [i32; 2]| {
        x.with_coordinate("time", list(&hours).with_attribute("units", "hours since 2000-01-03"))
    };
    x.save(folder.path("x.zarr")).compute()?;
    append(&at([0, 24]).astype(DType::F64))?;
    for (refused, reason) in [
        (at([48, 60]), "the value 4.5 cannot be stored in \"time\" as int32"),
        (
            at([48, 72]).astype(DType::F64) + 0.1,
            "the value 0.1 cannot be stored in \"t\" as float32",
        ),
        (at([48, 72]).flip("lat"), "\"lat\" differs"),
        (at([48, 72]).isel("lat", ..2), "does not fit"),
        (at([48, 72]).with_attribute("units", "degC"), "units"),
        (x.drop_labels(), "\"time\" must grow too"),
    ] {
        let cause = cause(append(&refused));
        assert!(cause.contains(reason), "{cause}");
    }
    let back = folder.open("x.zarr");
    assert_eq!(values(&back.coordinate("time")), [0., 1., 2., 3.]);
    assert_eq!(values(&back.sel("lat", 10)), [2., 5., 2., 5.]);

    let patch = -x.slice(s![1.., 1..]);
    assert!(cause(patch.save(folder.path("x.zarr")).region([0, 1]).compute()).contains("differs"));
    patch.save(folder.path("x.zarr")).region([1, 1]).compute()?;
    assert_eq!(values(&folder.open("x.zarr").isel("time", 1)), [3., -4., -5.]);
    Ok(())
}

#[test]
fn packing_is_undone_for_each_file_and_refuses_what_it_cannot_hold() -> Result<()> {
    let folder = Folder::new();
    let pack = |data: &[f64], name, scale| {
        list(data).save(folder.path(name)).pack(DType::I16, scale, 100.0).compute()
    };
    pack(&[100.5, 101.3], "1.zarr", 0.5)?;
    pack(&[100.25, f64::NAN], "2.zarr", 0.25)?;
    list(&[8291.75]).save(folder.path("2.zarr")).append(0).compute()?;
    let joined = folder.open("*.zarr").nan_to_num(-1.0, None, None);
    assert_eq!(values(&joined), [100.5, 101.5, 100.25, -1., 8291.75]);
    let raw = OpenOptions::new().raw(true);
    assert_eq!(values(&raw.open(folder.path("2.zarr"))?), [1., -32768., 32767.]);
    assert!(cause(raw.open(folder.path("*.zarr"))).contains("2.zarr: it is not packed as"));

    for outside in [8292.0, -8092.0, f64::INFINITY] {
        assert!(cause(pack(&[outside], "3.zarr", 0.25)).contains("cannot be stored"));
        let append = list(&[outside]).save(folder.path("2.zarr")).append(0);
        assert!(cause(append.compute()).contains("cannot be stored"));
    }
    assert!(!folder.path("3.zarr").exists());
    assert_eq!(folder.open("2.zarr").shape()?, [3]);
    Ok(())
}

#[test]
fn a_packed_array_is_not_unpacked_twice() -> Result<()> {
    let folder = Folder::new();
    list(&[7.5, f64::NAN, 9.]).save(folder.path("a.zarr")).pack(DType::U8, 0.5, 7.0).compute()?;
    for raw in [false, true] {
        let opened = OpenOptions::new().raw(raw).open(folder.path("a.zarr"))?;
        opened.save(folder.path("b.zarr")).overwrite(true).compute()?;
        assert_eq!(values(&folder.open("b.zarr").nan_to_num(-1.0, None, None)), [7.5, -1., 9.]);
    }
    let by_hand = OpenOptions::new().raw(true).open(folder.path("a.zarr"))? * 0.5 + 7;
    by_hand.save(folder.path("c.zarr")).compute()?;
    assert_eq!(values(&folder.open("c.zarr")), [7.5, 134.5, 9.]);
    Ok(())
}

#[test]
fn files_join_in_natural_order_or_by_coordinate() -> Result<()> {
    let folder = Folder::new();
    for (number, year) in [(9, 2001), (10, 2002), (11, 2000)] {
        let x = times(list(&[0, 1]), &format!("days since {year}-01-01"), "noleap");
        (x + number * 10).save(folder.path(&format!("m{number}.zarr"))).compute()?;
    }
    let (pattern, options) = (folder.path("m*.zarr"), OpenOptions::new());
    let natural = options.open(&pattern)?;
    assert_eq!(values(&natural), [90., 91., 100., 101., 110., 111.]);
    assert_eq!(values(&natural.coordinate("time")), [0., 1., 365., 366., -365., -364.]);
    let sorted = options.clone().by_coordinate(true).open_dataset(&pattern)?.get("data");
    assert_eq!(values(&sorted.sel("time", "2000-01-02"..="2001")), [111., 90., 91.]);
    let twice = ["m9.zarr"; 2].map(|name| folder.path(name));
    assert_eq!(options.clone().stack("run").open_all(&twice)?.dimensions(), ["run", "time"]);
    assert!(cause(options.clone().by_coordinate(true).open_all(&twice)).contains("overlaps"));

    times(list(&[0]), "days since 2003-01-01", "360_day")
        .save(folder.path("m12.zarr"))
        .compute()?;
    let error = cause(options.open(&pattern));
    assert!(error.contains("m12.zarr") && error.contains("calendars"), "{error}");
    assert!(cause(options.open(folder.path("*.nc"))).contains("no file matches"));
    along("i", list(&[5])).save(folder.path("m[9].zarr")).compute()?;
    assert_eq!(folder.open("m[9].zarr").dimensions(), ["i"]);
    Ok(())
}

#[test]
fn bounds_count_in_the_units_of_their_time() -> Result<()> {
    let folder = Folder::new();
    for (name, units) in [("1.zarr", "days since 2000-01-01"), ("2.zarr", "days since 2000-02-01")]
    {
        let time = in_units(&[0], units).with_attribute("bounds", "edges");
        let edges =
            DynArray::from_ndarray(ndarray::array![[0, 1]]).with_dimensions(["time", "side"]);
        let dataset = Dataset::new().with("edges", edges.with_coordinate("time", time));
        dataset.save(folder.path(name)).compute()?;
    }
    let expected = [0., 1., 31., 32.];
    assert_eq!(values(&folder.open("?.zarr::edges")), expected);
    assert_eq!(values(&Dataset::open(folder.path("?.zarr"))?.get("edges")), expected);
    let [first, second] = ["1.zarr::edges", "2.zarr::edges"].map(|name| folder.open(name));
    assert_eq!(values(&DynArray::concatenate([&first, &second], 0)), expected);
    let raw = OpenOptions::new().raw(true).open(folder.path("?.zarr::edges"));
    assert!(cause(raw).contains("raw times do not join"));
    second.save(folder.path("1.zarr::edges")).append("time").compute()?;
    assert_eq!(values(&folder.open("1.zarr::edges")), expected);
    Ok(())
}

#[test]
fn an_update_checks_scalar_coordinates() -> Result<()> {
    let folder = Folder::new();
    let at = |level: i32, town: &str| {
        let x = DynArray::zeros([1, 2], DType::F32).with_dimensions(["town", "i"]);
        x.with_text_coordinate("town", [town]).isel("town", 0).with_coordinate("level", level)
    };
    let save = |level, town| at(level, town).save(folder.path("x.zarr"));
    save(500, "Oslo").compute()?;
    for (level, town, name) in
        [(850, "Oslo", "\"level\" differs"), (500, "Rome", "\"town\" differs")]
    {
        assert!(cause(save(level, town).append("i").compute()).contains(name));
        assert!(cause(save(level, town).region([0]).compute()).contains(name));
    }
    save(500, "Oslo").append("i").compute()?;
    assert_eq!(folder.open("x.zarr").shape()?, [4]);

    DynArray::concatenate([at(500, "Oslo"), at(850, "Oslo")], 0)
        .save(folder.path("y.zarr"))
        .compute()?;
    let patch = at(850, "Oslo").save(folder.path("y.zarr"));
    assert!(cause(patch.clone().region([1]).compute()).contains("\"level\" differs"));
    patch.region([2]).compute()
}

#[test]
fn an_append_keeps_missing_times() -> Result<()> {
    let folder = Folder::new();
    let hours = in_units(&[48, i64::MIN], "hours since 2000-01-01");
    let days = in_units(&[1i64], "days since 2000-01-01");
    days.save(folder.path("whole.zarr")).compute()?;
    hours.save(folder.path("whole.zarr")).append(0).compute()?;
    assert_eq!(values(&folder.open("whole.zarr")), [1., 2., i64::MIN as f64]);
    in_units(&[1.], "hours since 2000-01-01").save(folder.path("float.zarr")).compute()?;
    hours.save(folder.path("float.zarr")).append(0).compute()?;
    assert_eq!(values(&folder.open("float.zarr").nan_to_num(9.0, None, None)), [1., 48., 9.]);
    Ok(())
}

#[test]
fn the_units_of_all_files_are_compared() -> Result<()> {
    let folder = Folder::new();
    for (name, array) in [
        ("a1.zarr", list(&[1])),
        ("a2.zarr", in_units(&[2], "K")),
        ("a3.zarr", in_units(&[3], "degC")),
        ("b1.zarr", along("time", list(&[0]))),
        ("b2.zarr", times(list(&[1]), "days since 2000-01-01", "standard")),
    ] {
        array.save(folder.path(name)).compute()?;
    }
    assert!(
        cause(DynArray::open(folder.path("a?.zarr"))).contains("a3.zarr: units \"degC\" differ")
    );
    let error = cause(DynArray::open(folder.path("b?.zarr")));
    assert!(error.contains("b1.zarr") && error.contains("no units"), "{error}");
    Ok(())
}

#[test]
fn text_along_the_joined_axis_is_joined() -> Result<()> {
    let folder = Folder::new();
    let array = r#"{"zarr_format": 2, "shape": [1], "chunks": [1], "dtype": "<U1", "order": "C",
        "compressor": null, "filters": null, "fill_value": null}"#;
    for (name, time, letter) in [("1.zarr", 7, b'b'), ("2.zarr", 3, b'a')] {
        let store = folder.path(name);
        along("time", list(&[time])).save(&store).zarr_format(2).compute()?;
        fs::remove_file(store.join(".zmetadata")).ok();
        fs::create_dir(store.join("note")).unwrap();
        fs::write(store.join("note/.zarray"), array).unwrap();
        fs::write(store.join("note/.zattrs"), r#"{"_ARRAY_DIMENSIONS": ["time"]}"#).unwrap();
        fs::write(store.join("note/0"), [letter, 0, 0, 0]).unwrap();
    }
    let joined = OpenOptions::new().by_coordinate(true).open_dataset(folder.path("?.zarr"))?;
    let linked = joined.map(|array| array.with_attribute("coordinates", "note"));
    linked.save(folder.path("all.zarr")).compute()?;
    assert_eq!(folder.open("all.zarr::data").text_coordinate("note")?, ["a", "b"]);
    let cut = joined.map(|array| array.isel("time", ..1)).save(folder.path("cut.zarr"));
    assert!(cause(cut.compute()).contains("2 in \"note\""));
    Ok(())
}

#[test]
fn files_of_one_time_step_must_be_stacked() -> Result<()> {
    let (folder, x) = (Folder::new(), field());
    x.isel("time", 0).save(folder.path("0.zarr")).compute()?;
    x.isel("time", 1).save(folder.path("1.zarr")).compute()?;
    let pattern = folder.path("?.zarr");
    for error in [cause(DynArray::open(&pattern)), cause(Dataset::open(&pattern))] {
        assert!(error.contains("\"lat\"") && error.contains("stack"), "{error}");
    }
    assert_eq!(values(&(OpenOptions::new().stack("time").open(&pattern)? - x)), [0.; 6]);
    assert_eq!(OpenOptions::new().concatenate("lat").open(&pattern)?.shape()?, [6]);
    Ok(())
}

#[test]
fn a_dimension_of_two_lengths_saves_only_in_a_pyramid() -> Result<()> {
    let folder = Folder::new();
    let short = list(&[1]).with_dimensions(["time"]);
    for long in [along("time", list(&[0, 1])), list(&[0, 1]).with_dimensions(["time"])] {
        let dataset = Dataset::new().with("a", long).with("b", &short);
        let error = cause(dataset.save(folder.path("x.zarr")).compute());
        assert!(error.contains("\"time\" has length 2 in \"a\" and 1 in \"b\""), "{error}");
    }
    let levels = Dataset::new().with("0", list(&[0, 1]).with_dimensions(["time"])).with("1", short);
    let pyramid = levels.with_attribute("multiscales", ndtile::Attribute::Json("[{}]".into()));
    pyramid.save(folder.path("x.zarr")).compute()
}

#[test]
fn the_bounds_of_a_scalar_time_count_in_its_units() -> Result<()> {
    let folder = Folder::new();
    for (name, units) in [("1.zarr", "days since 2000-01-01"), ("2.zarr", "days since 2000-02-01")]
    {
        let time = in_units(&[0], units).with_attribute("bounds", "edges").isel(0, 0);
        let edges = list(&[0, 1]).with_dimensions(["side"]);
        Dataset::new().with("time", time).with("edges", edges).save(folder.path(name)).compute()?;
    }
    let stacked = OpenOptions::new().stack("time").open(folder.path("?.zarr::edges"))?;
    assert_eq!(values(&stacked), [0., 1., 31., 32.]);
    Ok(())
}

#[test]
fn coordinates_agree_only_in_the_same_units() -> Result<()> {
    let folder = Folder::new();
    let at = |units| {
        let x = DynArray::zeros([1, 1], DType::F32).with_dimensions(["run", "level"]);
        x.with_coordinate("level", in_units(&[500], units))
    };
    let (ours, theirs) = (at("hPa"), at("Pa"));
    ours.save(folder.path("x.zarr")).compute()?;
    for error in [
        cause(DynArray::concatenate([&ours, &theirs], "run").compute()),
        cause((&ours + &theirs).compute()),
        cause(theirs.save(folder.path("x.zarr")).append("run").compute()),
        cause(theirs.save(folder.path("x.zarr::b")).compute()),
    ] {
        assert!(error.contains("\"level\" differ"), "{error}");
    }
    at("millibar").save(folder.path("x.zarr")).append("run").compute()
}

#[test]
#[cfg(feature = "hdf5")]
fn an_open_array_outlives_saves_into_its_file() -> Result<()> {
    let folder = Folder::new();
    // Large enough to be changed in place.
    let ones = DynArray::ones([1 << 20], DType::F64).rechunk([1 << 14]);
    ones.save(folder.path("x.h5::a")).codec(ndtile::Codec::None).compute()?;
    let a = folder.open("x.h5::a");
    (a.isel(0, ..3) * 2).save(folder.path("x.h5::b")).compute()?;
    let b = folder.open("x.h5::b");
    b.save(folder.path("x.h5::a")).append(0).compute()?;
    (&b + 1).save(folder.path("x.h5::b")).overwrite(true).compute()?;
    assert_eq!(values(&a.isel(0, -2..)), [1., 1.]);
    assert_eq!(values(&folder.open("x.h5::a").isel(0, -4..)), [1., 2., 2., 2.]);
    assert_eq!(values(&folder.open("x.h5::b")), [3.; 3]);
    // It has the old values for as long as the old file is open, and never the new ones.
    match b.cast::<f64>().sum().compute() {
        Ok(sum) => assert_eq!(sum, 6.0),
        Err(error) => assert!(error.to_string().contains("open it again"), "{error}"),
    }
    Ok(())
}
