//! Telling tables from arrays, and reading tables from a server in this process.

use super::*;
#[cfg(feature = "cli")]
use crate::io::rows::is_table;

#[test]
#[cfg(feature = "cli")]
fn tables_are_told_from_arrays() {
    let folder = tempfile::tempdir().unwrap();
    let files: [(&str, &[u8]); 5] = [
        ("parts/_SUCCESS", b""),
        ("parts/p=1/0", b"PAR1\x15"),
        ("store/zarr.json", b"{}"),
        ("store/a.csv", b"a"),
        ("array.dat", b"\x93NUMPY"),
    ];
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    for name in ["parts", "parts/*/0", "store/a.csv", "absent.tsv.gz", "*.zip::sub.txt", "a.db::t"]
    {
        assert!(is_table(&folder.path().join(name)), "{name}");
    }
    for name in ["store", "array.dat", "*.dat", "absent.nc::t", "a.zip::x"] {
        assert!(!is_table(&folder.path().join(name)), "{name}");
    }
}

#[cfg(feature = "remote")]
#[test]
fn a_remote_table_takes_few_requests() {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Int64Array, RecordBatch};
    use parquet::arrow::ArrowWriter;
    use parquet::file::properties::WriterProperties;

    use super::server::{Answer, Server};
    use crate::prelude::*;

    let folder = tempfile::tempdir().unwrap();
    let column: ArrayRef = Arc::new(Int64Array::from_iter_values(0..200_000));
    let batch =
        RecordBatch::try_from_iter(["a", "b", "c"].map(|name| (name, column.clone()))).unwrap();
    let create = |name| fs::File::create(folder.path().join(name)).unwrap();
    let properties = WriterProperties::builder()
        .set_dictionary_page_size_limit(1000)
        .set_data_page_size_limit(8000);
    let mut writer =
        ArrowWriter::try_new(create("t.parquet"), batch.schema(), Some(properties.build()))
            .unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    let mut writer =
        arrow_ipc::writer::FileWriter::try_new(create("t.arrow"), &batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap();

    let server = Server::start(folder.path(), |_| Answer::File);
    let total = |name: &str, memory: &str| {
        let frame = LazyFrame::open(format!("{}/{name}", server.url))?;
        let sum = frame.select([(col("a") + col("b") + col("c")).sum()]);
        let table = sum.compute_on(&Runtime::builder().memory(memory).build()?)?;
        assert_eq!(table.values::<i64>("a")?, [Some(3 * 199_999 * 100_000)]);
        Result::<_>::Ok(server.requests.lock().unwrap().drain(..).count())
    };
    // The signature, the footer and the row group.
    assert_eq!(total("t.parquet", "1GiB").unwrap(), 3);
    // Of 600 pages: for each column its index, its dictionary, and a request or two in each part.
    assert!(total("t.parquet", "32MiB").unwrap() <= 32);
    // The signature, the footer's length and the footer, the batch's header twice, and its body.
    assert_eq!(total("t.arrow", "1GiB").unwrap(), 6);
    assert_fails(total("absent.parquet", "1GiB"), "the server has no such file");
}
