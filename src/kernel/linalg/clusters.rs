//! What k-means gathers from the nearest centres, and what its model gives for each sample.

use super::draw::Draws;
use super::nearest::{Centers, distance};
use super::samples::{Strip, Summary, strip_len};
use crate::kernel::block::{ApplyKernel, Block, BlockMut};
use crate::kernel::simd::Isa;
use crate::types::{Dims, Result};

/// A row for each centre: the sums of its samples' deviations from it, their count, and the sum of
/// their squared distances.
pub(crate) struct Clusters(pub(crate) Centers);

impl Clusters {
    #[inline(always)]
    fn total(&self, features: usize, x: &[f64], nearest: (&[u64], &[f64]), table: &mut [f64]) {
        for (x, (&label, distance)) in x.chunks_exact(features).zip(nearest.0.iter().zip(nearest.1))
        {
            let center = &self.0.points[label as usize * features..][..features];
            let sums = &mut table[label as usize * (features + 2)..][..features + 2];
            for feature in 0..features {
                sums[feature] += x[feature] - center[feature];
            }
            sums[features] += 1.0;
            sums[features + 1] += distance;
        }
    }
}

impl Summary for Clusters {
    fn shape(&self) -> [usize; 2] {
        [self.0.len(), self.0.features + 2]
    }

    fn scratch_per_row(&self) -> usize {
        self.0.scratch_per_row()
    }

    fn add(&self, strip: Strip, table: &mut [f64], scratch: &mut [f64]) -> Result<()> {
        let nearest = self.0.nearest(strip.x, strip.first, scratch)?;
        Isa::best().run(
            #[inline(always)]
            || match self.0.features {
                2 => self.total(2, strip.x, nearest, table),
                3 => self.total(3, strip.x, nearest, table),
                features => self.total(features, strip.x, nearest, table),
            },
        );
        Ok(())
    }
}

/// The `count` samples of highest priority, in no order. A row has the priority, the nearest centre
/// and the sample. One with priority 0 is unused, so no sample is taken that lies on a centre.
pub(crate) struct Remote {
    pub(crate) centers: Centers,
    pub(crate) count: usize,
    /// The priority is the squared distance, over one of these if they are given. A sample is then
    /// taken with a probability in proportion to its squared distance.
    pub(crate) draws: Option<Draws>,
}

impl Summary for Remote {
    fn shape(&self) -> [usize; 2] {
        [self.count, self.centers.features + 2]
    }

    fn scratch_per_row(&self) -> usize {
        self.centers.scratch_per_row()
    }

    fn add(&self, strip: Strip, table: &mut [f64], scratch: &mut [f64]) -> Result<()> {
        let (labels, distances) = self.centers.nearest(strip.x, strip.first, scratch)?;
        let features = self.centers.features;
        let lowest = |table: &[f64]| {
            let starts = (0..table.len()).step_by(features + 2);
            starts.min_by(|&a, &b| table[a].total_cmp(&table[b])).unwrap_or(0)
        };
        let mut slot = lowest(table);
        for (row, &distance) in distances.iter().enumerate() {
            let priority = distance / self.draws.map_or(1.0, |it| it.unit(strip.first + row));
            if priority > table[slot] {
                (table[slot], table[slot + 1]) = (priority, labels[row] as f64);
                table[slot + 2..][..features]
                    .copy_from_slice(&strip.x[row * features..][..features]);
                slot = lowest(table);
            }
        }
        Ok(())
    }
}

/// Gives a line with the nearest centre of each sample, as `i64`.
pub(crate) struct Assign(pub(crate) Centers);

impl Assign {
    fn strip_len(&self) -> usize {
        strip_len(self.0.features + self.0.scratch_per_row(), usize::MAX)
    }
}

impl ApplyKernel for Assign {
    fn scratch_bytes(&self, _: &[Dims], output: &[usize]) -> usize {
        output[0].min(self.strip_len()) * self.0.scratch_per_row() * size_of::<f64>()
    }

    fn run(&self, inputs: &[Block], mut output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let (len, first) = (self.strip_len(), output.region.start[0]);
        let scratch_bytes = self.scratch_bytes(&[], &output.region.len);
        let scratch = bytemuck::cast_slice_mut(&mut scratch[..scratch_bytes]);
        let strips = inputs[0].elements().chunks(len * self.0.features);
        for (at, (x, labels)) in strips.zip(output.elements::<u64>().chunks_mut(len)).enumerate() {
            labels.copy_from_slice(self.0.nearest(x, first + at * len, scratch)?.0);
        }
        Ok(())
    }
}

/// Gives a matrix of the distances from each sample to each centre.
pub(crate) struct Distances(pub(crate) Vec<f64>);

impl ApplyKernel for Distances {
    fn scratch_bytes(&self, _: &[Dims], _: &[usize]) -> usize {
        0
    }

    fn run(&self, inputs: &[Block], mut output: BlockMut, _: &mut [u8]) -> Result<()> {
        let (features, wanted) = (inputs[0].region.len[1], output.region.range(1));
        let centers = self.0[wanted.start * features..].chunks_exact(features);
        let rows = inputs[0].elements().chunks_exact(features);
        Isa::best().run(
            #[inline(always)]
            || {
                for (x, out) in rows.zip(output.elements::<f64>().chunks_exact_mut(wanted.len())) {
                    for (slot, center) in out.iter_mut().zip(centers.clone()) {
                        *slot = distance(x, center).sqrt();
                    }
                }
            },
        );
        Ok(())
    }
}
