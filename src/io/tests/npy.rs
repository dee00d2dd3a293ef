//! Files that NumPy wrote, whole and damaged.

use super::*;

#[test]
fn every_version_order_and_width_reads() {
    for (name, dtype, column_major) in [
        ("big_endian_v2", DType::I32, false),
        ("bool", DType::Bool, false),
        ("fortran_v3", DType::F64, true),
        ("half", DType::F32, false),
        ("empty", DType::F64, false),
    ] {
        let path = fixture(&format!("npy/{name}.npy"));
        assert_ramp(&path, "", dtype, Access::Ranges { column_major });
    }
    assert_eq!(read(&fixture("npy/scalar.npy"), "").unwrap(), [42.0]);
    assert_eq!(list_arrays(fixture("npy/fortran_v3.npy")).unwrap()[0].shape[..], SHAPE);
    assert_eq!(open(&fixture("npy/empty.npy"), None).unwrap().source.info().chunk[..], [3, 1]);
}

#[test]
fn any_byte_but_zero_is_true() {
    let (_directory, path) = scratch_copy("npy/bool.npy");
    edit(&path, |bytes| *bytes.last_mut().unwrap() = 200);
    assert_eq!(read(&path, "").unwrap().last(), Some(&1.0));
}

#[test]
fn a_structured_array_lists_but_does_not_open() {
    let path = fixture("npy/structured.npy");
    let entry = &list_arrays(&path).unwrap()[0];
    assert_eq!((&entry.shape[..], entry.dtype.as_str()), (&[2][..], "structured"));
    assert_fails(open(&path, None), "dtype structured is not supported");
}

#[test]
fn a_damaged_file_fails_at_open() {
    let damaged = |damage: &dyn Fn(&Path), expected| {
        let (_directory, path) = scratch_copy("npy/big_endian_v2.npy");
        damage(&path);
        assert_fails(open(&path, None), expected);
    };
    damaged(&|path| edit(path, |bytes| bytes.truncate(547)), "truncated: 547 bytes of 548");
    damaged(&|path| edit(path, |bytes| bytes.truncate(40)), "truncated");
    damaged(&|path| edit(path, |bytes| bytes[11] = 0x7f), "past the limit");
    damaged(&|path| edit(path, |bytes| bytes[6] = 9), "version 9");
    damaged(&|path| replace(path, "(3,", "(x,"), "malformed");
    let (old, absurd) = ("(3, 5, 7), }                  ", "(9999999999999, 99999999999),}");
    damaged(&|path| replace(path, old, absurd), "past the limit");
}
