//! Operations along one axis, each beside a plain function of one lane.

use ndarray::{Array1, ArrayD, Slice, Zip, arr0};
use ndtile::prelude::*;

use super::draw::Draw;
use super::term::Term;

/// Draws an operation along `axis`, and gives it in words with its result.
pub fn draw(draw: &mut Draw, x: &Term, axis: usize) -> Option<(String, Term)> {
    let (rank, len) = (x.shape().len(), x.shape()[axis]);
    (len > 0).then_some(())?;
    let (floats, reach) = (x.lazy.cast::<f64>(), 1 + draw.below(len.min(40) + 2));
    let most = (x.eager.len() / draw.pick(&[1, 3, 20])).min(4096);
    let chunk = draw.chunk(x.shape(), most);
    // A lane that does not fit is refused, since a function cannot take it in parts.
    let fits = len <= 4096;
    let (text, lazy, eager): (_, DynArray, _) = match draw.below(3) {
        0 => {
            let reach = reach.min(4096 * chunk[axis] / chunk.iter().product::<usize>());
            let depth = Vec::from_iter((0..rank).map(|a| if a == axis { reach } else { 0 }));
            let lazy =
                floats.rechunk(&chunk[..]).map_overlap(depth, Boundary::Wrap, move |x, _| {
                    let own = x.len_of(Axis(axis)) - 2 * reach;
                    Ok(x.slice_axis(Axis(axis), Slice::from(..own)).to_owned())
                });
            let rolled =
                |lane: &[f64]| (0..len).map(|i| lane[(i + len * reach - reach) % len]).collect();
            (
                format!("rechunk({chunk:?}).map_overlap({reach})"),
                lazy.into(),
                along(x, axis, len, rolled),
            )
        }
        1 if fits => {
            let lazy = Blocks::of(&floats).map_along(axis, [len], |lane, _| {
                Ok(Array1::from_iter(lane.iter().copied().collect::<Vec<_>>().into_iter().rev()))
            });
            (
                "map_along(reverse)".into(),
                lazy.into(),
                along(x, axis, len, |lane| lane.iter().copied().rev().collect()),
            )
        }
        2 if fits => {
            let lazy =
                Blocks::of(&floats).map_along(axis, [], move |lane, _| Ok(arr0(lane[len / 2])));
            (
                "map_along(middle)".into(),
                lazy.insert_axis(axis).into(),
                along(x, axis, 1, |lane| vec![lane[len / 2]]),
            )
        }
        _ => return None,
    };
    Some((text, x.moved(lazy, eager)?))
}

/// The array whose lanes, of `len`, `function` makes from those of `x`.
fn along(x: &Term, axis: usize, len: usize, function: impl Fn(&[f64]) -> Vec<f64>) -> ArrayD<f64> {
    let mut shape = x.shape().to_vec();
    shape[axis] = len;
    let mut result = ArrayD::zeros(shape);
    Zip::from(result.lanes_mut(Axis(axis)))
        .and(x.eager.lanes(Axis(axis)))
        .for_each(|mut to, from| to.assign(&Array1::from(function(&from.to_vec()))));
    result
}
