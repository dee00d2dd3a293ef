//! The ways in which an engine may feed lanes of elements to a reducer.

use crate::kernel::panel::Panel;
use crate::kernel::reducer::{Reducer, States, Steps};
use crate::kernel::reduction::{ReduceKind, Reduction};
use crate::kernel::simd::Isa;
use crate::types::{DType, Number, Result, Value};

#[derive(Clone, Copy, Debug)]
pub(super) enum Route {
    /// A row a lane.
    Rows,
    /// The same, with positions and slots running backwards.
    ReversedRows,
    /// Each lane cut into rows of 21 that share its state, last row first.
    SharedRows,
    /// A column a lane.
    Columns,
    /// The same, with positions running backwards, and slots backwards with gaps.
    StridedColumns,
    /// A state an element, in slots this far apart, merged last to first.
    Elements(isize),
}

impl Route {
    pub(super) const ALL: [Self; 7] = {
        use Route::*;
        [Rows, ReversedRows, SharedRows, Columns, StridedColumns, Elements(1), Elements(2)]
    };
}

fn steps(first: isize, row: isize, col: isize) -> Steps {
    Steps { first, row, col }
}

/// Reduces each of `lanes`, which are equally long.
pub(super) fn reduce(
    reduction: Reduction,
    dtype: DType,
    isa: Isa,
    route: Route,
    lanes: &[Vec<Number>],
) -> Result<Vec<Number>> {
    let reducer = Reducer::new(reduction, dtype, isa);
    let (count, length) = (lanes.len() as isize, lanes[0].len() as isize);
    let gap = match route {
        Route::StridedColumns => 3,
        Route::Elements(gap) => gap,
        _ => 1,
    };
    let copies = if matches!(route, Route::Elements(_)) { length.max(1) } else { 1 };
    let plane_stride = (count * gap * copies) as usize;
    let mut words = vec![u64::MAX; reducer.planes() * plane_stride];
    let states = States { ptr: words.as_mut_ptr(), plane_stride };
    // SAFETY: `words` holds these states.
    unsafe { reducer.init(states, plane_stride) };

    // Lays out a panel whose rows run backwards with a gap, and folds it.
    let feed = |slots, (rows, cols): (isize, isize), lane: Steps, positions: Steps| {
        let (size, pitch) = (dtype.size(), cols as usize + 1);
        let mut buffer = vec![0u64; pitch * rows.max(1) as usize];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut buffer);
        let start = |row: usize| (rows.max(1) as usize - 1 - row) * pitch * size;
        for (row, col) in
            (0..rows as usize).flat_map(|row| (0..pitch - 1).map(move |col| (row, col)))
        {
            let item =
                lanes[lane.at(row, col).first as usize][positions.at(row, col).first as usize];
            let item = Value::new(item, dtype);
            bytes[start(row) + col * size..][..size].copy_from_slice(item.bytes());
        }
        let ptr = bytes.as_mut_ptr().wrapping_add(start(0));
        let values = Panel { ptr, row_stride: -(pitch as isize), col_stride: 1 };
        // SAFETY: `buffer` holds the panel, and every route keeps its slots within `words`.
        unsafe { reducer.update(states, slots, values, rows as usize, cols as usize, positions) };
    };
    let (down, across) = (steps(0, 1, 0), steps(0, 0, 1));
    match route {
        Route::Rows => feed(down, (count, length), down, across),
        Route::ReversedRows => {
            let up = steps(count - 1, -1, 0);
            feed(up, (count, length), up, steps(length - 1, 0, -1));
        }
        Route::SharedRows => {
            for lane in (0..count).map(|lane| steps(lane, 0, 0)) {
                feed(lane, (length / 21, 21), lane, steps(length - 21, -21, 1));
                feed(lane, (1, length % 21), lane, across);
            }
        }
        Route::Columns => feed(across, (length, count), across, down),
        Route::StridedColumns => {
            let (slots, back) = (steps((count - 1) * gap, 0, -gap), steps(count - 1, 0, -1));
            feed(slots, (length, count), back, steps(length - 1, -1, 0));
        }
        Route::Elements(_) => feed(steps(0, count * gap, gap), (length, count), across, down),
    }
    for copy in (1..copies).rev() {
        // SAFETY: two distinct runs of `words`.
        unsafe { reducer.merge(states, states.at(copy * count * gap), (count * gap) as usize) };
    }

    let output = reduction.output(dtype);
    let mut out = vec![0; output.size() * lanes.len()];
    let run = if gap == 1 { lanes.len() } else { 1 };
    for (index, part) in out.chunks_mut(run * output.size()).enumerate() {
        let states = states.at(index as isize * gap);
        // SAFETY: `part` holds `run` results.
        unsafe { reducer.finish(states, run, length as usize, part.as_mut_ptr())? };
    }
    Ok(out.chunks(output.size()).map(|item| Value::from_bytes(output, item).number()).collect())
}

/// The means down the columns of `rows` by 2 `f32` ones.
pub(super) fn mean_of_ones(isa: Isa, rows: usize) -> [f32; 2] {
    let mean = Reduction { kind: ReduceKind::Mean, skip_nan: false };
    let reducer = Reducer::new(mean, DType::F32, isa);
    assert_eq!(reducer.planes(), 1);
    let (mut words, mut ones, mut means) = ([0; 2], [1f32; 2], [0f32; 2]);
    let states = States { ptr: words.as_mut_ptr(), plane_stride: 2 };
    let values = Panel { ptr: ones.as_mut_ptr().cast(), row_stride: 0, col_stride: 1 };
    // SAFETY: two states, one repeated row of two, and two results.
    unsafe {
        reducer.init(states, 2);
        reducer.update(states, steps(0, 0, 1), values, rows, 2, steps(0, 1, 0));
        reducer.finish(states, 2, rows, means.as_mut_ptr().cast()).unwrap();
    }
    means
}
