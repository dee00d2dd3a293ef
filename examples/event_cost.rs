//! Times two jobs of many small tasks, arrays and delayed calls, with nobody listening, and with a dashboard that is polled as
//! its page does.
//!
//! `cargo run --release --features dashboard --example event_cost -- [ROUNDS] [SCALE]`

use std::error::Error;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use ndtile::Recorder;
use ndtile::prelude::*;

const POLL: Duration = Duration::from_millis(500);

fn state(address: &str) -> std::io::Result<String> {
    let (mut stream, mut reply) = (TcpStream::connect(address)?, String::new());
    write!(stream, "GET /state HTTP/1.0\r\nHost: {address}\r\n\r\n")?;
    stream.read_to_string(&mut reply).map(|_| reply)
}

/// The seconds that `job` takes, with the dashboard at `address` polled meanwhile if there is one.
fn timed(job: &impl Compute, runtime: &Runtime, address: Option<&str>) -> ndtile::Result<f64> {
    let (_running, ended) = channel::<()>();
    if let Some(address) = address.map(str::to_owned) {
        std::thread::spawn(move || {
            while state(&address).is_ok()
                && ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout)
            {}
        });
    }
    let began = Instant::now();
    job.compute_on(runtime).map(|_| began.elapsed().as_secs_f64())
}

fn compare(name: &str, job: &impl Compute, rounds: usize) -> Result<(), Box<dyn Error>> {
    let recorder = Recorder::new();
    let (bare, watched) =
        (Runtime::builder().build()?, Runtime::builder().record(&recorder).build()?);
    let dashboard = recorder.serve(0)?;
    let url = dashboard.url();
    let address = url.trim_start_matches("http://").trim_end_matches('/');

    // The two take turns, and the least times count, since noise only adds.
    let (mut alone, mut listened) = (f64::MAX, f64::MAX);
    for _ in 0..rounds {
        alone = alone.min(timed(job, &bare, None)?);
        listened = listened.min(timed(job, &watched, Some(address))?);
    }
    let (cost, polled) = (100.0 * (listened / alone - 1.0), state(address)?.len() >> 10);
    println!(
        "{name}: {alone:.3} s bare, {listened:.3} s with the dashboard ({cost:+.1}%), {polled} KiB a poll"
    );
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |at, default| std::env::args().nth(at).map_or(Ok(default), |it| it.parse());
    let (rounds, scale): (usize, usize) = (argument(1, 9)?, argument(2, 100)?);

    // A stage has a few hundred tasks at most, so many tasks take many stages.
    let sum = |seed| LazyArray::<f64>::random([1 << 24], seed).sum();
    compare(&format!("{scale} sums"), &Vec::from_iter((0..scale as u64).map(sum)), rounds)?;

    let calls = 10_000 * scale;
    let square = |n: usize| Delayed::call("square", (), move |()| Ok(n.wrapping_mul(n)));
    compare(&format!("{calls} calls"), &Vec::from_iter((0..calls).map(square)), rounds)
}
