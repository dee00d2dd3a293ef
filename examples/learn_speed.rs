//! Times one estimator on a stored matrix, for `benches/compare`.
//!
//! `learn_speed kmeans-step|kmeans|pca PATH K MEMORY` prints a JSON object with `seconds`, from the
//! opening of the input, and `values`: the centres after one iteration from the first K rows, the
//! inertia of a whole fit, or the K explained variances.

use std::error::Error;
use std::time::Instant;

use ndtile::ml::{KMeans, Pca};
use ndtile::prelude::*;

const USAGE: &str = "usage: learn_speed kmeans-step|kmeans|pca PATH K MEMORY";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [work, path, k, memory] = &arguments[..] else { return Err(USAGE.into()) };
    let (k, runtime) = (k.parse::<usize>()?, Runtime::builder().memory(memory).build()?);

    let start = Instant::now();
    let x = DynArray::open(path)?;
    let values: Vec<f64> = match work.as_str() {
        "kmeans-step" => {
            let first = x.slice(s![..k, ..]).cast::<f64>().compute_on(&runtime)?;
            let settings = KMeans::new(k).init(first.into_dimensionality()?);
            settings.step_on(&x, &runtime)?.into_iter().collect()
        }
        "kmeans" => vec![KMeans::new(k).fit_on(&x, &runtime)?.inertia()],
        "pca" => Pca::new(k).fit_on(&x, &runtime)?.explained_variance().to_vec(),
        _ => return Err(USAGE.into()),
    };
    let seconds = start.elapsed().as_secs_f64();
    println!("{}", serde_json::json!({ "seconds": seconds, "values": values }));
    Ok(())
}
