//! Counts the rows of one unpartitioned Parquet file, which takes only its footer, and then those
//! that pass a test, which uses every core.
//!
//! `cargo run --release --example parquet_count`

use ndtile::prelude::*;

const ROWS: usize = 50_000_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir_in(".")?;
    let path = folder.path().join("readings.parquet");
    let runtime = Runtime::builder().memory("256MiB").build()?;
    let values = LazyArray::<f32>::random([ROWS], 7);
    LazyFrame::from_arrays([("value", values)]).save(&path).compute_on(&runtime)?;

    let readings = LazyFrame::read_parquet(&path)?;
    for (table, expected) in
        [(readings.clone(), 1.0), (readings.filter(col("value").lt(0.25)), 0.25)]
    {
        runtime.take_stats();
        let began = std::time::Instant::now();
        let count = table.count().compute_on(&runtime)?;
        println!(
            "{count} rows in {:.1?}, from {} MB of pages",
            began.elapsed(),
            runtime.take_stats().bytes_read / 1_000_000
        );
        assert!((count as f64 / ROWS as f64 - expected).abs() < 1e-3);
    }
    Ok(())
}
