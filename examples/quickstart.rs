//! A fused mean, then a reduction over a file that is eight times the memory limit.
//!
//! `cargo run --release --example quickstart`

use std::time::Instant;

use ndtile::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runtime = Runtime::builder().memory("64MiB").build()?;

    // Nothing is allocated or computed until `compute_on`.
    let x = LazyArray::<f64>::random([10_000, 10_000], 42).rechunk([1_000, 1_000]);
    println!("x = {x}");
    let mean = measure("(x + x.T).mean()", &(&x + x.t()).mean(), &runtime)?;
    println!("  = {mean}");

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("maps.zarr");
    let noise = LazyArray::<f32>::normal([512, 512, 512], 7);
    let maps = (288.0 + 5.0 * noise).round(1).rechunk([4, 512, 512]);
    println!("\nmaps = {maps}");
    measure("maps.save(\"maps.zarr\")", &maps.save(&path), &runtime)?;

    let maps = LazyArray::<f32>::open(&path)?;
    let means = measure("maps.mean(axis=0)", &maps.mean_axis(0), &runtime)?;
    println!("  = {:.2} in the first row, of shape {:?}", means.slice(s![0, ..4]), means.shape());
    Ok(())
}

/// Computes `value`, and prints what that took.
fn measure<C: Compute>(name: &str, value: &C, runtime: &Runtime) -> ndtile::Result<C::Output> {
    let start = Instant::now();
    let output = value.compute_on(runtime)?;
    let (stats, mib) = (runtime.take_stats(), |bytes: u64| bytes >> 20);
    println!(
        "{name}: {:.2?}, {} chunks read ({} MiB), {} MiB spilled, {} MiB of memory at the peak",
        start.elapsed(),
        stats.chunks_read,
        mib(stats.bytes_read),
        mib(stats.bytes_spilled),
        mib(stats.peak_bytes),
    );
    Ok(output)
}
