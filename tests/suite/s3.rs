//! Writes to a real S3 server and reads back. `.ci/s3` starts one and runs this.

use std::env;

use ndtile::prelude::*;

#[test]
#[ignore = "needs an S3 server; .ci/s3 starts one"]
fn a_real_server_is_read_and_written() -> ndtile::Result<()> {
    let endpoint = env::var("NDTILE_TEST_S3_ENDPOINT").expect("run this through .ci/s3");
    // Whatever else is in the environment, no other server and no real key is used.
    assert_eq!(env::var("AWS_ENDPOINT_URL_S3").ok(), Some(endpoint));
    assert_eq!(env::var("AWS_ACCESS_KEY_ID").as_deref(), Ok("dummy"));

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
