//! Merges a generated SEC EDGAR access log with company filings on `cik`, into one CSV, in 256 MiB.
//!
//! `cargo run --release --example edgar_merge [ROWS]`. The output has about 700 bytes for each row of the log.

use ndtile::arrow_schema::DataType::Utf8;
use ndtile::prelude::*;
use ndtile::random;

const COMPANIES: i64 = 10_000;
const FILINGS_EACH: i64 = 3;

fn numbered(rows: i64) -> LazyFrame {
    LazyFrame::from_arrays([("n", DynArray::arange(0, rows, 1, DType::I64))])
}

fn below(limit: i64, seed: u64) -> Expr {
    (random(seed) * limit).cast(DType::I64)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rows = std::env::args().nth(1).map_or(Ok(1_000_000), |rows| rows.parse())?;
    let folder = tempfile::tempdir_in(".")?;
    let [log, filings, merged] =
        ["log.csv", "sub.tsv", "merged.csv"].map(|name| folder.path().join(name));
    let runtime = Runtime::builder().memory("256MiB").build()?;

    // As in the real files, the log writes `cik` as a float and the filings as an integer.
    let requests = numbered(rows).select([
        (lit("10.0.") + below(256, 1).cast(Utf8) + ".abc").alias("ip"),
        below(COMPANIES, 2).cast(DType::F64).alias("cik"),
        when(random(3).lt(0.9)).then(200.0).otherwise(404.0).alias("code"),
        below(100_000, 4).cast(DType::F64).alias("size"),
    ]);
    let fields =
        (1..36).map(|n| (lit("f") + below(10_000, n).cast(Utf8)).alias(format!("field{n}")));
    let companies = [(col("n") % COMPANIES).alias("cik")];
    let filed = numbered(COMPANIES * FILINGS_EACH).select(companies.into_iter().chain(fields));
    (requests.save(&log), filed.save(&filings)).compute_on(&runtime)?;

    let (log, filings) = (LazyFrame::read_csv(log)?, LazyFrame::read_csv(filings)?);
    let began = std::time::Instant::now();
    log.join(&filings, Join::inner(["cik"])).save(&merged).compute_on(&runtime)?;
    println!("wrote {} MB in {:.1?}", merged.metadata()?.len() / 1_000_000, began.elapsed());

    let written = LazyFrame::read_csv(merged)?.count().compute_on(&runtime)?;
    assert_eq!(written as i64, rows * FILINGS_EACH);
    println!("{written} rows, with at most {} MiB reserved", runtime.take_stats().peak_bytes >> 20);
    Ok(())
}
