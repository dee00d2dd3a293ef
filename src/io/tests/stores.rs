//! The stores in `data/stores.json`: codecs, text, times and attributes by zarr-python.

use serde_json::Value as Json;

use super::*;
use crate::io::container::Container;
use crate::io::zarr::Hierarchy;

/// Writes the stores out. They last as long as the directory.
pub(super) fn unpack() -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    let packed: Json = serde_json::from_slice(&fs::read(fixture("stores.json")).unwrap()).unwrap();
    for (key, content) in packed.as_object().unwrap() {
        let from_hex = |hex: &str| {
            let byte = |at: usize| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
            (0..hex.len()).step_by(2).map(byte).collect()
        };
        let path = directory.path().join(key);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.as_str().map_or(content.to_string().into_bytes(), from_hex))
            .unwrap();
    }
    directory
}

/// Reads an array in strict mode.
pub(super) fn read_strictly(path: &Path) -> Result<Vec<f64>> {
    read_in_steps(&*Hierarchy::new(path, true)?.array("")?.unwrap().0, usize::MAX)
}

#[test]
fn every_codec_reads() {
    let stores = unpack();
    for (store, count) in [("codecs2", 17), ("codecs3", 18)] {
        let path = stores.path().join(store);
        let entries = list_arrays(&path).unwrap();
        assert_eq!(entries.len(), count);
        for ArrayInfo { name, shape, .. } in entries {
            let expected = ramp(DType::U8, volume(&shape));
            assert_eq!(read(&path, &name).unwrap(), expected, "{store}/{name}");
        }
    }
}

#[test]
fn filters_round_as_numpy_does() {
    let stores = unpack();
    let group = Hierarchy::new(&stores.path().join("rounding"), false).unwrap();
    for name in ["delta", "scaled", "scaled_floats"] {
        let (source, attributes) = group.array(name).unwrap().unwrap();
        let expected: Vec<_> =
            attributes.numbers("read").iter().map(|v| v.number().to_f64()).collect();
        assert_same(&read_in_steps(&*source, 1).unwrap(), &expected);
    }
}

#[test]
fn damage_under_any_codec_is_an_error() {
    let stores = unpack();
    let path = stores.path().join("codecs2");
    for ArrayInfo { name, .. } in list_arrays(&path).unwrap() {
        let chunk = path.join(&name).join("0.0");
        let whole = fs::read(&chunk).unwrap();
        for len in [0, 3, whole.len() / 2, whole.len() - 1] {
            fs::write(&chunk, &whole[..len]).unwrap();
            assert_fails(read(&path, &name), &format!("{name}, chunk 0.0: "));
        }
        if name.contains("32") {
            fs::write(&chunk, whole).unwrap();
            edit(&chunk, |bytes| bytes[99] ^= 1);
            assert_fails(read(&path, &name), "checksum mismatch");
        }
    }
}

#[test]
fn unknown_codecs_and_absurd_sizes_are_refused() {
    let stores = unpack();
    let altered = |key: &str, old, new| {
        let path = stores.path().join(key);
        replace(&path, old, new);
        path.parent().unwrap().to_owned()
    };
    let path = altered("codecs2/Delta/.zarray", "zlib", "lzma");
    assert_fails(open(&path, None), "Delta: codec lzma is not supported");
    let path = altered("codecs2/AsType/.zarray", "<f8", "<c8");
    assert_fails(open(&path, None), "codec astype is not supported as");
    let path = altered("codecs3/nested/zarr.json", "[9,31]}}", "[900000,310000]}}");
    assert_fails(open(&path, None), "past the limit of 2^24");
    for (key, old, new) in [
        ("labels2/wide/.zarray", "U4", "U99999999999"),
        ("labels2/prefixed/.zarray", "[5]", "[99999999999]"),
    ] {
        let hierarchy = Hierarchy::new(&altered(key, old, new), false).unwrap();
        assert_fails(hierarchy.strings(""), "past the limit of 64 MiB");
    }
}

#[test]
fn strict_mode_refuses_absent_chunks() {
    assert_fails(read_strictly(&fixture("v3.zarr/sparse")), "c/0: an inner chunk is absent");
    for array in ["v3.zarr/raw", "v3.zarr/blosc"] {
        let (_directory, path) = scratch_copy(array);
        assert_eq!(read_strictly(&path).unwrap(), ramp(DType::U8, volume(&SHAPE)));
        fs::remove_file(path.join("c/0/1/0")).unwrap();
        assert_fails(read_strictly(&path), "chunk c/0/1/0: the chunk is absent");
    }
}

#[test]
fn text_times_and_attributes_read() {
    let stores = unpack();
    for store in ["labels2", "labels3"] {
        let path = stores.path().join(store);
        let group = Hierarchy::new(&path, false).unwrap();
        for name in ["wide", "narrow", "prefixed"] {
            assert_eq!(group.strings(name).unwrap().unwrap(), ["", "a", "déjà", "", ""], "{name}");
        }
        assert_eq!([group.strings("dates").unwrap(), group.strings("none").unwrap()], [None, None]);

        let attributes = |name| group.array(name).unwrap().unwrap().1;
        assert_eq!(read(&path, "dates").unwrap(), [48.0, -24.0, i64::MIN as f64]);
        assert_eq!(attributes("dates").text("units"), Some("hours since 1970-01-01"));
        assert_eq!(read(&path, "spans").unwrap(), [1.0, 2.0]);
        assert_eq!(attributes("spans").text("units"), Some("10 seconds"));

        let found = group.group_attributes("").unwrap();
        assert_eq!(found.0["names"], Attribute::Texts(vec!["a".into(), "b".into()]));
        assert_eq!(found.0["nested"], Attribute::Json(r#"{"on":true}"#.into()));
        assert_eq!(found.numbers("range"), [Value::of(0.0), Value::of(2.5)]);

        assert_eq!(group.dimensions("image/0").unwrap(), ["y", "x"]);
        assert_eq!(list_arrays(path.join("image/0")).unwrap()[0].dimensions, ["y", "x"]);
    }
    let named = Hierarchy::new(&fixture("v2.zarr"), false).unwrap().array("fill_seven").unwrap();
    assert_eq!(named.unwrap().1.0.keys().collect::<Vec<_>>(), ["_FillValue"]);
}
