//! Writes to a real S3 server and reads back. `.ci/s3` starts one and runs this.

use std::env;

use ndtile::prelude::*;

fn check_server() {
    let endpoint = env::var("NDTILE_TEST_S3_ENDPOINT").expect("run this through .ci/s3");
    // Whatever else is in the environment, no other server and no real key is used.
    assert_eq!(env::var("AWS_ENDPOINT_URL_S3").ok(), Some(endpoint));
    assert_eq!(env::var("AWS_ACCESS_KEY_ID").as_deref(), Ok("dummy"));
}

#[test]
#[ignore = "needs an S3 server; .ci/s3 starts one"]
fn a_real_server_is_read_and_written() -> ndtile::Result<()> {
    check_server();
    // The bucket starts as a copy of `data`. `ramp` is in `data/make.py`.
    let ramp = ndarray::Array::from_iter((0..105).map(|i| i * 7 % 101));
    let ramp = ramp.into_shape_with_order(vec![3, 5, 7]).unwrap();
    for name in ["shards", "shards_bare_index"] {
        assert_eq!(LazyArray::<i32>::open(format!("s3://data/v3.zarr::{name}"))?.compute()?, ramp);
    }
    let mut local = ndtile::list_arrays(concat!(env!("CARGO_MANIFEST_DIR"), "/data/v3.zarr"))?;
    local.iter_mut().for_each(|entry| entry.stored_bytes = None);
    assert_eq!(ndtile::list_arrays("s3://data/v3.zarr")?, local);

    let doubled = LazyArray::<i32>::open("s3://data/v3.zarr/shards")? * 2;
    doubled.save("s3://data/out.zarr").compute()?;
    assert_eq!(LazyArray::<i32>::open("s3://data/out.zarr")?.compute()?, &ramp * 2);
    assert!((&doubled + 1).save("s3://data/out.zarr").compute().is_err());
    assert_eq!(LazyArray::<i32>::open("s3://data/out.zarr")?.compute()?, &ramp * 2);
    Ok(())
}

#[cfg(feature = "tables")]
#[test]
#[ignore = "needs an S3 server; .ci/s3 starts one"]
fn tables_are_uploaded_and_found_by_a_pattern() -> ndtile::Result<()> {
    check_server();
    let numbers =
        |start, stop| LazyFrame::from_arrays([("n", DynArray::arange(start, stop, 1, DType::I64))]);
    let read = |url| LazyFrame::open(url)?.compute()?.values::<i64>("n");
    // Over 8 MiB, so it is sent in parts.
    numbers(3, 1_500_000).save("s3://data/tables/part-10.csv").compute()?;
    numbers(0, 3).save("s3://data/tables/part-9.csv").compute()?;
    assert!(numbers(7, 9).save("s3://data/tables/part-9.csv").overwrite(true).compute().is_err());
    for url in ["s3://data/tables/part-*.csv", "s3://data/tables/"] {
        assert!(read(url)?.into_iter().eq((0..1_500_000).map(Some)), "{url}");
    }
    assert!(read("s3://data/tables/*.parquet").is_err());
    Ok(())
}
