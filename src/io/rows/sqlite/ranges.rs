//! Picks the keys at which a table is cut.
//!
//! The first range has no start and the last no end, so any choice reads every row once. The widest
//! run of keys is halved again and again, and each half shrinks to the keys that it holds. Gaps and
//! stray keys therefore cost a few searches and leave the ranges even.

use std::collections::BinaryHeap;

use rusqlite::{Connection, OptionalExtension};

use super::relation::Key;

/// A run of fewer rows goes with its neighbour.
const MIN_ROWS: i64 = 256;
/// Enough to halve the way from any stray key down to the others.
const EXTRA_HALVINGS: usize = 256;

/// Fewer than `parts` keys, ascending.
pub(super) fn cuts(database: &Connection, key: &Key, parts: usize) -> rusqlite::Result<Vec<i64>> {
    let Key { table, column, .. } = key;
    let search = |order: &str| {
        database.prepare(&format!(
            "SELECT CAST({column} AS INTEGER) FROM main.{table} WHERE {column} BETWEEN ? AND ?
            ORDER BY {column} {order} LIMIT 1 OFFSET ?"
        ))
    };
    let (mut upward, mut downward) = (search("ASC")?, search("DESC")?);
    // The width, the first key and the last key of those from `low` to `high`, if they are many.
    let mut run = |low: i64, high: i64| -> rusqlite::Result<Option<(u64, i64, i64)>> {
        let key = |row: &rusqlite::Row| row.get::<_, i64>(0);
        if upward.query_row([low, high, MIN_ROWS], key).optional()?.is_none() {
            return Ok(None);
        }
        let first = upward.query_row([low, high, 0], key)?;
        let last = downward.query_row([low, high, 0], key)?;
        Ok(Some((last.abs_diff(first), first, last)))
    };
    let (mut open, mut starts) = (BinaryHeap::from_iter(run(i64::MIN, i64::MAX)?), Vec::new());
    for _ in 0..2 * parts + EXTRA_HALVINGS {
        if open.len() + starts.len() >= parts {
            break;
        }
        let Some((width, first, last)) = open.pop() else { break };
        let middle = first.saturating_add_unsigned(width / 2);
        let halves = match first < last {
            true => [run(first, middle)?, run(middle + 1, last)?],
            false => [None, None],
        };
        starts.extend((halves == [None, None]).then_some(first));
        open.extend(halves.into_iter().flatten());
    }
    starts.extend(open.into_iter().map(|(_, first, _)| first));
    starts.sort_unstable();
    Ok(starts.into_iter().skip(1).collect())
}
