//! Times a mean over 1,000 small chunks from a local web server that adds 50 ms to each request.
//!
//! usage: cargo run --release --features remote --example remote_latency

#[expect(dead_code, reason = "the tests also make this server misbehave")]
#[path = "../src/io/tests/server.rs"]
mod server;

use std::time::{Duration, Instant};

use ndtile::prelude::*;
use server::{Answer, Server};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let directory = tempfile::tempdir()?;
    let x = LazyArray::<f64>::random([1000, 400], 42).rechunk([20, 20]);
    x.save(directory.path().join("x.zarr")).compute()?;
    let server = Server::start(directory.path(), |_| {
        std::thread::sleep(Duration::from_millis(50));
        Answer::File
    });

    let start = Instant::now();
    let mean = LazyArray::<f64>::open(format!("{}/x.zarr", server.url))?.mean().compute()?;
    let (elapsed, requests) = (start.elapsed(), server.requests.lock().unwrap().len());
    println!("a mean of {mean:.4} from {requests} requests in {elapsed:.2?}");
    Ok(())
}
