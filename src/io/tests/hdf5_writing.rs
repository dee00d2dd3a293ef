//! Writes HDF5 and NetCDF-4 as the engine would, and reads them back.

use super::*;
use crate::io::container::Container;
use crate::io::hdf5::Hdf5File;

fn spec(name: &str, shape: &[usize], dtype: DType, dimensions: &[&str]) -> ArraySpec {
    ArraySpec {
        name: name.into(),
        shape: shape.into(),
        dtype,
        chunk: shape.iter().map(|_| 2).collect(),
        dimensions: dimensions.iter().map(|&name| name.into()).collect(),
        attributes: Attributes::default(),
        is_coordinate: dimensions == [name],
        placement: Placement::New,
    }
}

fn placed(name: &str, shape: &[usize], dtype: DType, placement: Placement) -> Contents {
    contents(Form::Members, [ArraySpec { placement, ..spec(name, shape, dtype, &[]) }])
}

fn contents<const N: usize>(form: Form, arrays: [ArraySpec; N]) -> Contents {
    let (group, attributes) = (String::new(), Attributes::default());
    Contents {
        form,
        group,
        attributes,
        subgroups: Vec::new(),
        arrays: arrays.into(),
        texts: Vec::new(),
    }
}

fn overwrite() -> WriteOptions {
    WriteOptions { overwrite: true, ..WriteOptions::default() }
}

/// Writes a ramp into each array, every chunk from a thread of its own, and publishes nothing.
fn stage(path: &Path, contents: &Contents, options: &WriteOptions) -> Result<Vec<Box<dyn Sink>>> {
    let mut sinks = Vec::new();
    for (target, array) in targets(path, contents, options)?.iter().zip(&contents.arrays) {
        let (sink, info) = (target.begin()?, target.info());
        let values = ramp(array.dtype, volume(&array.shape));
        let end_of = |axis: usize, at: usize| {
            let (len, offset) = (info.chunk.as_ref().map_or(2, |it| it[axis]), info.offset[axis]);
            (at + offset + 1).next_multiple_of(len) - offset
        };
        let write = |region: Region| {
            let element = |at: usize| Value::new(values[at].into(), array.dtype).bytes().to_vec();
            let places = offsets(&region, &row_major_strides(&array.shape));
            let bytes: Vec<u8> = places.into_iter().flat_map(element).collect();
            let (mut data, mut scratch) = (dirty(bytes.len()), dirty(info.scratch_bytes));
            let data = bytes_of(&mut data, bytes.len());
            data.copy_from_slice(&bytes);
            sink.write(&region, data, bytes_of(&mut scratch, info.scratch_bytes))
        };
        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            Region::whole(&array.shape).split(end_of, |region| {
                let region = region.clone();
                threads.push(scope.spawn(|| write(region)));
                Result::<()>::Ok(())
            })?;
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        sinks.push(sink);
    }
    Ok(sinks)
}

fn publish(sinks: Vec<Box<dyn Sink>>) -> Result<()> {
    sinks.into_iter().try_for_each(|sink| sink.publish())
}

fn save(path: &Path, contents: &Contents) -> Result<()> {
    publish(stage(path, contents, &overwrite())?)
}

/// `old`, of shape `SHAPE`, with a ramp written into `region`.
fn patched(mut old: Vec<f64>, region: &Region) -> Vec<f64> {
    let places = offsets(region, &row_major_strides(&SHAPE));
    places.into_iter().zip(ramp(DType::I32, 105)).for_each(|(at, value)| old[at] = value);
    old
}

#[test]
fn every_dtype_and_codec_survives() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("x.h5");
    let codecs = [Codec::None, Codec::Gzip, Codec::Zstd, Codec::BloscLz4].map(Some);
    for (dtype, codec) in DType::ALL.into_iter().zip(codecs.into_iter().chain([None]).cycle()) {
        let bare = contents(Form::Bare, [spec("data", &SHAPE, dtype, &[])]);
        publish(stage(&path, &bare, &WriteOptions { codec, ..overwrite() }).unwrap()).unwrap();
        assert_ramp(&path, "", dtype, Access::Chunks);
        let (written, plain) = (&list_arrays(&path).unwrap()[0], ["shuffle", "gzip"]);
        assert_eq!(written.shape, SHAPE);
        assert!(codec.is_some() || written.codecs == plain);
    }
    save(&path, &contents(Form::Bare, [spec("data", &[], DType::F32, &[])])).unwrap();
    assert_eq!(read(&path, "").unwrap(), [0.0]);
}

#[test]
fn labels_survive() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["x.h5", "x.nc"] {
        let mut data = spec("t", &SHAPE, DType::F32, &["city", "", "x"]);
        let attributes = [
            ("units", Attribute::Text("K".into())),
            ("empty", Attribute::Text(String::new())),
            ("sign", Attribute::Text("°".into())),
            ("flags", Attribute::Texts(vec!["low".into(), "high".into()])),
            ("range", Attribute::Numbers(vec![Value::of(1i16), Value::of(2i16)])),
            ("_FillValue", Attribute::Numbers(vec![Value::of(-1f32)])),
        ];
        data.attributes.0.extend(attributes.map(|(name, value)| (name.into(), value)));
        let mut group = contents(Form::Group, [data.clone(), spec("x", &[7], DType::I64, &["x"])]);
        let values = ["Oslo", "Zürich", ""].map(String::from).to_vec();
        group.texts.push(TextSpec { name: "city".into(), dimension: "city".into(), values });
        (group.group, group.attributes) = ("a/b".into(), data.attributes.clone());
        let path = directory.path().join(name);
        save(&path, &group).unwrap();

        assert_ramp(&path, "", DType::F32, Access::Chunks);
        let file = Hdf5File::new(&path, true).unwrap();
        assert_eq!(file.dimensions("a/b/t").unwrap(), data.dimensions);
        assert_eq!(file.array("a/b/t").unwrap().unwrap().1, data.attributes);
        assert_eq!(file.group_attributes("a/b").unwrap(), data.attributes);
        assert_eq!(file.strings("a/b/city").unwrap().unwrap(), group.texts[0].values);
    }
}

#[test]
fn siblings_stay_and_are_never_replaced_wholesale() {
    for (name, sibling) in [("layouts.h5", "checked"), ("files/old.nc", "short")] {
        let (directory, path) = scratch_copy(name);
        let before = list_arrays(&path).unwrap();
        for (dtype, len) in [(DType::I8, 4), (DType::F64, 6)] {
            let member = spec("b", &[len, 7], dtype, &["own", "x"]);
            save(&path, &contents(Form::Members, [member])).unwrap();
            assert_ramp(&path, "b", dtype, Access::Chunks);
        }
        let mut after = list_arrays(&path).unwrap();
        assert_eq!(after.remove(0).dimensions, ["own", "x"]);
        assert_eq!(after, before);
        assert_eq!(read(&path, sibling).unwrap(), ramp(DType::I32, 105));

        let member = contents(Form::Members, [spec("b", &[8], DType::I8, &["x"])]);
        assert_fails(stage(&path, &member, &WriteOptions::default()), "t::b: already exists");
        save(&path, &contents(Form::Members, [spec("c", &[7], DType::I8, &["x"])])).unwrap();
        assert_fails(save(&path, &member), "the dimension has length 7, not 8");
        let whole = directory.path().join("whole.h5");
        fs::rename(&path, &whole).unwrap();
        assert_fails(save(&whole, &Contents { form: Form::Bare, ..member }), "holds other arrays");
    }
}

#[test]
fn a_stored_coordinate_is_left_alone() {
    let (_directory, path) = scratch_copy("files/scales.h5");
    let x = spec("x", &[7], DType::I64, &["x"]);
    let group = Contents { group: "run".into(), ..contents(Form::Members, [x.clone()]) };
    assert_fails(save(&path, &group), "with other values");
    let data = Contents { arrays: vec![ArraySpec { is_coordinate: false, ..x }], ..group };
    assert_fails(save(&path, &data), "it is a coordinate of run/data");
    assert_eq!(fs::read(&path).unwrap(), fs::read(fixture("files/scales.h5")).unwrap());
}

#[test]
fn a_region_is_exact_in_any_layout() {
    let (_directory, path) = scratch_copy("layouts.h5");
    save(&path, &contents(Form::Members, [spec("own", &SHAPE, DType::I16, &[])])).unwrap();
    let region = Region::from_iter([0..3, 1..5, 1..6]);
    for (name, dtype) in [
        ("own", DType::I16),
        ("checked", DType::I32),
        ("chunked", DType::U16),
        ("compact", DType::I8),
        ("group/contiguous", DType::F64),
    ] {
        let (group, last) = name.rsplit_once('/').unwrap_or(("", name));
        let part = placed(last, &region.len, dtype, Placement::Region(region.start.clone()));
        save(&path, &Contents { group: group.into(), ..part }).unwrap();
        assert_eq!(read(&path, name).unwrap(), patched(ramp(dtype, 105), &region), "{name}");
    }
    let longer = placed("checked", &SHAPE, DType::I32, Placement::Append(0));
    assert_fails(save(&path, &longer), "it was not created to grow");
}

#[test]
fn any_axis_grows_even_an_empty_one() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("x.nc");
    for (axis, first) in [(0, 0), (0, 1), (1, 3), (2, 0), (2, 4)] {
        let (mut head, mut tail) = (Region::whole(&SHAPE), Region::whole(&SHAPE));
        head.set_range(axis, 0..first);
        tail.set_range(axis, first..SHAPE[axis]);
        save(&path, &contents(Form::Bare, [spec("a", &head.len, DType::I32, &[])])).unwrap();
        save(&path, &placed("a", &tail.len, DType::I32, Placement::Append(axis))).unwrap();
        assert_eq!(read(&path, "").unwrap(), patched(patched(vec![0.0; 105], &head), &tail));
    }
}

#[test]
fn an_unpublished_write_changes_nothing() {
    let (directory, path) = scratch_copy("layouts.h5");
    let part = placed("checked", &[2, 2, 2], DType::I32, Placement::Region([1, 1, 1][..].into()));
    let sinks = stage(&path, &part, &overwrite()).unwrap();
    assert_eq!(fs::read(&path).unwrap(), fs::read(fixture("layouts.h5")).unwrap());
    drop(sinks);
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[test]
fn writes_that_overlap_in_time_lose_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("x.nc");
    let begin = |contents: Contents| stage(&path, &contents, &WriteOptions::default()).unwrap();
    let x = spec("x", &[7], DType::U8, &["x"]);
    let member = |name| [spec(name, &SHAPE, DType::I32, &["z", "y", "x"]), x.clone()];
    for sinks in ["a", "b"].map(|name| begin(contents(Form::Members, member(name)))) {
        publish(sinks).unwrap();
    }
    assert_ramp(&path, "a", DType::I32, Access::Chunks);
    assert_ramp(&path, "b", DType::I32, Access::Chunks);
    let [first, second] =
        [(); 2].map(|()| begin(placed("a", &SHAPE, DType::I32, Placement::Append(0))));
    publish(first).unwrap();
    assert_fails(publish(second), "another write changed the same array");
}
