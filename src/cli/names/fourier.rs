//! `np.fft`. Each function is known without `fft.` too.

use super::{Function, array};
use crate::array::{Axes, AxisId, DynArray};
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail};
use crate::linalg::{Fft, FftNorm};

const ONE: &str = "a|x n axis|dim norm";
const MANY: &str = "a|x s axes|dim norm";
const SHIFT: &str = "a|x axes|dim";

pub(super) const ROWS: &[Function] = &[
    array("fft fft.fft", ONE, |c| Ok(c.array()?.fft(one(c)?))),
    array("ifft fft.ifft", ONE, |c| Ok(c.array()?.ifft(one(c)?))),
    array("rfft fft.rfft", ONE, |c| Ok(c.array()?.rfft(one(c)?))),
    array("irfft fft.irfft", ONE, |c| Ok(c.array()?.irfft(one(c)?))),
    array("fft2 fft.fft2", MANY, |c| Ok(c.array()?.fft(two(c)?))),
    array("ifft2 fft.ifft2", MANY, |c| Ok(c.array()?.ifft(two(c)?))),
    array("rfft2 fft.rfft2", MANY, |c| Ok(c.array()?.rfft(two(c)?))),
    array("irfft2 fft.irfft2", MANY, |c| Ok(c.array()?.irfft(two(c)?))),
    array("fftn fft.fftn", MANY, |c| Ok(c.array()?.fft(many(c, None)?))),
    array("ifftn fft.ifftn", MANY, |c| Ok(c.array()?.ifft(many(c, None)?))),
    array("rfftn fft.rfftn", MANY, |c| Ok(c.array()?.rfft(many(c, None)?))),
    array("irfftn fft.irfftn", MANY, |c| Ok(c.array()?.irfft(many(c, None)?))),
    array("fftshift fft.fftshift", SHIFT, |c| Ok(c.array()?.fftshift(axes(c, None)?))),
    array("ifftshift fft.ifftshift", SHIFT, |c| Ok(c.array()?.ifftshift(axes(c, None)?))),
    array("fftfreq fft.fftfreq", "n d", |c| Ok(DynArray::fftfreq(c.get("n")?, c.or("d", 1.0)?))),
    array("rfftfreq fft.rfftfreq", "n d", |c| Ok(DynArray::rfftfreq(c.get("n")?, c.or("d", 1.0)?))),
];

fn one(call: &Call) -> Result<Fft> {
    let over = Fft::along(call.or::<AxisId>("axis", (-1).into())?).norm(norm(call)?);
    match call.optional::<isize>("n")? {
        // Only `s` has -1 for the whole axis.
        Some(n @ ..1) => fail(format_args!("`n` must be at least 1, not {n}")),
        Some(n) => Ok(over.lengths([n])),
        None => Ok(over),
    }
}

fn two(call: &Call) -> Result<Fft> {
    many(call, (!call.is_given("axes")).then_some(2))
}

/// Without `axes`, it is over the last `count`, or else one for each length in `s`, or else all.
fn many(call: &Call, count: Option<usize>) -> Result<Fft> {
    let lengths = call.optional::<Vec<isize>>("s")?;
    let over = Fft::along(axes(call, count.or(lengths.as_ref().map(Vec::len)))?).norm(norm(call)?);
    Ok(lengths.into_iter().fold(over, Fft::lengths))
}

fn axes(call: &Call, last: Option<usize>) -> Result<Axes> {
    Ok(match (call.optional::<Vec<AxisId>>("axes")?, last) {
        (Some(axes), _) => axes.into(),
        (None, Some(count)) => Vec::from_iter(-(count as isize)..0).into(),
        (None, None) => (..).into(),
    })
}

fn norm(call: &Call) -> Result<FftNorm> {
    match call.optional::<String>("norm")?.as_deref() {
        None | Some("backward") => Ok(FftNorm::Backward),
        Some("ortho") => Ok(FftNorm::Ortho),
        Some("forward") => Ok(FftNorm::Forward),
        Some(other) => fail(format_args!("`norm` is backward, ortho or forward, not {other:?}")),
    }
}
