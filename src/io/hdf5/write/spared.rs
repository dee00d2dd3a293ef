//! Finds the stored numbers of a file that a write neither reads nor changes.
//!
//! What is not found here counts as changed, so to miss something costs only time.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rust_hdf5::DatatypeMessage;
use rust_hdf5::format::FormatResult;
use rust_hdf5::format::messages::data_layout::DataLayoutMessage as Layout;
use rust_hdf5::format::messages::{MSG_DATA_LAYOUT, MSG_DATATYPE};

use super::plan::{Action, Plan, Slot};
use crate::io::hdf5::index::{self, Key};
use crate::io::hdf5::objects::{RawFile, corrupt};
use crate::types::row_major_strides;

/// A shorter run is cheaper to copy than to step over.
const MIN_RUN_BYTES: u64 = 4 << 10;

/// Ascending ranges of addresses, apart from each other.
pub(super) fn ranges(raw: &mut RawFile, plan: &Plan) -> FormatResult<Vec<Range<u64>>> {
    // Each dataset that changes, with its slot if only a box of it does.
    let mut touched: HashMap<&String, Option<&Slot>> = HashMap::new();
    for slot in plan.slots.iter().filter(|slot| !matches!(slot.action, Action::Create(_))) {
        let is_box = slot.action == Action::Update && !touched.contains_key(&slot.path);
        touched.insert(&slot.path, is_box.then_some(slot));
    }
    let grown = plan.dimensions.keys().filter(|_| plan.slots[0].action == Action::Update);
    touched.extend(plan.removed.iter().chain(grown).map(|path| (path, None)));

    let objects = raw.objects(&touched.keys().map(|&path| path.clone()).collect())?;
    let found: HashSet<_> = objects.paths.values().chain(&objects.links).collect();
    if !touched.keys().all(|path| found.contains(path)) {
        return Err(corrupt("a dataset is known by another of its names"));
    }
    let mut runs = Vec::new();
    for (&address, path) in &objects.paths {
        match touched.get(path) {
            Some(None) => {}
            slot => of_object(raw, address, slot.copied().flatten(), &mut runs)?,
        }
    }
    runs.retain(|run| !run.is_empty());
    runs.sort_unstable_by_key(|run| run.start);
    runs.dedup_by(|next, run| {
        let adjoins = next.start <= run.end;
        run.end = if adjoins { run.end.max(next.end) } else { run.end };
        adjoins
    });
    runs.retain(|run| run.end - run.start >= MIN_RUN_BYTES);
    Ok(runs)
}

/// Adds the values of a dataset of numbers that lie outside what `slot` writes.
fn of_object(
    raw: &mut RawFile,
    address: u64,
    slot: Option<&Slot>,
    runs: &mut Vec<Range<u64>>,
) -> FormatResult<()> {
    let (messages, context) = (raw.messages(address)?, raw.context);
    let message = |kind| Some(&messages.iter().find(|message| message.0 == kind)?.1);
    let datatype = message(MSG_DATATYPE).and_then(|it| DatatypeMessage::decode(it, &context).ok());
    // Other values may hold addresses, which rust-hdf5 follows and rewrites.
    let is_plain = datatype.is_some_and(|(datatype, _)| {
        use DatatypeMessage::{BitField, Enum, FixedPoint, FloatingPoint};
        matches!(datatype, FixedPoint { .. } | FloatingPoint { .. } | BitField { .. } | Enum { .. })
    });
    let layout = message(MSG_DATA_LAYOUT).filter(|_| is_plain);
    match layout.and_then(|layout| Layout::decode(layout, &context).ok()) {
        Some((Layout::Contiguous { address, size, .. }, _)) if raw.holds(address, size) => {
            let written = slot.map_or(0..0, span);
            runs.push(address..address + written.start.min(size));
            runs.push(address + written.end.min(size)..address + size);
        }
        Some((layout, _)) => index::for_each_chunk(raw, &layout, &mut |key, address, size| {
            if !slot.is_some_and(|slot| may_write(slot, key)) {
                runs.push(address..address + size);
            }
        })?,
        None => {}
    }
    Ok(())
}

fn may_write(slot: &Slot, key: Key) -> bool {
    let Some(chunk) = &slot.info.chunk else { return true };
    let meets = |axis: usize, position: u64| {
        let range = slot.written.range(axis);
        (range.start / chunk[axis]..range.end.div_ceil(chunk[axis])).contains(&(position as usize))
    };
    match (key, &slot.steps) {
        (Key::Position(position), _) => {
            (0..chunk.len()).zip(position).all(|(axis, &at)| meets(axis, at))
        }
        (Key::Number(number), Some(steps)) => steps.iter().enumerate().all(|(axis, &step)| {
            // Axes share a step only if all but one have one chunk, which every write meets.
            let around = steps.iter().filter(|&&other| other > step).min();
            let is_single = slot.shape[axis] <= chunk[axis];
            is_single || meets(axis, around.map_or(number, |it| number % it) / step.max(1))
        }),
        (Key::Number(_), None) => true,
    }
}

/// The bytes of a contiguous dataset from the first that is written to the last.
fn span(Slot { written, shape, dtype, .. }: &Slot) -> Range<u64> {
    let strides = row_major_strides(shape);
    let bytes = |index: &dyn Fn(usize) -> usize| -> u64 {
        (0..shape.len()).map(|axis| index(axis) as u64 * strides[axis] as u64).sum()
    };
    let first = bytes(&|axis| written.start[axis]);
    let last = bytes(&|axis| written.range(axis).end.saturating_sub(1));
    first * dtype.size() as u64..(last + 1) * dtype.size() as u64
}
