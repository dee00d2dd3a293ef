//! Runs a word count, an analysis with a closure, and some functions on a Dask cluster.
//!
//! `cargo run --release --features cluster --example cluster -- 'books/*.txt' [SCHEDULER]`. With no
//! scheduler it starts two workers on this machine. Each result is checked against one process.

use ndtile::cluster::{Cluster, Jobs};
use ndtile::prelude::*;
use ndtile::{CallResult, Result};

const MEMORY: &str = "64MiB";

fn word_counts(pattern: String) -> Result<impl Compute<Output = Vec<(String, usize)>>> {
    let words = Bag::read_text(pattern)?
        .flat_map(|line| Vec::from_iter(line.split_whitespace().map(str::to_lowercase)));
    Ok(words.frequencies())
}

fn clipped_mean((side, most): (usize, f64)) -> Result<Scalar<f64>> {
    let x = LazyArray::<f64>::random([side, side], 1);
    Ok((&x + x.t()).mapv(move |value| value.min(most)).mean())
}

fn collatz_steps(start: u64) -> CallResult<usize> {
    if start == 0 {
        return Err("0 never reaches 1".into());
    }
    let next = |&n: &u64| (n > 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    Ok(std::iter::successors(Some(start), next).count() - 1)
}

fn nap(milliseconds: u64) -> CallResult<()> {
    std::thread::sleep(std::time::Duration::from_millis(milliseconds));
    Ok(())
}

fn main() -> CallResult<()> {
    Jobs::new().job(word_counts).job(clipped_mean).function(collatz_steps).function(nap).serve();

    let mut arguments = std::env::args().skip(1);
    let pattern = arguments.next().ok_or("give some text files, such as 'books/*.txt'")?;
    let builder = Cluster::builder().runtime(Runtime::builder().memory(MEMORY));
    let cluster = match arguments.next() {
        Some(scheduler) => builder.connect(&scheduler)?,
        None => builder.local(2)?,
    };
    let alone = Runtime::builder().memory(MEMORY).build()?;

    let counts = cluster.run(word_counts, pattern.clone())?;
    assert_eq!(counts, word_counts(pattern)?.compute_on(&alone)?);
    let total: usize = counts.iter().map(|(_, count)| count).sum();
    println!("{total} words, {} distinct", counts.len());

    let mean = cluster.run(clipped_mean, (2000, 1.5))?;
    assert_eq!(mean, clipped_mean((2000, 1.5))?.compute_on(&alone)?);
    println!("mean {mean:.2}");

    for (start, future) in [27, 97, 0].map(|start| (start, cluster.submit(collatz_steps, start))) {
        match future.wait() {
            Ok(steps) => println!("{start}: {steps} steps"),
            Err(error) => println!("{start}: {}", error.cause()),
        }
    }

    // The last call need not wait for those that are cancelled.
    let naps = Vec::from_iter((0..100).map(|_| cluster.submit(nap, 300)));
    naps[..99].iter().for_each(Eventual::cancel);
    naps[99].wait()?;
    println!("{}", naps[98].wait().err().ok_or("it ended too soon")?.cause());
    Ok(())
}
