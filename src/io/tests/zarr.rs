//! Arrays that zarr-python and xarray wrote, whole and damaged.

use super::*;

#[test]
fn every_chain_reads() {
    let (v2, v3) = (fixture("v2.zarr"), fixture("v3.zarr"));
    let rows = Access::Ranges { column_major: false };
    assert_ramp(&v2, "blosc_fortran", DType::F64, Access::Chunks);
    assert_ramp(&v2, "bz2", DType::I16, Access::Chunks);
    assert_ramp(&v2, "raw_fortran", DType::U32, Access::Ranges { column_major: true });
    assert_ramp(&v2, "zlib", DType::F32, Access::Chunks);
    assert_ramp(&v3, "blosc", DType::F32, Access::Chunks);
    assert_ramp(&v3, "gzip", DType::Bool, Access::Chunks);
    assert_ramp(&v3, "raw", DType::I64, rows);
    assert_ramp(&v3, "zstd_transposed", DType::U16, Access::Chunks);
    assert_ramp(&v3, "shards", DType::I32, Access::Chunks);
    assert_ramp(&v3, "shards_bare_index", DType::I32, rows);
    assert_ramp(&v3, "shards_two_codecs", DType::I32, Access::Chunks);
    assert_eq!(read(&v3, "scalar").unwrap(), [42.0]);
    assert_same(&read(&fixture("temperature.zarr"), "").unwrap(), &temperature());
}

#[test]
fn shards_are_read_and_listed_by_inner_chunk() {
    let path = fixture("v3.zarr/shards");
    assert_eq!(open(&path, None).unwrap().source.info().chunk[..], [2, 2, 4]);
    let entry = &list_arrays(&path).unwrap()[0];
    assert_eq!((entry.name.as_str(), entry.chunk.as_deref()), ("", Some(&[2, 2, 4][..])));
    assert_eq!(entry.codecs, ["bytes", "zstd", "sharding_indexed"]);
}

#[test]
fn only_an_absent_chunk_reads_as_fill() {
    let sparse = read(&fixture("v3.zarr"), "sparse").unwrap();
    assert_same(&sparse, &[0.0, -0.0, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5]);

    let (_directory, path) = scratch_copy("v2.zarr/fill_seven");
    fs::remove_file(path.join("0.1.0")).unwrap();
    let mut expected = ramp(DType::I16, volume(&SHAPE));
    expected.chunks_mut(5 * 7).for_each(|plane| plane[3 * 7..].fill(7.0));
    assert_eq!(read(&path, "").unwrap(), expected);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("nowhere", path.join("0.1.0")).unwrap();
        assert_fails(read(&path, ""), "chunk 0.1.0: a broken link");
        fs::remove_file(path.join("0.1.0")).unwrap();
    }
    fs::create_dir(path.join("0.1.0")).unwrap();
    assert_fails(read(&path, ""), "chunk 0.1.0: ");
}

#[test]
fn fill_values_are_missing_only_where_xarray_put_them() {
    let packing = |path, name| open(&fixture(path), Some(name)).unwrap().packing;
    assert_eq!(packing("v2.zarr", "fill_zero"), Packing::none(DType::I16));
    assert_eq!(packing("v2.zarr", "fill_seven").missing, [Value::of(7i16)]);
    assert_eq!(packing("v3.zarr", "sparse"), Packing::none(DType::F32));
    assert_eq!(packing("v3.zarr/xarray", "").missing, [Value::of(14f32)]);
}

#[test]
fn groups_list_every_array() {
    let entries = list_arrays(fixture("v2.zarr")).unwrap();
    assert_eq!((entries.len(), entries[6].name.as_str()), (7, "zlib"));
    assert_eq!([&entries[5].dtype, &entries[6].dtype], ["<U3", "float16"]);
    assert_eq!(entries[2].dimensions, ["z", "y", "x"]);
    assert_fails(open(&fixture("v2.zarr"), Some("text")), "dtype <U3 is not supported");
    assert_fails(open(&fixture("v3.zarr"), None), "sparse, xarray/masked, xarray/x");
    assert_fails(open(&fixture("npy"), None), "is not Zarr");
}

#[test]
fn a_damaged_chunk_is_named() {
    let damaged = |array: &str, key: &str, damage: fn(&mut Vec<u8>), cause: &str| {
        let (_directory, path) = scratch_copy(array);
        edit(&path.join(key), damage);
        assert_fails(read(&path, ""), &format!("t, chunk {key}: {cause}"));
    };
    let cut = |bytes: &mut Vec<u8>| bytes.truncate(bytes.len() - 1);
    damaged("v3.zarr/blosc", "c/0/1/0", |bytes| bytes[20] ^= 1, "checksum mismatch");
    damaged("v3.zarr/blosc", "c/0/1/0", Vec::clear, "truncated");
    damaged("v3.zarr/blosc", "c/0/1/0", |bytes| bytes.resize(9000, 0), "9000 bytes are more");
    damaged("v3.zarr/raw", "c/0/1/0", cut, "truncated: 503 bytes, where a chunk has 504");
    damaged("v3.zarr/gzip", "c/0/0/0", cut, "corrupt gzip");
    damaged("v3.zarr/zstd_transposed", "c/0/0/0", cut, "corrupt zstd");
    damaged("v3.zarr/shards", "c/0/1/0", cut, "checksum mismatch in the shard's index");
    damaged("v3.zarr/shards_bare_index", "c/0/0/0", cut, "the shard's index points outside");
    damaged("v2.zarr/blosc_fortran", "0.0.0", cut, "corrupt blosc data: its header claims");
    damaged("v2.zarr/blosc_fortran", "0.0.0", |bytes| bytes[6] = 1, "corrupt blosc data: it dec");
    damaged("v2.zarr/zlib", "0.0.0", cut, "corrupt zlib");
    damaged("v2.zarr/bz2", "0.0.0", |bytes| bytes.truncate(20), "");
}

#[test]
fn bad_metadata_fails_at_open() {
    let altered = |old, new, expected| {
        let (_directory, path) = scratch_copy("v3.zarr/blosc");
        replace(&path.join("zarr.json"), old, new);
        assert_fails(open(&path, None), expected);
    };
    altered("3,", "999999999999999999,", "past the limit of 2^59");
    altered("3,", "-3,", "the shape is malformed");
    altered("        3,", "99999999999,", "past the limit of 4 GiB");
    altered("        3,", "0,", "t: ");
    altered("\"blosc\"", "\"squash\"", "squash");
    altered("{", "{{", "zarr.json is malformed");
}

#[test]
fn bfloat16_reads_as_f32() {
    let (_directory, path) = scratch_copy("v3.zarr/raw");
    replace(&path.join("zarr.json"), "int64", "bfloat16");
    for key in ["c/0/0/0", "c/0/1/0"] {
        // The upper half of -2.5 as an f32.
        fs::write(path.join(key), [0x20, 0xc0].repeat(3 * 3 * 7)).unwrap();
    }
    assert_eq!(read(&path, "").unwrap(), [-2.5; 3 * 5 * 7]);
}
