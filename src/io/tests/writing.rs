//! Round trips, and what becomes of an existing output.

use super::*;
use crate::types::Number;

const NAMES: &[&str] = &[
    "a.npy",
    #[cfg(feature = "zarr")]
    "a.zarr",
];
pub(super) const KEEP: WriteOptions =
    WriteOptions { overwrite: false, codec: None, zarr_v2: false, shards: None };
pub(super) const REPLACE: WriteOptions =
    WriteOptions { overwrite: true, codec: None, zarr_v2: false, shards: None };

/// A new array in chunks of 2 along each axis.
pub(super) fn spec(name: &str, shape: &[usize], dtype: DType) -> ArraySpec {
    ArraySpec {
        name: name.into(),
        shape: shape.into(),
        dtype,
        chunk: shape.iter().map(|_| 2).collect(),
        dimensions: Vec::new(),
        attributes: Attributes::default(),
        is_coordinate: false,
        placement: Placement::New,
    }
}

pub(super) fn contents(form: Form, arrays: impl Into<Vec<ArraySpec>>) -> Contents {
    let (group, attributes, texts) = Default::default();
    Contents { form, group, attributes, subgroups: Vec::new(), arrays: arrays.into(), texts }
}

/// Writes `values` to each array, every chunk from a thread of its own, and publishes nothing.
pub(super) fn stage_all(
    path: &Path,
    contents: &Contents,
    values: &[f64],
    options: &WriteOptions,
) -> Result<Vec<Box<dyn Sink>>> {
    let write = |(target, spec): (&std::sync::Arc<dyn Target>, &ArraySpec)| {
        let TargetInfo { chunk, offset, scratch_bytes: room, .. } = target.info();
        let (sink, chunk) = (target.begin()?, chunk.as_ref().unwrap_or(&spec.chunk));
        let end_of = |axis: usize, start: usize| {
            let offset = offset.get(axis).copied().unwrap_or(0);
            (offset + start + 1).next_multiple_of(chunk[axis]) - offset
        };
        let put = |region: Region| {
            let element = |at| Value::new(Number::Float(values[at]), spec.dtype).bytes().to_vec();
            let offsets = offsets(&region, &row_major_strides(&spec.shape));
            let data: Vec<u8> = offsets.into_iter().flat_map(element).collect();
            sink.write(&region, &data, bytes_of(&mut dirty(*room), *room))
        };
        std::thread::scope(|scope| {
            Region::whole(&spec.shape).split(end_of, |region| {
                let region = region.clone();
                scope.spawn(|| put(region).unwrap());
                Result::<()>::Ok(())
            })
        })?;
        Ok(sink)
    };
    targets(path, contents, options)?.iter().zip(&contents.arrays).map(write).collect()
}

pub(super) fn publish(sinks: Result<Vec<Box<dyn Sink>>>) -> Result<()> {
    sinks?.into_iter().try_for_each(Sink::publish)
}

fn stage(
    path: &Path,
    shape: &[usize],
    dtype: DType,
    values: &[f64],
    options: &WriteOptions,
) -> Result<Box<dyn Sink>> {
    Ok(stage_all(path, &contents(Form::Bare, [spec("", shape, dtype)]), values, options)?.remove(0))
}

fn stage_vector(path: &Path, values: &[f64], options: &WriteOptions) -> Result<Box<dyn Sink>> {
    stage(path, &[values.len()], DType::F64, values, options)
}

fn save(path: &Path, values: &[f64], options: &WriteOptions) -> Result<()> {
    stage_vector(path, values, options)?.publish()
}

/// Runs `test` on a path in an empty directory, once for each format.
pub(super) fn for_each_format(test: impl Fn(&Path)) {
    for name in NAMES {
        test(&tempfile::tempdir().unwrap().path().join(name));
    }
}

pub(super) fn siblings(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(path.parent().unwrap()).unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|other| other != path).collect()
}

/// Leaves the stage of a write as a killed process would: in place, and unlocked.
fn abandon(path: &Path, sink: Box<dyn Sink>) -> PathBuf {
    let live = siblings(path).pop().unwrap();
    let dead = PathBuf::from(format!("{}-dead", live.display()));
    fs::create_dir(&dead).unwrap();
    let name = if live.join("open").exists() { "open/new" } else { "new" };
    fs::rename(live.join(name), dead.join("new")).unwrap();
    fs::write(dead.join("lock"), "").unwrap();
    drop(sink);
    dead
}

#[test]
fn every_dtype_shape_and_codec_round_trips() {
    let codecs = [Codec::None, Codec::BloscLz4, Codec::Zstd, Codec::Gzip].into_iter().cycle();
    let shapes = [&SHAPE[..], &[], &[3, 0], &[5], &[1, 4]].into_iter().cycle();
    for_each_format(|path| {
        let cases = DType::ALL.into_iter().cycle().zip(codecs.clone()).zip(shapes.clone());
        for ((dtype, codec), shape) in cases.take(20) {
            let values = &ramp(dtype, volume(shape) + 1)[1..];
            let options = WriteOptions { codec: Some(codec), ..REPLACE };
            stage(path, shape, dtype, values, &options).unwrap().publish().unwrap();
            let source = open(path, None).unwrap().source;
            assert_eq!((source.info().dtype, &source.info().shape[..]), (dtype, shape));
            assert_eq!(read_in_steps(&*source, 3).unwrap(), values);
        }
        assert!(siblings(path).is_empty());
    });
}

#[test]
fn negative_zero_survives() {
    for_each_format(|path| {
        save(path, &[0.0, 0.0, -0.0, -0.0, -0.0], &KEEP).unwrap();
        assert_same(&read(path, "").unwrap(), &[0.0, 0.0, -0.0, -0.0, -0.0]);
    });
}

#[test]
fn an_existing_output_needs_overwrite_even_if_it_appears_late() {
    for_each_format(|path| {
        let late = stage_vector(path, &[2.0], &KEEP).unwrap();
        save(path, &[1.0], &KEEP).unwrap();
        assert_fails(stage_vector(path, &[3.0], &KEEP), "already exists");
        assert_fails(late.publish(), "already exists");
        assert_eq!(read(path, "").unwrap(), [1.0]);
        assert!(siblings(path).is_empty());
    });
}

#[test]
fn an_input_stays_whole_until_its_replacement_is_published() {
    for_each_format(|path| {
        save(path, &[1.0, 2.0, 3.0], &KEEP).unwrap();
        let input = open(path, None).unwrap().source;
        drop(stage_vector(path, &[0.0], &REPLACE).unwrap());
        assert!(siblings(path).is_empty());
        let sink = stage_vector(path, &[20.0, 40.0, 60.0], &REPLACE).unwrap();
        assert_eq!(read_in_steps(&*input, 2).unwrap(), [1.0, 2.0, 3.0]);
        sink.publish().unwrap();
        assert_eq!(read(path, "").unwrap(), [20.0, 40.0, 60.0]);
        // The old handle never gives the new values under the old metadata.
        match read_in_steps(&*input, 2) {
            Ok(values) => assert_eq!(values, [1.0, 2.0, 3.0]),
            failed => assert_fails(failed, "replaced after it was opened"),
        }
    });
}

#[test]
fn a_dead_writers_stage_is_removed_and_a_live_ones_is_not() {
    for_each_format(|path| {
        let dead = abandon(path, stage_vector(path, &[1.0], &KEEP).unwrap());
        let live = stage_vector(path, &[2.0], &REPLACE).unwrap();
        assert!(!dead.exists());
        save(path, &[3.0], &KEEP).unwrap();
        live.publish().unwrap();
        assert_eq!(read(path, "").unwrap(), [2.0]);
        assert!(siblings(path).is_empty());
    });
}

#[test]
fn a_replacement_killed_between_two_renames_is_undone() {
    for_each_format(|path| {
        save(path, &[1.0], &KEEP).unwrap();
        let dead = abandon(path, stage_vector(path, &[2.0], &REPLACE).unwrap());
        fs::rename(path, dead.join("old")).unwrap();
        assert_fails(save(path, &[3.0], &KEEP), "already exists");
        assert_eq!(read(path, "").unwrap(), [1.0]);
        assert!(siblings(path).is_empty());
    });
}

#[cfg(unix)]
#[test]
fn a_private_output_stays_private() {
    use std::os::unix::fs::PermissionsExt;
    for_each_format(|path| {
        save(path, &[1.0], &KEEP).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o700)).unwrap();
        save(path, &[2.0], &REPLACE).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    });
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through_with_ordinary_permissions() {
    for_each_format(|link| {
        let real = link.with_file_name("real");
        std::os::unix::fs::symlink("real", link).unwrap();
        save(link, &[1.0], &KEEP).unwrap();
        assert_fails(save(link, &[2.0], &KEEP), "already exists");
        save(&link.join(""), &[3.0], &REPLACE).unwrap();
        assert!(link.is_symlink());
        assert_eq!(read(&real, "").unwrap(), [3.0]);

        let plain = link.with_file_name("plain");
        if real.is_dir() { fs::create_dir(&plain) } else { fs::write(&plain, "") }.unwrap();
        assert_eq!(real.metadata().unwrap().permissions(), plain.metadata().unwrap().permissions());
    });
}

#[test]
fn a_directory_that_is_not_one_array_is_never_replaced() {
    for_each_format(|path| {
        fs::create_dir(path).unwrap();
        fs::write(path.join("notes"), "").unwrap();
        assert_fails(save(path, &[1.0], &REPLACE), "refusing to replace a directory");
        for metadata in [r#"{"node_type": "group"}"#, r#"{"node_type": "array", "shape": []}"#] {
            fs::write(path.join("zarr.json"), metadata).unwrap();
            assert_fails(save(path, &[1.0], &REPLACE), "refusing to replace");
        }
        assert!(path.join("notes").exists() && siblings(path).is_empty());
    });
}

#[test]
fn a_bad_destination_is_named() {
    for_each_format(|path| {
        assert_fails(save(&path.with_extension("csv"), &[1.0], &KEEP), "must end in .zarr");
        let nested = path.join(path.file_name().unwrap());
        assert_fails(save(&nested, &[1.0], &KEEP), &format!("{}: ", nested.display()));
        assert!(!path.exists() && siblings(path).is_empty());
    });
}
