//! Operations along one axis, each beside a plain function of one lane.

use ndarray::{Array1, ArrayD, Slice, Zip, arr0};
use ndtile::By;
use ndtile::prelude::*;

use super::draw::Draw;
use super::term::{Term, maximum};

/// A lane of more elements may not fit, and a user's function cannot take one in parts.
const LONGEST_WHOLE: usize = 4096;

type OnLane = Box<dyn Fn(&[f64]) -> Vec<f64>>;
/// An operation in words, its result, and what it does to each lane.
type Drawn = (String, DynArray, OnLane);

/// Draws an operation along `axis`, and gives it in words with its result.
pub fn draw(draw: &mut Draw, x: &Term, axis: usize) -> Option<(String, Term)> {
    (!x.eager.is_empty()).then_some(())?;
    let family = draw.pick(&[moving, moving, choosing, choosing, calling]);
    let (text, lazy, function) = family(draw, x, axis)?;
    let mut shape = x.shape().to_vec();
    shape[axis] = function(&vec![0.0; shape[axis]]).len();
    let mut eager = ArrayD::zeros(shape);
    Zip::from(eager.lanes_mut(Axis(axis)))
        .and(x.eager.lanes(Axis(axis)))
        .for_each(|mut to, from| to.assign(&Array1::from(function(&from.to_vec()))));
    Some((text, x.moved(lazy, eager)?))
}

fn taking(indices: Vec<usize>) -> OnLane {
    Box::new(move |lane| indices.iter().map(|&index| lane[index]).collect())
}

/// One number for each axis: `own` along `axis`, and otherwise `rest`.
fn per_axis<T: Copy>(x: &Term, axis: usize, own: T, rest: T) -> Vec<T> {
    (0..x.shape().len()).map(|other| if other == axis { own } else { rest }).collect()
}

/// Operations that only move elements.
fn moving(draw: &mut Draw, term: &Term, axis: usize) -> Option<Drawn> {
    let (x, len) = (&term.lazy, term.shape()[axis]);
    let reach = 1 + draw.below(len.min(40) + 2);
    let wrapped =
        |count: usize| Vec::from_iter((0..count).map(|i| (i + len * reach - reach) % len));
    let (text, lazy, indices) = match draw.below(7) {
        0 => (format!("roll({reach})"), x.roll(reach as isize, axis), wrapped(len)),
        1 => {
            let lazy = x.pad(per_axis(term, axis, (reach, 1), (0, 0)), Boundary::Wrap);
            (format!("pad({reach}, 1)"), lazy, wrapped(len + reach + 1))
        }
        2 => ("repeat(2)".into(), x.repeat(2, axis), (0..2 * len).map(|i| i / 2).collect()),
        3 => {
            let shape = Vec::from_iter(term.shape().iter().map(|&len| len as isize));
            let lazy = x.t().ravel().flip(0).reshape(Vec::from_iter(shape.into_iter().rev()));
            let others = Vec::from_iter((0..term.shape().len()).filter(|&other| other != axis));
            ("flip by reshape".into(), lazy.t().flip(others), (0..len).rev().collect())
        }
        4 => {
            let odds = draw.pick(&[1, 2, 50]);
            let mask = Vec::from_iter((0..len).map(|_| draw.one_in(odds)));
            let kept = (0..len).filter(|&i| mask[i]).collect();
            let lazy = x.compress(DynArray::from_ndarray(Array1::from(mask)), axis);
            (format!("compress(one in {odds})"), lazy, kept)
        }
        _ => {
            let count = 1 + draw.below(len.min(20_000) + 2);
            let mut indices = Vec::from_iter((0..count).map(|_| draw.below(len)));
            if draw.one_in(2) {
                indices.sort_unstable();
            }
            let listed = Array1::from_iter(indices.iter().map(|&index| index as i64));
            (format!("take({count})"), x.take(DynArray::from_ndarray(listed), axis), indices)
        }
    };
    Some((text, lazy, taking(indices)))
}

/// Operations that choose elements by their values.
fn choosing(draw: &mut Draw, term: &Term, axis: usize) -> Option<Drawn> {
    let (x, len) = (&term.lazy, term.shape()[axis]);
    let window = 1 + draw.below(len.min(12));
    let greatest = |values: &[f64]| values.iter().copied().fold(f64::MIN, maximum);
    let sorted = |lane: &[f64]| {
        let mut lane = Vec::from_iter(lane.iter().map(|&x| if x.is_nan() { f64::NAN } else { x }));
        lane.sort_by(f64::total_cmp);
        lane
    };
    let running = |step: fn(f64, f64) -> f64| -> OnLane {
        Box::new(move |lane| {
            let mut carry = lane[0];
            Vec::from_iter(lane.iter().map(|&x| {
                carry = step(carry, x);
                carry
            }))
        })
    };
    Some(match draw.below(9) {
        0 => ("sort".into(), x.sort(axis), Box::new(sorted)),
        1 => {
            let top = move |lane: &[f64]| sorted(lane).into_iter().rev().take(window).collect();
            (format!("topk({window})"), x.topk(window as isize, axis), Box::new(top))
        }
        2 => {
            let lazy = x.cast::<f64>().nanmedian_axis(keepdims(axis));
            let median = move |lane: &[f64]| {
                let (lane, n) = (sorted(lane), lane.iter().filter(|x| !x.is_nan()).count());
                vec![(lane[n.saturating_sub(1) / 2] + lane[n / 2]) / 2.0]
            };
            ("nanmedian".into(), lazy.into(), Box::new(median))
        }
        3 => ("cummax".into(), x.cummax(axis), running(maximum)),
        4 => (
            "ffill".into(),
            x.ffill(axis, None),
            running(|last, x| if x.is_nan() { last } else { x }),
        ),
        5 => {
            let lazy = x.maximum_filter(per_axis(term, axis, window, 1), Boundary::Edge);
            let around =
                move |i: usize| i.saturating_sub(window / 2)..(i + window.div_ceil(2)).min(len);
            let filter = move |lane: &[f64]| (0..len).map(|i| greatest(&lane[around(i)])).collect();
            (format!("maximum_filter({window})"), lazy, Box::new(filter))
        }
        6 => {
            let lazy = DynArray::from(x.cast::<f64>()).rolling(axis, window).min_periods(1).max();
            let behind = move |i: usize| (i + 1).saturating_sub(window)..=i;
            let rolling =
                move |lane: &[f64]| (0..len).map(|i| greatest(&lane[behind(i)])).collect();
            (format!("rolling({window}).max"), lazy, Box::new(rolling))
        }
        _ => {
            let run = draw.pick(&[1, 3, len.div_ceil(window)]).min(len / window);
            let label = move |i: usize| i / run % window;
            let labels = DynArray::from_ndarray(Array1::from_shape_fn(len, |i| label(i) as i32));
            let lazy = x.groupby(By::new(&labels).along(axis).count(window)).max().drop_labels();
            let grouped = move |lane: &[f64]| {
                let mut groups = vec![f64::MIN; window];
                (0..len).for_each(|i| groups[label(i)] = maximum(groups[label(i)], lane[i]));
                groups
            };
            (format!("groupby({window} in runs of {run}).max"), lazy, Box::new(grouped))
        }
    })
}

/// Users' functions.
fn calling(draw: &mut Draw, term: &Term, axis: usize) -> Option<Drawn> {
    let (x, len) = (term.lazy.cast::<f64>(), term.shape()[axis]);
    let (text, lazy, indices) = match draw.below(4) {
        0 if len <= LONGEST_WHOLE => {
            let lazy = Blocks::of(&x)
                .map_along(axis, [len], |lane, _| Ok(lane.slice(s![..;-1]).to_owned()));
            ("map_along(reverse)".into(), lazy, (0..len).rev().collect())
        }
        1 if len <= LONGEST_WHOLE => {
            let lazy = Blocks::of(&x).map_along(axis, [], move |lane, _| Ok(arr0(lane[len / 2])));
            ("map_along(middle)".into(), lazy.insert_axis(axis), vec![len / 2])
        }
        _ => {
            let most = (term.eager.len() / draw.pick(&[1, 3, 20])).min(LONGEST_WHOLE);
            let chunk = draw.chunk(term.shape(), most);
            let deepest = LONGEST_WHOLE * chunk[axis] / chunk.iter().product::<usize>();
            let reach = (1 + draw.below(len.min(40) + 2)).min(deepest);
            let depth = per_axis(term, axis, reach, 0);
            let lazy = x.rechunk(&chunk[..]).map_overlap(depth, Boundary::Wrap, move |x, _| {
                let own = x.len_of(Axis(axis)) - 2 * reach;
                Ok(x.slice_axis(Axis(axis), Slice::from(..own)).to_owned())
            });
            let indices = (0..len).map(|i| (i + len * reach - reach) % len).collect();
            (format!("rechunk({chunk:?}).map_overlap({reach})"), lazy, indices)
        }
    };
    Some((text, lazy.into(), taking(indices)))
}
