//! Arrays and tables from delayed blocks, and the other way.

use std::sync::{Arc, Barrier};

use ndarray::{Array, Array1, Array2, array};
use ndtile::prelude::*;
use ndtile::{ErrorKind, Result, waiting};

use super::{Census, runtimes};
use crate::fixtures::runtime;

#[test]
fn blocks_make_an_array_and_it_splits_into_them() -> Result<()> {
    let whole = Array2::from_shape_fn((7, 10), |(i, j)| (10 * i + j) as f32);
    let corners = [0, 3, 6].into_iter().flat_map(|i| [0, 4, 8].map(|j| (i, j)));
    let blocks = corners.map(|(i, j)| whole.slice(s![i..7.min(i + 3), j..10.min(j + 4)]));
    // In column-major order.
    let blocks =
        Vec::from_iter(blocks.map(|it| it.t().as_standard_layout().into_owned().reversed_axes()));
    let x = LazyArray::from_delayed(blocks.iter().cloned().map(Delayed::value), [7, 10], [3, 4]);
    let erased =
        DynArray::from_delayed(DynArray::from(&x).to_delayed()?, [7, 10], [3, 4], DType::F32);
    for runtime in runtimes() {
        assert_eq!(x.t().compute_on(&runtime)?, whole.t().into_dyn());
        assert_eq!(erased.compute_on(&runtime)?, DynData::F32(whole.clone().into_dyn()));
        let expected = Vec::from_iter(blocks.iter().map(|it| it.clone().into_dyn()));
        assert_eq!(x.to_delayed()?.compute_on(&runtime)?, expected);
    }
    let scalar = LazyArray::from_delayed([Delayed::value(ndarray::arr0(true))], (), ());
    assert_eq!(scalar.to_delayed()?.compute()?, [ndarray::arr0(true).into_dyn()]);
    let empty = LazyArray::from_delayed(Vec::<Delayed<Array2<u8>>>::new(), [0, 3], [2, 3]);
    assert_eq!((empty.sum().compute()?, empty.to_delayed()?.len()), (0, 0));
    Ok(())
}

#[test]
fn blocks_are_checked() {
    let block = |len| Delayed::value(Array1::<u8>::zeros(len));
    let cause = |x: LazyArray<u8>| x.compute().unwrap_err().cause().to_owned();
    let short = LazyArray::from_delayed([block(2), block(1)], [4], [2]);
    assert_eq!(cause(short), "block 1: its shape is (1,), not (2,)");
    let few = LazyArray::from_delayed([block(2)], [4], [2]);
    assert_eq!(cause(few), "there are 2 chunks of (2,) in an array of (4,), but 1 blocks");
    assert!(cause(LazyArray::from_delayed([block(2)], [2], [0])).starts_with("there can be no"));
    let bytes = Delayed::value(DynData::U8(ndarray::array![1].into_dyn()));
    let error = DynArray::from_delayed([bytes], [1], [1], DType::F64).compute().unwrap_err();
    assert_eq!((error.kind(), error.operation()), (ErrorKind::DType, Some("from_delayed")));
    let fails = Delayed::<Array1<u8>>::call("load", (), |()| Err("no".into()));
    let error = LazyArray::from_delayed([fails], [1], [1]).compute().unwrap_err();
    assert_eq!(error.operation(), Some("load"));
}

#[test]
fn blocks_run_when_wanted_and_what_they_share_runs_once() -> Result<()> {
    const LEN: usize = 1 << 19;
    for runtime in runtimes() {
        let [common, pairs, runs] = [(); 3].map(|()| Census::default());
        let shared = common.call().then("share", |it| Ok(Arc::new(it)));
        let files =
            Vec::from_iter((0..32).map(|_| pairs.call().then("open", |it| Ok(Arc::new(it)))));
        let block = |n: usize| {
            let runs = runs.clone();
            Delayed::call("block", (shared.clone(), files[n / 2].clone()), move |_| {
                runs.member();
                Ok(Array::from_elem((1, LEN), n as u8))
            })
        };
        // Twice the limit.
        let x = LazyArray::from_delayed((0..64).map(block), [64, LEN], [1, LEN]);
        assert_eq!((x.sum(), &shared).compute_on(&runtime)?.0, 2016 * LEN as u64);
        assert_eq!([&common, &pairs, &runs].map(|it| it.counts()[0]), [1, 32, 64]);
        assert!(pairs.counts()[1] == 0 && pairs.counts()[2] < 16, "{:?}", pairs.counts());

        assert_eq!(x.slice(s![10..12, ..5]).sum().compute_on(&runtime)?, 105);
        assert_eq!([&common, &pairs, &runs].map(|it| it.counts()[0]), [2, 33, 66]);

        assert_eq!((x.max() - &x).sum().compute_on(&runtime)?, 2016 * LEN as u64);
        assert_eq!([&common, &pairs, &runs].map(|it| it.counts()[0]), [3, 65, 130]);
    }
    Ok(())
}

#[test]
fn a_block_that_is_read_twice_runs_once() -> Result<()> {
    const SIDE: usize = 1200;
    type Program = fn(&LazyArray<i32>) -> LazyArray<i32>;
    let programs: [Program; 7] = [
        |x| x.max() - x,
        |x| x - x.max_axis(0),
        |x| x + x.t(),
        |x| x + x.slice(s![..;-1, ..]),
        |x| x.slice(s![1.., ..]) - x.slice(s![..-1, ..]),
        |x| x.slice(s![0, ..]) - x.slice(s![99, ..]),
        |x| x * x.slice(s![5, ..]),
    ];
    let whole = Array2::from_shape_fn((SIDE, SIDE), |(i, j)| (i * 7 % 31 + j % 5) as i32);
    let runtime = runtime(3, "8MiB");
    for (number, program) in programs.into_iter().enumerate() {
        let runs = [(); SIDE / 100].map(|()| Census::default());
        let blocks = runs.iter().zip(whole.axis_chunks_iter(ndarray::Axis(0), 100));
        let blocks = blocks.map(|(runs, block)| {
            let block = block.to_owned();
            runs.call().then("block", move |_| Ok(block.clone()))
        });
        let x = LazyArray::from_delayed(blocks, [SIDE, SIDE], [100, SIDE]);
        let expected = program(&LazyArray::from_ndarray(whole.clone())).sum().compute()?;
        assert_eq!(program(&x).sum().compute_on(&runtime)?, expected);
        assert_eq!(runs.iter().map(|it| it.counts()[0]).max(), Some(1), "program {number}");
    }
    Ok(())
}

#[test]
fn a_block_that_changes_between_rounds_is_an_error() -> Result<()> {
    let alternating = || {
        let runs = Census::default();
        let block = runs.call().then("draw", move |_| {
            Ok(if runs.counts()[0] == 1 { array![1, -1, 2] } else { array![-1, 1, -2] })
        });
        LazyArray::<i32>::from_delayed([block], [3], [3])
    };
    let positives = |x: LazyArray<i32>| x.extract(x.greater(0)).compute();
    let error = positives(alternating()).unwrap_err();
    assert!(error.cause().starts_with("block 0: it ran again and gave other values"), "{error}");
    assert_eq!(positives(alternating().persist()?)?, array![1, 2].into_dyn());
    Ok(())
}

#[test]
fn uneven_blocks_run_once_in_a_sum_and_in_a_median() -> Result<()> {
    let runs = Census::default();
    let parts = [80, 120].repeat(6).into_iter().map(|rows| {
        let block = runs.call().then("block", move |_| Ok(Array2::<i32>::ones((rows, 1200))));
        LazyArray::from_delayed([block], [rows, 1200], [rows, 1200])
    });
    let x = LazyArray::<i32>::concatenate(parts, 0);
    let runtime = runtime(3, "10MiB");
    assert_eq!((x.sum().compute_on(&runtime)?, runs.counts()[0]), (1200 * 1200, 12));
    let ramp = LazyArray::<i32>::arange(0, 1200 * 1200, 1).reshape([1200, 1200]);
    assert_eq!(((x + ramp).median().compute_on(&runtime)?, runs.counts()[0]), (720_000.5, 24));
    Ok(())
}

#[test]
fn small_blocks_run_together_and_those_that_wait_need_no_thread() -> Result<()> {
    for (name, threads) in [(waiting("fetch"), 1), ("simulate".into(), 4)] {
        let (runtime, barrier) =
            (Runtime::builder().threads(threads).build()?, Arc::new(Barrier::new(4)));
        let block = |_| {
            let barrier = Arc::clone(&barrier);
            Delayed::call(name, (), move |()| {
                barrier.wait();
                Ok(Array1::<u8>::ones(100))
            })
        };
        let x = LazyArray::from_delayed((0..4).map(block), [400], [100]);
        assert_eq!(x.sum().compute_on(&runtime)?, 400);
    }
    Ok(())
}

#[test]
fn an_array_larger_than_the_limit_goes_through_calls_and_back() -> Result<()> {
    let x = LazyArray::<u8>::ones([40, 1 << 20]).rechunk([1, 1 << 20]);
    let doubled = x.to_delayed()?.into_iter().map(|it| it.then("double", |block| Ok(block * 2)));
    let y = LazyArray::from_delayed(doubled, x.shape()?, x.chunks()?);
    for runtime in runtimes() {
        assert_eq!(y.sum().compute_on(&runtime)?, 80 << 20);
    }
    Ok(())
}

#[test]
fn the_blocks_of_an_array_share_its_reductions() -> Result<()> {
    let census = Census::default();
    let counted = census.clone();
    let x = LazyArray::<i64>::arange(0, 100, 1).mapv(move |n| {
        counted.member();
        n
    });
    let blocks = (x.max() - &x).rechunk([10]).to_delayed()?.compute()?;
    assert!(blocks.into_iter().flatten().eq((0..100).rev()));
    assert_eq!(census.counts()[0], 200);
    Ok(())
}

#[cfg(feature = "tables")]
#[test]
fn batches_make_a_table_and_it_splits_into_them() -> Result<()> {
    use ndtile::arrow_array::{Int64Array, RecordBatch};

    let batch = |name: &str, values: std::ops::Range<i64>| {
        RecordBatch::try_from_iter_with_nullable([(
            name,
            Arc::new(Int64Array::from_iter_values(values)) as _,
            true,
        )])
        .unwrap()
    };
    let schema = batch("n", 0..0).schema();
    for runtime in runtimes() {
        let census = Census::default();
        let shared = census.call().then("share", |it| Ok(Arc::new(it)));
        let blocks =
            (0..9).map(|n| shared.then("rows", move |_| Ok(batch("n", n * 10..n * 10 + 10))));
        let frame = LazyFrame::from_delayed(blocks, schema.clone());
        let height = Delayed::call("height", frame.filter(col("n").lt(25)), |it| Ok(it.height()));
        let (table, height) = (&frame, height).compute_on(&runtime)?;
        assert!(table.values::<i64>("n")?.into_iter().flatten().eq(0..90));
        assert_eq!((height, census.counts()[0]), (25, 1));
        let halves = frame.to_delayed(2)?.compute_on(&runtime)?;
        assert_eq!(halves, [batch("n", 0..45), batch("n", 45..90)]);
        let sparse = LazyFrame::from_delayed(frame.head(2).to_delayed(5)?, schema.clone());
        assert_eq!(sparse.compute_on(&runtime)?.values::<i64>("n")?, [Some(0), Some(1)]);
    }
    type Query = fn(&LazyFrame) -> LazyFrame;
    let queries: [(Query, usize); 4] = [
        (|it| it.filter(col("n").gt(col("n").mean())), 45),
        (|it| it.join(it, Join::inner(["n"])), 90),
        (|it| LazyFrame::concat([it, it]).filter(col("n").gt(col("n").mean())), 90),
        (|it| it.sort(["n"]).filter(col("n").lt(col("n").max())), 89),
    ];
    for (number, (query, height)) in queries.into_iter().enumerate() {
        let runs = Census::default();
        let block = |n: i64| runs.call().then("rows", move |_| Ok(batch("n", n * 10..n * 10 + 10)));
        let table = query(&LazyFrame::from_delayed((0..9).map(block), schema.clone())).compute()?;
        assert_eq!((table.height(), runs.counts()[0]), (height, 9), "query {number}");
    }
    let odd = LazyFrame::from_delayed([Delayed::value(batch("m", 0..1))], schema.clone());
    let error = odd.compute().unwrap_err();
    assert!(error.cause().starts_with("block 0: the closure gave the columns (m: "), "{error}");
    assert!(odd.to_delayed(0).is_err());
    assert_eq!(LazyFrame::from_delayed([], schema).count().compute()?, 0);
    Ok(())
}
