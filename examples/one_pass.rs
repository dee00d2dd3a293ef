//! Several results from one pass: the mean products of two wind components, each read once.
//!
//! `cargo run --release --example one_pass`

use ndtile::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let (u_path, v_path) = (folder.path().join("u.zarr"), folder.path().join("v.zarr"));
    let noise = |seed| LazyArray::<f32>::normal([200, 180, 360], seed).rechunk([10, 180, 360]);
    let (u, v) = (noise(1), 0.6 * noise(1) + 0.8 * noise(2));
    (u.save(&u_path), v.save(&v_path)).compute()?;

    let (u, v) = (LazyArray::<f32>::open(u_path)?, LazyArray::<f32>::open(v_path)?);
    let moments = ((&u * &u).mean(), (&v * &v).mean(), (&u * &v).mean());
    let runtime = Runtime::builder().memory("64MiB").build()?;
    println!("{}", moments.explain_on(&runtime)?);
    let (uu, vv, uv) = moments.compute_on(&runtime)?;
    println!("u*u = {uu:.3}, v*v = {vv:.3}, u*v = {uv:.3}");
    println!("{} chunks read, of 40 stored", runtime.take_stats().chunks_read);
    Ok(())
}
