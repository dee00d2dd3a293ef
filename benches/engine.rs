//! The cost of planning, and of fused passes over an array in memory. `cargo bench` runs them.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use ndtile::prelude::*;

type Array = LazyArray<f64>;

fn neighbours(u: &Array) -> Array {
    u.slice(s![2.., 1..-1])
        + u.slice(s![..-2, 1..-1])
        + u.slice(s![1..-1, 2..])
        + u.slice(s![1..-1, ..-2])
}

/// Each of these builds its graph inside the timing.
fn planning(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("planning");
    let small = Array::from_ndarray(ndarray::Array::linspace(0.0, 1.0, 100));
    group.bench_function("100 elements", |b| {
        b.iter(|| (black_box(&small) * 2.0 + 1.0).sum().compute().unwrap())
    });
    group.bench_function("100 elements, standardised", |b| {
        b.iter(|| ((black_box(&small) - small.mean()) / small.std(0.0)).compute().unwrap());
    });
    group.bench_function("10x10 crop of 10^7 x 10^7", |b| {
        b.iter(|| {
            let x = Array::random([10_000_000, 10_000_000], 1).rechunk([1000, 1000]);
            (&x + x.t()).sin().slice(s![5_000_000..5_000_010, 10..20]).compute().unwrap()
        });
    });
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.bench_function("100,000 additions", |b| {
        b.iter(|| (0..100_000).fold(small.clone(), |sum, n| sum + f64::from(n)).explain().unwrap());
    });
    for steps in [100, 1000] {
        // Each step eats an edge, so the input grows to keep the result the same size.
        let start = Array::random([8000 + 2 * steps; 2], 1);
        let step = |u: Array, _| (neighbours(&u) + u.slice(s![1..-1, 1..-1])) * 0.2;
        group.bench_function(format!("{steps} stencil steps"), |b| {
            b.iter(|| (0..steps).fold(start.clone(), step).mean().explain().unwrap());
        });
    }
}

fn passes(criterion: &mut Criterion) {
    const SIDE: usize = 4000;
    let x = Array::random([SIDE, SIDE], 1).persist().unwrap();
    let thin = Array::random([SIDE * SIDE / 4, 4], 1).persist().unwrap();
    let cases = [
        ("sum", x.sum()),
        ("x + x.T", (&x + x.t()).mean()),
        ("flipped", (&x * x.flip([0, 1])).mean()),
        ("transcendental", (x.sin().pow2() + x.cos() * (-&x).exp()).sum()),
        (
            "polynomial",
            (((3.0 * &x + 2.0) * &x - 1.0) * &x + x.greater(0.5).if_else(&x, -&x)).sum(),
        ),
        ("std down columns", x.std_axis(0, 0.0).max()),
        ("centred rows", (&x - x.mean_axis(keepdims(1))).max()),
        ("laplacian", (neighbours(&x) - 4.0 * x.slice(s![1..-1, 1..-1])).max()),
        ("thin rows", thin.sum_axis(1).max()),
        ("closure", x.mapv(|value| value * value + 1.0).sum()),
        ("random", Array::random([SIDE, SIDE], 2).sum()),
    ];
    let mut group = criterion.benchmark_group("passes");
    group
        .throughput(Throughput::Elements((SIDE * SIDE) as u64))
        .sample_size(20)
        .sampling_mode(SamplingMode::Flat);
    for (name, value) in &cases {
        group.bench_function(*name, |b| b.iter(|| value.compute().unwrap()));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    targets = planning, passes
}
criterion_main!(benches);
