//! Zarr groups: what joins one, and when one may be replaced.

use serde_json::Value as Json;

use super::writing::*;
use super::*;

/// The array `name` along the axis `x`, with that coordinate.
fn labelled(form: Form, group: &str, name: &str) -> Contents {
    let along_x = |name: &str| ArraySpec {
        dimensions: vec!["x".into()],
        is_coordinate: name == "x",
        ..spec(name, &[3], DType::F64)
    };
    Contents { group: group.into(), ..contents(form, [along_x(name), along_x("x")]) }
}

fn save(path: &Path, contents: &Contents, value: f64, options: &WriteOptions) -> Result<()> {
    publish(stage_all(path, contents, &[value; 3], options))
}

fn for_each_version(test: impl Fn(&Path, &WriteOptions)) {
    for zarr_v2 in [false, true] {
        test(
            &tempfile::tempdir().unwrap().path().join("a.zarr"),
            &WriteOptions { zarr_v2, ..KEEP },
        );
    }
}

/// The shape that the root's consolidated metadata gives an array.
fn consolidated_shape(path: &Path, name: &str) -> Json {
    let load =
        |name| Some(serde_json::from_slice::<Json>(&fs::read(path.join(name)).ok()?).unwrap());
    match load(".zmetadata") {
        Some(v2) => v2["metadata"][format!("{name}/.zarray")]["shape"].clone(),
        None => {
            load("zarr.json").unwrap()["consolidated_metadata"]["metadata"][name]["shape"].clone()
        }
    }
}

#[test]
fn a_member_keeps_its_siblings_and_their_coordinates() {
    for_each_version(|path, options| {
        let both = [("a", 1.0), ("b", 2.0)].map(|(name, value)| {
            stage_all(path, &labelled(Form::Members, "", name), &[value; 3], options)
        });
        both.into_iter().try_for_each(publish).unwrap();
        let b = labelled(Form::Members, "", "b");
        assert_fails(save(path, &b, 3.0, &KEEP), "b: already exists");
        save(path, &b, 4.0, &REPLACE).unwrap();
        save(path, &labelled(Form::Members, "g/h", "c"), 5.0, &KEEP).unwrap();
        for (name, value) in [("a", 1.0), ("x", 1.0), ("b", 4.0), ("g/h/c", 5.0), ("g/h/x", 5.0)] {
            assert_eq!(read(path, name).unwrap(), [value; 3]);
            assert_eq!(consolidated_shape(path, name)[0], 3);
        }
        assert_eq!(list_arrays(path).unwrap().len(), 5);
        assert_fails(save(path, &labelled(Form::Members, "", "g"), 0.0, &REPLACE), "a group");
        assert_fails(
            save(path, &labelled(Form::Members, "a", "d"), 0.0, &REPLACE),
            "a is an array",
        );
        assert!(siblings(path).is_empty());
    });
}

#[test]
fn a_group_is_replaced_only_if_no_other_array_is_lost() {
    for_each_version(|path, options| {
        let a = labelled(Form::Group, "", "a");
        save(path, &a, 1.0, options).unwrap();
        assert_fails(save(path, &a, 2.0, options), "already exists");
        assert_fails(
            save(path, &labelled(Form::Group, "", "b"), 2.0, &REPLACE),
            "another array, a",
        );
        save(path, &contents(Form::Group, [spec("a", &[3], DType::F64)]), 3.0, &REPLACE).unwrap();
        assert_eq!(read(path, "").unwrap(), [3.0; 3]);
        save(path, &labelled(Form::Members, "g", "b"), 4.0, &KEEP).unwrap();
        assert_fails(save(path, &a, 5.0, &REPLACE), "another array, g/b");
    });
}

#[test]
fn an_append_grows_every_array_and_the_consolidated_metadata() {
    for_each_version(|path, options| {
        let mut contents = labelled(Form::Group, "", "a");
        save(path, &contents, 1.0, options).unwrap();
        contents.arrays.iter_mut().for_each(|array| array.placement = Placement::Append(0));
        save(path, &contents, 2.0, &KEEP).unwrap();
        for name in ["a", "x"] {
            assert_eq!(read(path, name).unwrap(), [1.0, 1.0, 1.0, 2.0, 2.0, 2.0]);
            assert_eq!(consolidated_shape(path, name)[0], 6);
        }
    });
}

#[test]
fn names_that_zarr_cannot_hold_are_refused() {
    for_each_version(|path, options| {
        let names =
            ["..", "", "a/b", "a\\b", "zarr.json", ".zattrs", "__a", "x"].map(|it| ("", it));
        for (group, name) in names.into_iter().chain([("g/../..", "a"), ("g//h", "a")]) {
            assert_fails(
                save(path, &labelled(Form::Members, group, name), 0.0, options),
                "cannot name",
            );
        }
        assert!(!path.exists() && siblings(path).is_empty());
    });
}
