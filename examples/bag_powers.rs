//! Raises numbers in three partitions to the fourth power.

use ndtile::prelude::*;

fn main() -> ndtile::Result<()> {
    let powers = Bag::from_sequence(1..=6u64, 3).map(|n| n.pow(4));
    print!("{}", powers.explain()?);
    let (each, total) = (&powers, powers.sum()).compute()?;
    println!("{each:?}, in all {total}");
    Ok(())
}
