//! The output that gathers values into bins, and draws them when it is published.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::io::{Document, Sink, Target, TargetInfo, remote};
use crate::picture::plot::{self, Axis, Captions, WIDTH};
use crate::types::{Dims, Region, Result, lock, unpoisoned};

/// In a line, the least and the greatest value. In a heat map, the count and the sum, in which each
/// value is divided by the bin's size so that it cannot overflow. NaN is left out of both.
type Bin = [f64; 2];

pub(super) struct Picture {
    info: TargetInfo,
    path: PathBuf,
    overwrite: bool,
    /// The positions in a bin, along each axis.
    steps: Vec<usize>,
    axes: Vec<Axis>,
    captions: Captions,
}

struct Binning {
    picture: Arc<Picture>,
    document: Document,
    bins: Mutex<Vec<Bin>>,
}

impl Picture {
    pub(super) fn new(
        path: &Path,
        overwrite: bool,
        steps: Vec<usize>,
        axes: Vec<Axis>,
        captions: Captions,
    ) -> Self {
        let info = TargetInfo {
            name: remote::shown(path).to_string(),
            chunk: None,
            offset: Dims::new(),
            is_remote: false,
            scratch_bytes: 0,
            heap_bytes: WIDTH * size_of::<Bin>(),
        };
        Self { info, path: path.into(), overwrite, steps, axes, captions }
    }

    fn bins(&self) -> usize {
        self.axes.iter().map(Axis::bins).product()
    }

    fn is_line(&self) -> bool {
        self.axes.len() == 1
    }

    fn empty(&self) -> Bin {
        [if self.is_line() { f64::NAN } else { 0.0 }; 2]
    }

    /// What a value counts for in a sum: a power of two, so that it is not rounded.
    fn weight(&self) -> f64 {
        1.0 / self.steps.iter().product::<usize>().next_power_of_two() as f64
    }

    fn merged(&self, a: Bin, b: Bin) -> Bin {
        if self.is_line() { [a[0].min(b[0]), a[1].max(b[1])] } else { [a[0] + b[0], a[1] + b[1]] }
    }
}

impl Target for Arc<Picture> {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn held_bytes(&self) -> usize {
        self.bins() * size_of::<Bin>()
    }

    fn begin(&self) -> Result<Box<dyn Sink>> {
        let document = Document::begin(&self.path, self.overwrite)?;
        let bins = vec![self.empty(); self.bins()].into();
        Ok(Box::new(Binning { picture: Arc::clone(self), document, bins }))
    }
}

/// The bins that `range` meets, each with its part of it, counted from its start.
fn parts(range: Range<usize>, step: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let own = move |position: usize| position.clamp(range.start, range.end) - range.start;
    (range.start / step..range.end.div_ceil(step))
        .map(move |bin| (bin, own(bin * step)..own((bin + 1) * step)))
}

impl Sink for Binning {
    fn write(&self, region: &Region, data: &[u8], _: &mut [u8]) -> Result<()> {
        let (picture, last) = (&*self.picture, region.rank() - 1);
        let (columns, step, weight) = (region.range(last), picture.steps[last], picture.weight());
        let rows = if picture.is_line() { 0..1 } else { region.range(0) };
        let values = data.as_chunks::<8>().0;
        let mut sums = vec![picture.empty(); parts(columns.clone(), step).count()];
        for (bin_row, rows) in parts(rows, picture.steps[0]) {
            for row in values.chunks(columns.len()).skip(rows.start).take(rows.len()) {
                for (sum, (_, run)) in sums.iter_mut().zip(parts(columns.clone(), step)) {
                    let run = row[run].iter().map(|&bytes| f64::from_ne_bytes(bytes));
                    *sum = match picture.is_line() {
                        true => run.fold(*sum, |[low, high], it| [low.min(it), high.max(it)]),
                        false => (run.filter(|it| !it.is_nan()))
                            .fold(*sum, |[count, sum], it| [count + 1.0, sum + it * weight]),
                    };
                }
            }
            let mut bins = lock(&self.bins);
            let first = bin_row * picture.axes[last].bins() + columns.start / step;
            for (bin, sum) in bins[first..].iter_mut().zip(&mut sums) {
                *bin = picture.merged(*bin, std::mem::replace(sum, picture.empty()));
            }
        }
        Ok(())
    }

    fn publish(self: Box<Self>) -> Result<()> {
        let Self { picture, document, bins } = *self;
        let (bins, weight) = (unpoisoned(bins.into_inner()), picture.weight());
        let png = match &picture.axes[..] {
            [y, x] => plot::heat_map(&picture.captions, [y, x], |row, column| {
                let [count, sum] = bins[row * x.bins() + column];
                sum / (count * weight)
            }),
            axes => plot::line(&picture.captions, &axes[0], &bins),
        };
        document.publish(&png?)
    }
}
