//! A sum, a maximum, a mean and a group-by over ten million rows of a SQLite view, in one pass.
//!
//! `cargo run --release --features sqlite --example sqlite_view`

use ndtile::prelude::*;

const ROWS: i64 = 10_000_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir_in(".")?;
    let path = folder.path().join("sales.sqlite");
    rusqlite::Connection::open(&path)?.execute_batch(&format!(
        "CREATE TABLE sales (id INTEGER PRIMARY KEY, shop INTEGER, items INTEGER, price REAL);
         WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {ROWS})
         INSERT INTO sales SELECT i, i % 5, 1 + i % 4, 2.5 FROM n;
         CREATE VIEW takings AS SELECT shop, items * price AS amount FROM sales;"
    ))?;

    let began = std::time::Instant::now();
    let (takings, amount) = (LazyFrame::read_sqlite(&path, "takings")?, col("amount"));
    let totals = takings.select([
        amount.sum().alias("sum"),
        amount.max().alias("max"),
        amount.mean().alias("mean"),
    ]);
    let by_shop = takings.group_by(["shop"]).agg([amount.sum(), len()]).sort(["shop"]);
    let runtime = Runtime::builder().memory("256MiB").build()?;
    let (totals, by_shop) = (totals, by_shop).compute_on(&runtime)?;
    println!("{totals}\n\n{by_shop}\n\nin {:.1?}", began.elapsed());

    assert_eq!(totals.values::<f64>("mean")?, [Some(6.25)]);
    assert_eq!(by_shop.values::<f64>("amount")?, [Some(6.25 * ROWS as f64 / 5.0); 5]);
    Ok(())
}
