//! Inputs that small changes do not reach: very deep, wide or repetitive ones.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use ndtile::prelude::*;

use super::samples::write;

fn eval(program: &str) -> Result<String, String> {
    ndtile::cli::eval_on(&Runtime::builder().threads(1).build().unwrap(), &[program])
}

/// Opens a file of this content.
fn open(name: &str, content: impl AsRef<[u8]>) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join(name), content);
    eval(&format!("open({:?})", folder.path().join(name)))
}

#[track_caller]
fn assert_refused(outcome: Result<String, String>, words: &str) {
    let message = outcome.unwrap_err();
    assert!(message.contains(words), "{message}");
}

#[test]
fn programs_that_multiply_their_size_are_refused() {
    let long_text = format!("a = 'x'; {}", "a = a + a; ".repeat(16));
    assert_refused(eval(&format!("{long_text}[a] * 1000")), "at most 32.0 MiB of text");
    let stacks = "x = pd.concat([x, x]); ".repeat(40);
    assert_refused(eval(&format!("x = Series([1]).to_frame(); {stacks}x")), "can be stacked");
    assert_refused(eval("DataFrame(ones((2, 2**40)))"), "more than 65536 columns");
}

#[test]
fn a_series_with_no_numbers_has_no_numeric_total() {
    assert_refused(eval("Series(['a']).max(numeric_only=True)"), "needs a Series of numbers");
}

#[test]
fn a_parquet_schema_nests_up_to_its_limit() {
    // In Thrift's compact protocol: a chain of required groups around an int32, and no rows.
    let file = |groups: usize| {
        let count = [0, 7, 14].map(|shift| ((groups + 1) >> shift) as u8 | 0x80);
        let chain = b"\x35\0\x18\x01g\x15\x02\0".repeat(groups);
        let leaf = b"\x15\x02\x25\0\x18\x01a\0";
        let footer = [b"\x15\x02\x19\xfc", &count[..], &[0], &chain, leaf, b"\x16\0\x19\x0c\0"];
        let footer = footer.concat();
        [b"PAR1\x15", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
    };
    assert!(open("x.parquet", file(100)).unwrap().contains("0 rows"));
    for groups in [101, 50_000] {
        assert_refused(open("x.parquet", file(groups)), "nests over 100 levels");
    }
}

#[test]
fn a_netcdf_header_counts_what_it_grows_to() {
    let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_be_bytes()));
    let (start, name) = (b"CDF\x01\0\0\0\0".to_vec(), words(&[1, u32::from(b'v') << 24]));
    let long = vec![b'd'; 1 << 20];
    let dimension = [words(&[10, 1, 1 << 20]), long.clone(), words(&[1, 0, 0, 11, 1])].concat();
    let many_axes = [start.clone(), dimension, name.clone(), words(&[64]), words(&[0; 64])];
    let many_numbers = [start, words(&[0, 0, 12, 1]), name, words(&[1, 1 << 20]), long];
    for file in [many_axes, many_numbers] {
        assert_refused(open("x.nc", file.concat()), "past the limit of 16 MiB");
    }
}

#[test]
fn an_array_has_a_limited_list_of_missing_values() {
    let folder = tempfile::tempdir().unwrap();
    let array = r#"{"zarr_format": 2, "shape": [], "chunks": [], "dtype": "<i4", "fill_value": 7,
        "order": "C", "filters": null, "compressor": null}"#;
    write(folder.path().join(".zarray"), array);
    let with_missing = |count: i32| {
        let attributes = format!(r#"{{"missing_value": {:?}}}"#, Vec::from_iter(0..count));
        write(folder.path().join(".zattrs"), attributes);
        eval(&format!("open({:?})", folder.path()))
    };
    assert_eq!(with_missing(1024).unwrap(), "nan\n");
    assert_refused(with_missing(1025), "more than 1024 missing values");
}

#[test]
fn a_csv_header_is_read_up_to_its_limit() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.csv");
    write(&path, format!("{}\n{}\n", "a.b,".repeat(1 << 16), "1,".repeat(1 << 16)));
    let schema = LazyFrame::open(&path).unwrap().schema().unwrap();
    assert_eq!(schema.fields().last().unwrap().name(), "a.b.65535");
    assert_refused(open("x.csv", "a,".repeat(1 << 16) + "a\n"), "more than 65536 columns");
}

#[test]
fn a_pattern_gives_each_file_once_whatever_lies_around_it() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    for (name, number) in [("t/1.csv", 1), ("t/b/c/2.csv", 10), ("apart/3.csv", 100)] {
        write(at(name), format!("a\n{number}\n"));
    }
    let sum = |pattern: &str| eval(&format!("open({:?}).a.sum()", at(pattern))).unwrap();
    assert_eq!(sum("t/**"), "11\n");
    fs::write(at("t").join(OsStr::from_bytes(b"caf\xe9.csv")), "a\n1000\n").unwrap();
    assert_eq!(sum("t/*.csv"), "1001\n");
    for (link, target) in [("t/up", "."), ("t/b/back", ".."), ("t/out", "../apart")] {
        symlink(target, at(link)).unwrap();
    }
    assert_eq!(sum("t/**/*.csv"), "1111\n");
    assert_eq!(sum(&format!("t/{}?.csv", "./".repeat(30_000))), "1\n");
}
